"""Webhooks and chats, against an HTTP server on loopback."""

import json
import re
import socket
import ssl
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace

import pytest

from notifications import channels
from notifications.failures import DeliveryError
from notifications.models import Delivery, Notification
from orchestration.language import Channel
from tests.notifications.orchestrator import ADA, WORKFLOW
from tests.support.mail import make_certificate

pytestmark = pytest.mark.filterwarnings("ignore:.imghdr. is deprecated")  # Apprise imports it.


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.received.append(SimpleNamespace(path=self.path, headers=self.headers, body=body))
        time.sleep(self.server.seconds_to_answer)
        self.send_response(self.server.status)
        self.send_header("Location", "/elsewhere")
        self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture
def service(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.received, server.status, server.seconds_to_answer = [], 200, 0
        server.address = f"127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield server
        server.shutdown()


def send_test(url):
    return channels.send_test(Channel(kind="url", target=url), ADA)


def test_a_plain_webhook_gets_the_object_of_every_event(orchestrator, service):
    orchestrator.general(channels={"url": f"http://bo:p%40ss@{service.address}/hook?key=k"})
    orchestrator.define()
    orders = [orchestrator.run(3, text="@everyone disk full") for _ in range(3)]
    orchestrator.deliver()
    assert [(each.body["order"], each.body["text"]) for each in service.received] == [
        (order, "@everyone disk full") for order in orders
    ]
    assert (service.received[0].path, service.received[0].headers["Authorization"]) == (
        "/hook?key=k",
        "Basic Ym86cEBzcw==",
    )


@pytest.mark.parametrize("scheme", ["http", "json"])
def test_a_webhook_is_tried_with_the_same_id_until_it_takes_the_message(
    orchestrator, service, monkeypatch, caplog, scheme
):
    monkeypatch.setenv("ORCHMON_SECRET_HOOK", f"{scheme}://bo:hunter2@{service.address}/t0ken")
    orchestrator.general(channels={"url": {"secret": "HOOK"}})
    orchestrator.define()
    orchestrator.run(3)
    service.status = 503
    orchestrator.deliver()
    error = Delivery.objects.get().error
    assert "503" in error
    # pytest also captures Apprise's logger, which is cut off from the product's log.
    logged = "".join(record.getMessage() for record in caplog.records if record.name != "apprise")
    assert not any(secret in error + logged for secret in ("hunter2", "t0ken"))
    service.status = 200
    orchestrator.deliver(after=10)
    id = Notification.objects.get().id
    assert [(each.body["id"], each.headers["Idempotency-Key"]) for each in service.received] == [(id, str(id))] * 2
    assert Delivery.objects.get().state == "sent"


def test_a_json_url_gets_apprises_fields_for_every_event(orchestrator, service):
    orchestrator.general(channels={"url": f"json://{service.address}/t0ken"})
    orchestrator.define()
    order = orchestrator.run(3, times=3)
    orchestrator.deliver()
    *_, last = service.received
    assert (len(service.received), last.path, last.body["type"]) == (3, "/t0ken", "failure")
    assert last.body["title"] == f"{WORKFLOW} › load failed"
    assert last.body["message"] == f"disk full\nhttp://127.0.0.1:8000/orders/{order}/"


def test_a_webhook_that_is_slower_than_apprises_own_limit_gets_the_message_once(service):
    service.seconds_to_answer = 4.5
    assert (send_test(f"json://{service.address}"), len(service.received)) == ("The service took it.", 1)


def test_a_redirect_is_not_taken_for_a_delivery(service):
    service.status = 302
    with pytest.raises(DeliveryError, match=r"302 Found\. Redirects are not followed"):
        send_test(f"http://{service.address}/hook")


def test_a_silent_and_a_dead_webhook_are_named(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(channels, "TIMEOUT", 0.2)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"http://127.0.0.1:{silent.getsockname()[1]}/t0ken"
        with pytest.raises(DeliveryError, match="gave no answer"):
            send_test(url)
    with pytest.raises(DeliveryError, match="could not be made"):
        send_test(url)


def test_an_https_webhook_needs_a_trusted_certificate(service, monkeypatch, tmp_path):
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    context.load_cert_chain(certificate := make_certificate(tmp_path))
    service.socket = context.wrap_socket(service.socket, server_side=True)
    with pytest.raises(DeliveryError, match="certificate"):
        send_test(f"https://{service.address}/hook")
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(certificate))
    assert send_test(f"https://{service.address}/hook") == "The webhook answered 200 OK."


@pytest.mark.parametrize(
    ("url", "is_chat"),
    [
        (f"https://discord.com/api/webhooks/{'1' * 18}/{'t' * 64}", True),
        ("slack://T0KEN/B0KEN/C0KEN", True),
        ("https://alerts.example.com/hook", False),
        ("jsons://alerts.example.com/hook", False),
    ],
)
def test_a_chat_is_recognised_by_its_url(url, is_chat):
    assert channels.gets_digests(Channel(kind="url", target=url)) == is_chat


def test_a_chats_waiting_digest_follows_a_corrected_target(orchestrator, service):
    orchestrator.general(channels={"url": {"secret": "NOT_SET"}})
    orchestrator.define()
    orchestrator.run(3, times=3)
    orchestrator.deliver()
    orchestrator.general(channels={"url": f"mmost://{service.address}/first"})
    orchestrator.deliver(after=10)
    orchestrator.general(channels={"url": f"mmost://{service.address}/second"})
    orchestrator.deliver(after=60)
    orchestrator.deliver(after=60)
    assert [each.path.rpartition("/")[2] for each in service.received] == ["first", "second", "second"]


def test_3000_failures_are_two_chat_messages_and_3000_lines_in_a_file(orchestrator, service, tmp_path):
    orchestrator.general(channels=[{"url": f"mmost://{service.address}/t0ken"}, {"log_file": f"{tmp_path}/alerts"}])
    orchestrator.define()
    orchestrator.run(3, times=1)
    for batch in range(6):
        orchestrator.run(3, times=500 - (batch == 0), text=f"Connection refused for order_{batch}.xml")
    orchestrator.deliver()
    orchestrator.deliver(after=60)
    first, digest = (each.body["text"] for each in service.received)
    assert "load failed" in first
    assert f"2,999 more errors in {WORKFLOW} › load" in digest
    assert "2,999 × Connection refused for order_*.xml" in digest.replace("\\", "")
    assert len((tmp_path / "alerts").read_text().splitlines()) == 3000


@pytest.mark.parametrize("options", ["", "?format=markdown"])
def test_a_jobs_output_pings_nobody_in_a_chat(orchestrator, service, monkeypatch, options):
    monkeypatch.setattr("apprise.plugins.discord.NotifyDiscord.notify_url", f"http://{service.address}")
    orchestrator.general(channels={"url": f"discord://{'1' * 18}/{'t' * 64}{options}"})
    orchestrator.define()
    text = "@everyone x@here <@123456789> <@&123456789> <!channel> @all"
    orchestrator.run(3, text=text)
    orchestrator.deliver()
    [request] = service.received
    sent = json.dumps(request.body, ensure_ascii=False).replace("\\", "")
    assert not re.search(r"@[\w&]|<!", sent)
    assert text in sent.replace("\u200b", "")
