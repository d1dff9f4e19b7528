"""Private brokers on loopback: Redis with TLS, Redis with Sentinel, and RabbitMQ."""

import os
import signal
import subprocess
from contextlib import contextmanager

from tests.support.servers import program
from tests.support.waiting import answers, free_port, until


@contextmanager
def running(command, port, folder, **options):
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL, start_new_session=True, **options) as process:
        try:
            until(lambda: process.poll() is not None or answers(port), f"{command[0]} on port {port}", seconds=180)
            assert process.poll() is None
            yield process
        finally:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)


def redis_server(folder, port, *options):
    command = [program("redis-server"), "--bind", "127.0.0.1", "--save", "", "--port", str(port), *map(str, options)]
    return running(command, port, folder)


def redis_with_tls(folder, port, certificate):
    files = ["--tls-cert-file", certificate, "--tls-key-file", certificate]
    return redis_server(folder, port, "--port", 0, "--tls-port", port, "--tls-auth-clients", "no", *files)


def sentinel(folder, port, master_port, password):
    """It watches the master `main`, and wants the password `s3ntinel` itself."""
    (folder / "sentinel.conf").write_text(
        f"bind 127.0.0.1\nport {port}\nrequirepass s3ntinel\nsentinel monitor main 127.0.0.1 {master_port} 1\n"
        f"sentinel auth-pass main {password}\nsentinel down-after-milliseconds main 500\n"
        "sentinel failover-timeout main 1000\n"
    )
    return running([program("redis-server"), folder / "sentinel.conf", "--sentinel"], port, folder)


@contextmanager
def rabbitmq(folder, port, tls_port, certificate):
    (folder / "plugins").write_text("[].")
    (folder / "rabbitmq.conf").write_text(
        f"listeners.tcp.1 = 127.0.0.1:{port}\nlisteners.ssl.1 = 127.0.0.1:{tls_port}\n"
        f"ssl_options.certfile = {certificate}\nssl_options.keyfile = {certificate}\n"
    )
    epmd_port = free_port()
    environment = os.environ | {
        "HOME": str(folder),
        "ERL_EPMD_PORT": str(epmd_port),
        "RABBITMQ_CONF_ENV_FILE": str(folder / "none"),
        "RABBITMQ_CONFIG_FILE": str(folder / "rabbitmq.conf"),
        "RABBITMQ_DIST_PORT": str(free_port()),
        "RABBITMQ_ENABLED_PLUGINS_FILE": str(folder / "plugins"),
        "RABBITMQ_LOG_BASE": str(folder),
        "RABBITMQ_MNESIA_BASE": str(folder / "data"),
        "RABBITMQ_NODENAME": "test@localhost",
        "RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS": "-kernel inet_dist_use_interface {127,0,0,1}",
    }
    # Erlang would otherwise start its port mapper as a daemon, which outlives the test.
    epmd = [program("epmd"), "-address", "127.0.0.1", "-port", str(epmd_port)]
    server = [program("rabbitmq-server", "/usr/lib/rabbitmq/bin")]
    with running(epmd, epmd_port, folder), running(server, tls_port, folder, env=environment):
        until(lambda: answers(port), "RabbitMQ")
        yield
