"""Chat services and webhooks, through Apprise."""

import logging

import apprise

from notifications import channels
from notifications.failures import Undelivered
from notifications.records import Record

TYPES = {"error": "failure", "warning": "warning", "recovered": "success", "success": "success"}
logging.getLogger("apprise").propagate = False  # its complaints may quote the URL


def send(target: str, message: Record) -> str:
    service = apprise.Apprise()
    if not service.add(target):
        raise Undelivered("Apprise does not know this kind of URL, or a part of it is missing.")
    result = service.notify(
        title=message.title,
        body=f"{message.text}\n{message.link}",
        notify_type=TYPES.get(message.type, "info"),
        body_format=apprise.NotifyFormat.TEXT,
        timeout=channels.TIMEOUT,
    )
    if not result:
        raise Undelivered(" ".join(entry.message for entry in result.logs()) or "The service did not take it.")
    return "The service took it."
