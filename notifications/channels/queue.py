"""Sends to a message broker over STOMP. A message counts as delivered once the broker has sent a receipt for it."""

import logging
import socket
import threading
from collections.abc import Callable
from contextlib import closing, suppress
from queue import Empty, SimpleQueue
from typing import Any
from urllib.parse import parse_qs, unquote, urlsplit

import msgspec
import stomp

from notifications.failures import DeliveryError
from notifications.records import Record

PORTS = {"stomp": 61613, "stomp+ssl": 61612}
DEFAULT_VHOST = "/"  # This is RabbitMQ's default. ActiveMQ ignores the virtual host.
DISCONNECT_SECONDS = 5
logging.getLogger("stomp.py").disabled = True  # Its errors are shown in the feed instead.


def send(target: str, message: Record, timeout: float) -> str:
    url = urlsplit(target)
    if url.scheme not in PORTS or not url.hostname or not url.path.strip("/"):
        raise DeliveryError("A queue's URL starts with stomp:// or stomp+ssl:// and names a host and a destination.")
    host, port, uses_tls = url.hostname, url.port or PORTS[url.scheme], url.scheme == "stomp+ssl"
    connection = stomp.Connection12(
        [(host, port)],
        vhost=parse_qs(url.query).get("vhost", [DEFAULT_VHOST])[0],
        try_loopback_connect=False,
        reconnect_attempts_max=1,
        timeout=timeout,
        auto_content_length=False,  # Given a length, a JMS broker makes a BytesMessage and not a TextMessage.
    )
    if uses_tls:
        connection.set_ssl([(host, port)])
    connection.set_listener("replies", replies := _Replies(timeout))
    with closing(_IoThread(connection)) as io_thread:
        try:
            connection.connect(url.username and unquote(url.username), url.password and unquote(url.password))
        except stomp.exception.ConnectFailedException:
            doubt = " It may be down, or its certificate may not be trusted." if uses_tls else ""
            raise DeliveryError(f"No connection could be made to {host}:{port}.{doubt}") from None
        replies.wait()
        headers = {"persistent": "true", "receipt": "sent", "type": message.type}
        connection.send(unquote(url.path), msgspec.json.encode(message), "application/json", headers)
        replies.wait()
        io_thread.disconnect()
    return "The broker sent a receipt."


class _Replies:
    """A stomp.py listener that hands the broker's replies from the I/O thread to the sending thread."""

    def __init__(self, timeout: float) -> None:
        self._timeout = timeout
        self._errors: SimpleQueue[str | None] = SimpleQueue()  # None stands for a good reply.

    def on_connected(self, frame: Any) -> None:
        self._errors.put(None)

    on_receipt = on_connected

    def on_error(self, frame: Any) -> None:
        # RabbitMQ gives the reason in the body. ActiveMQ repeats the header there, above a stack trace.
        summary, reason = frame.headers.get("message", ""), (frame.body or "").strip().partition("\n")[0]
        parts = [summary] if summary and reason.endswith(summary) else filter(None, [summary, reason])
        self._errors.put(f"The broker answered: {': '.join(parts)}")

    def on_disconnected(self) -> None:
        self._errors.put("The broker closed the connection.")

    def wait(self) -> None:
        """Waits for the next reply, and raises `DeliveryError` unless it is a good one."""
        try:
            error = self._errors.get(timeout=self._timeout)
        except Empty:
            error = f"The broker gave no answer within {self._timeout} s."
        if error:
            raise DeliveryError(error)


class _IoThread:
    """Starts and ends the thread in which stomp.py reads and writes its socket.

    Only that thread may close the socket. Closing a TLS socket from another thread can crash the process inside
    OpenSSL, or leave the I/O thread waiting for ever.
    """

    def __init__(self, connection: Any) -> None:
        self._connection = connection
        self._thread: threading.Thread | None = None
        connection.transport.override_threading(self._start)

    def _start(self, loop: Callable[[], None]) -> threading.Thread:
        # This is a second handle on the TCP connection, which can cut it without touching the state of TLS.
        original = self._connection.transport.socket
        self._tcp = socket.fromfd(original.fileno(), original.family, original.type)
        self._thread = threading.Thread(target=loop, name="stomp", daemon=True)
        self._thread.start()
        return self._thread

    def disconnect(self) -> None:
        """Sends DISCONNECT. The I/O thread closes the socket and ends when the receipt for that arrives."""
        assert self._thread
        # The message has been delivered, so no failure here may cause it to be sent again.
        with suppress(Exception):
            # Given a receipt id of ours, stomp.py would wait for it with no time limit. It makes its own otherwise.
            self._connection.disconnect()
        self._thread.join(DISCONNECT_SECONDS)

    def close(self) -> None:
        """Tells the I/O thread to end, and wakes it by cutting the connection if that is still open."""
        if self._thread:
            # Over TLS, stomp.py does not notice the end of the stream and would go on reading for ever.
            self._connection.transport.running = False
            with self._tcp, suppress(OSError):
                self._tcp.shutdown(socket.SHUT_RDWR)
            self._thread.join(DISCONNECT_SECONDS)
