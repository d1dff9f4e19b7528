"""Debian's ActiveMQ and RabbitMQ, each with plain and TLS STOMP ports on loopback."""

import os
import signal
import subprocess
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from tests.support.mail import make_certificate
from tests.support.servers import program
from tests.support.waiting import answers, free_port, until

USER, PASSWORD = "jobs", "p@ss:1"
ACTIVEMQ_HOME, RABBITMQ = Path("/usr/share/activemq"), "/usr/lib/rabbitmq/bin/rabbitmq-server"
ACTIVEMQ_CONFIGURATION = """
<beans xmlns="http://www.springframework.org/schema/beans" xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance"
  xsi:schemaLocation="http://www.springframework.org/schema/beans
    http://www.springframework.org/schema/beans/spring-beans-2.0.xsd
    http://activemq.apache.org/schema/core http://activemq.apache.org/schema/core/activemq-core.xsd">
  <broker xmlns="http://activemq.apache.org/schema/core" useJmx="false" persistent="false">
    <plugins><simpleAuthenticationPlugin><users>
      <authenticationUser username="jobs" password="p@ss:1" groups="users"/>
    </users></simpleAuthenticationPlugin></plugins>
    <transportConnectors>
      <transportConnector uri="stomp+ssl://127.0.0.1:{tls_port}"/>
      <transportConnector uri="stomp://127.0.0.1:{port}"/>
    </transportConnectors>
  </broker>
</beans>"""
RABBITMQ_CONFIGURATION = """
listeners.tcp = none
default_user = jobs
default_pass = p@ss:1
stomp.listeners.tcp.1 = 127.0.0.1:{port}
stomp.listeners.ssl.1 = 127.0.0.1:{tls_port}
ssl_options.certfile = {certificate}
ssl_options.keyfile = {certificate}
log.console = true
log.console.level = error
"""


@dataclass
class Broker:
    name: str
    port: int
    tls_port: int
    certificate: Path


@contextmanager
def running(name, folder):
    broker = Broker(name, free_port(), free_port(), make_certificate(folder))
    command, variables = {"activemq": _activemq, "rabbitmq": _rabbitmq}[name](broker, folder)
    with subprocess.Popen(command, cwd=folder, env=os.environ | variables, start_new_session=True) as process:
        try:
            until(lambda: process.poll() is not None or answers(broker.port), name, seconds=180)
            assert process.poll() is None
            yield broker
        finally:
            os.killpg(process.pid, signal.SIGKILL)


def _activemq(broker, folder):
    (folder / "activemq.xml").write_text(ACTIVEMQ_CONFIGURATION.format(**vars(broker)))
    export = ["openssl", "pkcs12", "-export", "-in", broker.certificate, "-out", folder / "keys"]
    subprocess.run([*export, "-passout", "pass:secret"], check=True)
    options = [f"-Dactivemq.{name}={folder}" for name in ("base", "conf", "data")]
    options += [f"-Dactivemq.home={ACTIVEMQ_HOME}", "-XX:TieredStopAtLevel=1"]
    options += ["-Djavax.net.ssl.keyStore=keys", "-Djavax.net.ssl.keyStorePassword=secret"]
    return [
        program("java"),
        *options,
        "-jar",
        ACTIVEMQ_HOME / "bin/activemq.jar",
        "start",
        "xbean:file:activemq.xml",
    ], {}


def _rabbitmq(broker, folder):
    """RabbitMQ needs Erlang's port mapper. It gets one of its own on loopback, which ends with it."""
    (folder / "rabbitmq.conf").write_text(RABBITMQ_CONFIGURATION.format(**vars(broker)))
    (folder / "plugins").write_text("[rabbitmq_stomp].")
    on_loopback = "-start_epmd false -kernel inet_dist_use_interface {127,0,0,1}"
    variables = {
        "HOME": folder,
        "ERL_EPMD_ADDRESS": "127.0.0.1",
        "ERL_EPMD_PORT": free_port(),
        "RABBITMQ_DIST_PORT": free_port(),
        "RABBITMQ_NODENAME": "test@localhost",
        "RABBITMQ_CONFIG_FILE": folder / "rabbitmq.conf",
        "RABBITMQ_ENABLED_PLUGINS_FILE": folder / "plugins",
        "RABBITMQ_MNESIA_BASE": folder / "data",
        "RABBITMQ_LOG_BASE": folder / "log",
        "RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS": f"+S 1 +sbwt none {on_loopback}",
    }
    return ["sh", "-c", f"epmd & exec {RABBITMQ}"], {name: str(value) for name, value in variables.items()}
