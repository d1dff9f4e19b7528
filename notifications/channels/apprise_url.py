"""Sends to chat services, and whatever else Apprise has a URL for."""

import logging
from functools import lru_cache

import apprise
from apprise.plugins.custom_form import NotifyForm
from apprise.plugins.custom_json import NotifyJSON
from apprise.plugins.custom_xml import NotifyXML

from notifications.failures import DeliveryError
from notifications.records import Record

TYPES = {"error": "failure", "warning": "warning", "recovered": "success", "success": "success", "approval": "info"}

# These libraries quote the URL when they log a problem, so their lines must not reach our log.
logging.getLogger("apprise").propagate = False
logging.getLogger("urllib3").propagate = False


@lru_cache(maxsize=256)
def is_known_service(url: str) -> bool:
    """Apprise recognises the https:// addresses that some services hand out, such as Slack's and Discord's."""
    return apprise.Apprise.instantiate(url) is not None


def send(target: str, message: Record, timeout: float) -> str:
    services = apprise.Apprise()
    if not services.add(target):
        raise DeliveryError("Apprise does not know this kind of URL, or a part of it is missing.")
    for service in services:
        # Apprise would give up after 4 s, and a slower service would then get the message again and again.
        if "rto=" not in target:
            service.socket_read_timeout = timeout
        if isinstance(service, NotifyJSON | NotifyXML | NotifyForm):
            service.headers.setdefault("Idempotency-Key", message.idempotency_key)
        if isinstance(service, NotifyJSON):
            service.payload_extras.setdefault("id", message.id)
    result = services.notify(
        title=message.title,
        body=f"{message.text}\n{message.link}",
        notify_type=TYPES.get(message.type, "info"),
        body_format=apprise.NotifyFormat.TEXT,
        timeout=2 * timeout,  # This covers the whole call, in which a service may make several requests.
    )
    if not result:
        raise DeliveryError(" ".join(entry.message for entry in result.logs()) or "The service did not take it.")
    return "The service took it."
