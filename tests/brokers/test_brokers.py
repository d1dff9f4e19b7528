"""Each kind of broker, with TLS where it has that."""

from contextlib import ExitStack

import pytest
from redis import Redis

from orchestration import broker
from tests.brokers import servers
from tests.brokers.watching import ask, celery_client, check_that_the_broker_carries_everything
from tests.conftest import needing
from tests.support.mail import make_certificate
from tests.support.waiting import free_port, until


def refusal_of(url):
    """Returns why a connection fails, or None."""
    try:
        with broker.parse(url).connection() as connection:
            connection.connect()
    except Exception as error:
        return str(error)
    return None


def doctor_on_the_broker(system, **settings):
    return next(
        line for line in system.command("doctor", check=False, **settings).stdout.split("\n") if "broker" in line
    )


def check_certificates(scheme, port, certificate):
    """The certificate is self-signed, for 127.0.0.1 and not for localhost."""
    assert "self-signed certificate" in refusal_of(f"{scheme}://127.0.0.1:{port}")
    assert "not valid for 'localhost'" in refusal_of(f"{scheme}://localhost:{port}?ssl_ca_certs={certificate}")
    assert refusal_of(f"{scheme}://localhost:{port}?ssl_ca_certs={certificate}&ssl_check_hostname=false") is None
    assert refusal_of(f"{scheme}://localhost:{port}?ssl_cert_reqs=none") is None


@pytest.mark.parametrize(
    ("url", "words"),
    [
        ("kafka://:hunter2@host", "starts with redis:// or rediss://"),
        ("redis://:hunter2@host:port", "must be a valid URL"),
        ("sentinel://:hunter2@a;redis://b?master_name=m", "must be a valid URL"),
        ("sentinel://:hunter2@host", "needs the name of the master"),
        ("redis://:hunter2@host?ssl_ca_certs=ca.pem", "needs rediss://"),
        ("rediss://:hunter2@host?ssl_ca_certs=/no/such.pem", "no such file"),
        ("rediss://:hunter2@host?ssl_ca_cert=ca.pem", "unknown option ssl_ca_cert"),
        ("amqps://me:hunter2@host?ssl_cert_reqs=maybe", "required or none"),
    ],
)
def test_a_bad_url_is_refused_without_showing_its_password(url, words):
    with pytest.raises(broker.BadBrokerUrl, match=words) as refusal:
        broker.parse(url)
    assert "hunter2" not in str(refusal.value)


def test_redis_with_tls_needs_a_trusted_certificate_with_the_right_name(new_system, tmp_path):
    port, certificate = free_port(), make_certificate(tmp_path)
    with needing(lambda: servers.redis_with_tls(tmp_path, port, certificate)):
        check_certificates("rediss", port, certificate)
        system = new_system(ORCHMON_BROKER_URL=f"rediss://127.0.0.1:{port}/0?ssl_ca_certs={certificate}")
        check_that_the_broker_carries_everything(system, system.flow(tmp_path))
        untrusted = doctor_on_the_broker(system, ORCHMON_BROKER_URL=f"rediss://127.0.0.1:{port}/0")
        assert ("FAULT" in untrusted, "certificate verify failed" in untrusted) == (True, True)


def test_with_sentinel_the_worker_follows_the_master(new_system, tmp_path):
    first, second, watcher, closed = (free_port() for _ in range(4))
    options = ["--requirepass", "hunter2", "--masterauth", "hunter2", "--repl-diskless-sync-delay", 0]
    urls = ";".join(f"sentinel://:hunter2@127.0.0.1:{port}/0" for port in (closed, watcher))
    url = f"{urls}?master_name=main&sentinel_password=s3ntinel"
    with ExitStack() as stack, Redis("127.0.0.1", second, password="hunter2") as replica:
        master = stack.enter_context(needing(lambda: servers.redis_server(tmp_path, first, *options)))
        stack.enter_context(servers.redis_server(tmp_path, second, *options, "--replicaof", "127.0.0.1", first))
        until(lambda: replica.info()["master_link_status"] == "up", "the replica")
        stack.enter_context(servers.sentinel(tmp_path, watcher, first, "hunter2"))
        system = new_system(ORCHMON_BROKER_URL=url)
        with celery_client(url) as client:
            replies = str([ask(client, "celery@local", command) for command in ("stats", "conf")])
        assert ("hunter2" in replies, "s3ntinel" in replies) == (False, False)
        master.kill()
        until(lambda: refusal_of(url) is None, "the failover")
        assert replica.info()["role"] == "master"
        check_that_the_broker_carries_everything(system, system.flow(tmp_path))
        assert f"Redis Sentinel at 127.0.0.1:{closed}, 127.0.0.1:{watcher} answers." in doctor_on_the_broker(system)
    assert ("hunter2" in system.output, "s3ntinel" in system.output) == (False, False)


@pytest.mark.slow_broker
@pytest.mark.parametrize("scheme", ["amqp", "amqps"])
def test_rabbitmq(new_system, tmp_path, scheme):
    port, tls_port, certificate = free_port(), free_port(), make_certificate(tmp_path)
    urls = {"amqp": f"amqp://127.0.0.1:{port}", "amqps": f"amqps://127.0.0.1:{tls_port}?ssl_ca_certs={certificate}"}
    with servers.rabbitmq(tmp_path, port, tls_port, certificate):
        check_certificates("amqps", tls_port, certificate)
        system = new_system(ORCHMON_BROKER_URL=urls[scheme])
        check_that_the_broker_carries_everything(system, system.flow(tmp_path))
        assert "RabbitMQ at 127.0.0.1" in doctor_on_the_broker(system)
        assert "WARNING" not in system.output
    assert system.flow(tmp_path).start(["B"]).rest() == "finished successful"
