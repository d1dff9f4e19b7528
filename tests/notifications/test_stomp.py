"""The queue channel against a scripted STOMP server, which misbehaves as no real broker does on demand."""

import socket
import ssl
import threading
from contextlib import contextmanager, suppress

import pytest

from notifications import channels
from notifications.channels import queue
from notifications.failures import DeliveryError
from orchestration.language import Channel
from tests.notifications.orchestrator import ADA
from tests.support.mail import make_certificate
from tests.support.waiting import free_port

CONNECTED, RECEIPT = b"CONNECTED\nversion:1.2\n\n\0", b"RECEIPT\nreceipt-id:sent\n\n\0"
REFUSED = b"ERROR\nmessage:Bad CONNECT\n\nVirtual host 'jobs' access denied\0"


@pytest.fixture(params=["stomp", "stomp+ssl"])
def scripted(request, tmp_path, monkeypatch):
    """`with scripted(replies) as (url, frames)` answers each frame with the next reply, and then stays silent."""
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    context.load_cert_chain(certificate := make_certificate(tmp_path))
    monkeypatch.setenv("SSL_CERT_FILE", str(certificate))

    def serve(listener, replies, frames):
        connection, _ = listener.accept()
        if request.param == "stomp+ssl":
            connection = context.wrap_socket(connection, server_side=True)
        with connection, suppress(OSError):
            while frame := connection.recv(65536):
                frames.append(frame)
                connection.sendall(replies.pop(0) if replies else b"")

    @contextmanager
    def running(*replies):
        with socket.create_server(("127.0.0.1", 0)) as listener:
            threads, frames = set(threading.enumerate()), []
            server = threading.Thread(target=serve, args=(listener, list(replies), frames), daemon=True)
            server.start()
            yield f"{request.param}://127.0.0.1:{listener.getsockname()[1]}/queue/alerts", frames
            server.join()
            assert set(threading.enumerate()) <= threads

    return running


def send_test(url):
    return channels.send_test(Channel(kind="queue", target=url), ADA)


def test_a_message_is_delivered_though_the_broker_ignores_the_disconnect(scripted):
    with scripted(CONNECTED, RECEIPT) as (url, frames), pytest.MonkeyPatch.context() as patch:
        patch.setattr(queue, "DISCONNECT_SECONDS", 1)
        assert send_test(url) == "The broker sent a receipt."
    assert [frame.partition(b"\n")[0] for frame in frames] == [b"STOMP", b"SEND", b"DISCONNECT"]
    assert (b"\nhost:/\n" in frames[0], b"\nreceipt:" in frames[2]) == (True, True)


def test_the_reason_in_an_errors_body_is_shown(scripted):
    reason = "The broker answered: Bad CONNECT: Virtual host 'jobs' access denied"
    with scripted(REFUSED) as (url, frames), pytest.raises(DeliveryError, match=reason):
        send_test(f"{url}?vhost=jobs")
    assert b"\nhost:jobs\n" in frames[0]


def test_a_silent_broker_is_named_and_leaves_no_thread(scripted, monkeypatch):
    monkeypatch.setattr(channels, "TIMEOUT", 1)
    with scripted(CONNECTED) as (url, _), pytest.raises(DeliveryError, match="gave no answer within 1 s"):
        send_test(url)


def test_a_dead_broker_is_named():
    with pytest.raises(DeliveryError, match="No connection could be made"):
        send_test(f"stomp://127.0.0.1:{free_port()}/queue/alerts")
