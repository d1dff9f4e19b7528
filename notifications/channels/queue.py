"""A JMS broker, over STOMP. A message counts as delivered once the broker has sent a receipt for it."""

import logging
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import Any
from urllib.parse import unquote, urlsplit

import msgspec
import stomp

from notifications import channels
from notifications.failures import Undelivered
from notifications.records import Record

PORTS = {"stomp": 61613, "stomp+ssl": 61612}
logging.getLogger("stomp.py").disabled = True  # its complaints reach the feed instead


class _Answers:
    """Hears the broker, on the connection's own thread."""

    def __init__(self) -> None:
        self._troubles: SimpleQueue[str] = SimpleQueue()  # empty for a good answer

    def on_connected(self, frame: Any) -> None:
        self._troubles.put("")

    on_receipt = on_connected

    def on_error(self, frame: Any) -> None:
        self._troubles.put(f"The broker answered: {frame.headers.get('message') or frame.body}")

    def on_disconnected(self) -> None:
        self._troubles.put("The broker closed the connection.")

    def wait(self) -> None:
        try:
            trouble = self._troubles.get(timeout=channels.TIMEOUT)
        except Empty:
            trouble = f"The broker gave no answer within {channels.TIMEOUT} s."
        if trouble:
            raise Undelivered(trouble)


def send(target: str, message: Record) -> str:
    url = urlsplit(target)
    if url.scheme not in PORTS or not url.hostname or not url.path.strip("/"):
        raise Undelivered("A queue's URL starts with stomp:// or stomp+ssl:// and names a host and a destination.")
    address = [(url.hostname, url.port or PORTS[url.scheme])]
    connection = stomp.Connection12(
        address,
        try_loopback_connect=False,
        reconnect_attempts_max=1,
        timeout=channels.TIMEOUT,
        auto_content_length=False,  # with a length, JMS brokers make a BytesMessage of it, and not a TextMessage
    )
    if url.scheme == "stomp+ssl":
        connection.set_ssl(address)
    connection.set_listener("answers", answers := _Answers())
    try:
        connection.connect(url.username and unquote(url.username), url.password and unquote(url.password))
        answers.wait()
        headers = {"persistent": "true", "receipt": "sent", "type": message.type}
        connection.send(unquote(url.path), msgspec.json.encode(message), "application/json", headers)
        answers.wait()
        with suppress(stomp.exception.StompException, OSError):
            connection.disconnect()
    except stomp.exception.ConnectFailedException:
        doubt = " It may be down, or its certificate may not be trusted." if url.scheme == "stomp+ssl" else ""
        raise Undelivered(f"No connection could be made to {url.hostname}:{address[0][1]}.{doubt}") from None
    finally:
        connection.transport.disconnect_socket()
    return "The broker sent a receipt."
