"""The queue channel against real brokers."""

import gc
import json
import threading
from queue import SimpleQueue
from types import SimpleNamespace

import psutil
import pytest
import stomp

from notifications import channels
from notifications.failures import DeliveryError
from notifications.queries.deliveries import problems
from orchestration.language import Channel
from tests.notifications import brokers
from tests.notifications.orchestrator import ADA
from tests.support.waiting import PATIENCE

pytestmark = pytest.mark.slow_broker
SIGN_IN = "jobs:p%40ss%3A1"
BURST = 1000


@pytest.fixture(scope="module", params=["activemq", "rabbitmq"])
def broker(request, tmp_path_factory):
    with brokers.running(request.param, tmp_path_factory.mktemp(request.param)) as running:
        yield running


def take(broker, queue, count):
    frames, connection = SimpleQueue(), stomp.Connection12([("127.0.0.1", broker.port)], vhost="/")
    connection.set_listener("test", SimpleNamespace(on_message=frames.put))
    connection.connect(brokers.USER, brokers.PASSWORD, wait=True)
    connection.subscribe(queue, "1")
    taken = [frames.get(timeout=PATIENCE) for _ in range(count)]
    connection.disconnect()
    return taken


def send_test(url):
    return channels.send_test(Channel(kind="queue", target=url), ADA)


def test_the_broker_gets_each_notification_as_a_persistent_text_message(orchestrator, broker):
    orchestrator.general(channels={"queue": f"stomp://{SIGN_IN}@127.0.0.1:{broker.port}/queue/alerts"})
    orchestrator.define()
    orders = [orchestrator.run(3, text="größer") for _ in range(3)]
    orchestrator.deliver()
    assert problems(ADA) == []
    frames = take(broker, "/queue/alerts", 3)
    bodies = [json.loads(each.body) for each in frames]
    assert [(body["order"], body["text"]) for body in bodies] == [(order, "größer") for order in orders]
    assert (frames[0].headers["persistent"], frames[0].headers["type"]) == ("true", "error")
    # ActiveMQ gives only a BytesMessage a length, while RabbitMQ gives every message one.
    assert ("content-length" in frames[0].headers) == (broker.name == "rabbitmq")


@pytest.mark.parametrize("scheme", ["stomp", "stomp+ssl"])
def test_a_wrong_password_shows_as_the_brokers_reason(broker, monkeypatch, scheme):
    monkeypatch.setenv("SSL_CERT_FILE", str(broker.certificate))
    reason = {"activemq": r"or password is invalid\.$", "rabbitmq": "Bad CONNECT: Access refused for user"}[broker.name]
    with pytest.raises(DeliveryError, match=reason) as failure:
        send_test(f"{scheme}://jobs:hunter2@127.0.0.1:{broker.port if scheme == 'stomp' else broker.tls_port}/queue/a")
    assert "hunter2" not in str(failure.value)


def test_the_virtual_host_can_be_named(broker):
    url = f"stomp://{SIGN_IN}@127.0.0.1:{broker.port}/queue/hosted?vhost="
    assert send_test(f"{url}%2F") == "The broker sent a receipt."
    if broker.name == "rabbitmq":
        with pytest.raises(DeliveryError, match="Virtual host 'other' access denied"):
            send_test(f"{url}other")


def test_tls_needs_a_trusted_certificate_for_that_host(broker, monkeypatch):
    url = f"stomp+ssl://{SIGN_IN}@127.0.0.1:{broker.tls_port}/queue/secure"
    with pytest.raises(DeliveryError, match="certificate"):
        send_test(url)
    monkeypatch.setenv("SSL_CERT_FILE", str(broker.certificate))
    with pytest.raises(DeliveryError, match="certificate"):
        send_test(url.replace("127.0.0.1", "localhost"))
    assert send_test(url) == "The broker sent a receipt."


def test_a_burst_over_tls_arrives_whole_and_leaves_no_thread_or_socket(orchestrator, broker, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", str(broker.certificate))
    orchestrator.general(channels={"queue": f"stomp+ssl://{SIGN_IN}@127.0.0.1:{broker.tls_port}/queue/burst"})
    orchestrator.define()
    for _ in range(BURST // 250):
        orchestrator.run(3, times=250)
    threads, files = set(threading.enumerate()), psutil.Process().num_fds()
    orchestrator.deliver()
    gc.collect()
    assert (problems(ADA), set(threading.enumerate()) - threads) == ([], set())
    assert psutil.Process().num_fds() <= files
    assert len({json.loads(each.body)["id"] for each in take(broker, "/queue/burst", BURST)}) == BURST
