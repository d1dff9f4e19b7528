"""Destinations other than mail.

Each transport is a module with `send(target, message, timeout)`, which returns a sentence about the answer or raises
`DeliveryError`. A transport is imported when it is first used, so a worker loads no library that it does not need.
"""

import socket
from collections.abc import Sequence
from dataclasses import dataclass, field
from importlib import import_module

from notifications.failures import LONGEST_ERROR, DeliveryError, cause_of, one_line
from notifications.keys import key_of
from notifications.models import ChannelCredential, Notification
from notifications.records import Record
from orchestration.db import time
from orchestration.language import Channel, NotificationSettings, Secret
from orchestration.principal import Principal, Role
from orchestration.worker import environment

from .credentials import credential_id, hide, shown_target

TIMEOUT = 30  # A destination has so many seconds to answer.
KINDS = {"log_file": "Log file", "command": "Command", "queue": "Queue", "url": "URL"}
# These Apprise services are read by programs, which need every event. All others are read by people.
SCHEMES_FOR_PROGRAMS = {"json", "jsons", "xml", "xmls", "form", "forms", "mqtt", "mqtts", "sns", "syslog", "rsyslog"}
MISSING_CREDENTIALS = (
    "Its credentials are not in this database, because backups leave them out."
    " Apply the notification settings with its target written in full."
)


@dataclass(frozen=True)
class Endpoint:
    """A channel whose secret or stored credentials have been looked up, so that sending needs no database."""

    kind: str
    label: str
    target: str = field(repr=False)

    @property
    def scheme(self) -> str:
        return self.target.partition("://")[0].strip().lower()

    @property
    def transport(self) -> str:
        if self.kind != "url":
            return self.kind
        from .apprise_url import is_known_service

        is_plain_webhook = self.scheme in ("http", "https") and not is_known_service(self.target)
        return "webhook" if is_plain_webhook else "apprise_url"

    @property
    def is_chat(self) -> bool:
        return self.scheme not in SCHEMES_FOR_PROGRAMS and self.transport == "apprise_url"

    def send(self, message: Record) -> str:
        """Returns a sentence about the answer, or raises `DeliveryError`. Neither holds credentials."""
        try:
            transport = import_module(f"{__name__}.{self.transport}")
            answer = transport.send(self.target, message.without_mentions() if self.is_chat else message, TIMEOUT)
        except Exception as error:
            output = self._hide(error.output)[-LONGEST_ERROR:] if isinstance(error, DeliveryError) else ""
            # A command's error is our own sentence, in which an argument such as "2" must not mask the exit code.
            cause = cause_of(error) if self.kind == "command" else self._hide(cause_of(error))
            raise DeliveryError(cause, output=one_line(output)) from None
        return one_line(answer if self.kind == "command" else self._hide(answer))

    def _hide(self, text: str) -> str:
        return hide(text, self.target, public=self.label)


def key(channel: Channel) -> str:
    """Returns the key of the channel's `Destination`. Channels with the same target share one."""
    return key_of(channel.kind, channel.written()[channel.kind])


def label(channel: Channel) -> str:
    """Names the channel for people, without its credentials."""
    if isinstance(channel.target, Secret):
        target = f"{KINDS[channel.kind]} in the secret {channel.target.name}"
    else:
        target = f"{KINDS[channel.kind]} {shown_target(channel.kind, channel.target)}"
    return f"{one_line(channel.name)}: {target}" if channel.name else target


def label_among(channel: Channel, others: Sequence[Channel]) -> str:
    """Adds a mark if a channel with another target has the same label. An export shows the same mark for a URL."""
    alike = any(label(other) == label(channel) and key(other) != key(channel) for other in others)
    return f"{label(channel)} ({credential_id(channel) or key(channel)[:12]})" if alike else label(channel)


def endpoint_of(channel: Channel) -> Endpoint:
    """Raises `DeliveryError` if the channel's secret or credentials are missing."""
    if isinstance(channel.target, Secret):
        target = environment.secrets().get(channel.target.name, "").strip()
        if not target:
            raise DeliveryError(f"{environment.SECRET}{channel.target.name} is not set on {socket.gethostname()}.")
    elif id := credential_id(channel):
        target = ChannelCredential.objects.filter(id=id).values_list("target", flat=True).first() or ""
        if not target:
            raise DeliveryError(MISSING_CREDENTIALS)
    else:
        target = channel.target
    return Endpoint(channel.kind, label(channel), target)


def without_credentials(settings: NotificationSettings) -> list[Channel]:
    """Returns the channels whose placeholders name no stored target, as happens after a backup is restored."""
    ids = [(channel, id) for channel in settings.channels if (id := credential_id(channel))]
    stored = set(ChannelCredential.objects.filter(id__in=[id for _, id in ids]).values_list("id", flat=True))
    return [channel for channel, id in ids if id not in stored]


def gets_digests(channel: Channel) -> bool:
    """Returns whether the channel is a chat. One whose target cannot be looked up gets every event, to lose none."""
    try:
        return channel.kind == "url" and endpoint_of(channel).is_chat
    except DeliveryError:
        return False


def send_test(channel: Channel, principal: Principal) -> str:
    principal.require(Role.ADMIN)
    sample = Notification(id=0, at=time.now(), type="test", final=False, text=f"A test from {principal.name}")
    return endpoint_of(channel).send(Record.of(sample))
