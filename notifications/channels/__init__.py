"""Places besides mail. Each kind is a module with `send(target, message)`, which returns what the place answered."""

import socket
from importlib import import_module

from notifications.failures import Undelivered, cause_of, one_line
from notifications.keys import key_of
from notifications.models import Notification
from notifications.records import Record
from orchestration.db import time
from orchestration.language import Channel, Secret
from orchestration.worker import environment

from .credentials import hide, shown_command, shown_url

TIMEOUT = 30  # seconds for one message
KINDS = {"log_file": "Log file", "command": "Command", "queue": "Queue", "url": "URL"}


def key(channel: Channel) -> str:
    """Names the place in the outbox. It is made from the credentials too, so no page shows it."""
    return key_of(channel.kind, channel.written()[channel.kind])


def label(channel: Channel) -> str:
    """Tells the place from others, without its credentials."""
    if isinstance(channel.target, Secret):
        return f"{KINDS[channel.kind]} in the secret {channel.target.name}"
    shown = shown_command if channel.kind == "command" else shown_url
    return f"{KINDS[channel.kind]} {channel.target if channel.kind == 'log_file' else shown(channel.target)}"


def send(channel: Channel, message: Record) -> str:
    target = _target(channel)
    guarded = isinstance(channel.target, Secret) or channel.kind in ("queue", "url")
    secret = target if guarded else ""
    try:
        # Imported only now, so that a worker loads no library for a kind that it never sends to.
        answer = import_module(f"{__name__}.{channel.kind}").send(target, message)
    except Exception as error:
        raise Undelivered(hide(cause_of(error), secret, but=label(channel))) from None
    return one_line(hide(answer, secret, but=label(channel)))


def send_test(channel: Channel, actor: str) -> str:
    sample = Notification(id=0, at=time.now(), type="test", final=False, text=f"A test from {actor}")
    return send(channel, Record.of(sample))


def _target(channel: Channel) -> str:
    if isinstance(channel.target, str):
        return channel.target
    if not (target := environment.secrets().get(channel.target.name, "").strip()):
        raise Undelivered(f"{environment.SECRET}{channel.target.name} is not set on {socket.gethostname()}.")
    return target
