"""The queue channel against Debian's ActiveMQ."""

import json
import subprocess
from pathlib import Path
from queue import SimpleQueue
from types import SimpleNamespace

import pytest
import stomp

from notifications import feed
from tests.support.mail import make_certificate
from tests.support.servers import program
from tests.support.waiting import PATIENCE, answers, free_port, until

pytestmark = pytest.mark.slow_broker
HOME = Path("/usr/share/activemq")
CONFIGURATION = """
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


@pytest.fixture(scope="module")
def broker(tmp_path_factory):
    folder, ports = tmp_path_factory.mktemp("activemq"), {"port": free_port(), "tls_port": free_port()}
    (folder / "activemq.xml").write_text(CONFIGURATION.format(**ports))
    certificate = make_certificate(folder)
    export = ["openssl", "pkcs12", "-export", "-in", certificate, "-out", folder / "keys", "-passout", "pass:secret"]
    subprocess.run(export, check=True)
    options = [f"-Dactivemq.home={HOME}", *(f"-Dactivemq.{name}={folder}" for name in ("base", "conf", "data"))]
    options += ["-Djavax.net.ssl.keyStore=keys", "-Djavax.net.ssl.keyStorePassword=secret"]
    command = [program("java"), *options, "-jar", HOME / "bin/activemq.jar", "start", "xbean:file:activemq.xml"]
    with subprocess.Popen(command, cwd=folder) as process:
        try:
            until(lambda: process.poll() is not None or answers(ports["port"]), "ActiveMQ", seconds=180)
            assert process.poll() is None
            yield SimpleNamespace(certificate=certificate, **ports)
        finally:
            process.kill()


def take(port, queue, count):
    frames, connection = SimpleQueue(), stomp.Connection12([("127.0.0.1", port)])
    connection.set_listener("test", SimpleNamespace(on_message=frames.put))
    connection.connect("jobs", "p@ss:1", wait=True)
    connection.subscribe(queue, "1")
    taken = [frames.get(timeout=PATIENCE) for _ in range(count)]
    connection.disconnect()
    return taken


def test_the_broker_gets_each_notification_as_a_persistent_text_message(bench, broker):
    bench.general(channels={"queue": f"stomp://jobs:p%40ss%3A1@127.0.0.1:{broker.port}/queue/alerts"})
    bench.define()
    orders = [bench.run(3, text="größer") for _ in range(3)]
    bench.pass_on()
    frames = take(broker.port, "/queue/alerts", 3)
    assert [(body["order"], body["text"]) for body in (json.loads(each.body) for each in frames)] == [
        (order, "größer") for order in orders
    ]
    assert (frames[0].headers["persistent"], frames[0].headers.get("content-length")) == ("true", None)
    assert feed.outages() == []


def test_a_wrong_password_shows_as_the_brokers_answer(bench, broker):
    bench.general(channels={"queue": f"stomp://jobs:hunter2@127.0.0.1:{broker.port}/queue/alerts"})
    bench.define()
    bench.run(3)
    bench.pass_on()
    [outage] = feed.outages()
    assert "or password is invalid" in outage.destination.error
    assert "hunter2" not in outage.destination.error + outage.destination.label


def test_tls_needs_a_certificate_that_is_trusted(bench, broker, monkeypatch):
    bench.general(channels={"queue": f"stomp+ssl://jobs:p%40ss%3A1@127.0.0.1:{broker.tls_port}/queue/secure"})
    bench.define()
    order = bench.run(3)
    bench.pass_on()
    assert "certificate" in feed.outages()[0].destination.error
    monkeypatch.setenv("SSL_CERT_FILE", str(broker.certificate))
    bench.pass_on(after=10)
    assert feed.outages() == []
    assert json.loads(take(broker.port, "/queue/secure", 1)[0].body)["order"] == order
