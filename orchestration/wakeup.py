"""Tells workers that there is work. A wake-up that gets lost costs a moment, since workers also poll the database.

The message is a JSON list of workstations and pools, on a fanout exchange. `worker.consumer` receives it. The list
also has a word that stands for its sender.
"""

import atexit
import logging
import os
import threading
import time
from collections.abc import Callable, Collection
from typing import TYPE_CHECKING
from uuid import uuid4

from django.conf import settings

from orchestration import broker
from orchestration.rate_limit import RateLimitFilter

if TYPE_CHECKING:
    from kombu import Connection, Exchange

log = logging.getLogger(__name__)
log.addFilter(RateLimitFilter())
PAUSE = 0.01  # Wake-ups that follow each other this closely are sent as one message.
PAUSE_AFTER_FAILURE = 5
WAITS = "#waits"  # This stands among the targets, whose names cannot hold a #.

listeners: list[Callable[[Collection[str]], None]] = []  # The worker in this process adds itself here.


def notify(targets: Collection[str]) -> None:
    """Wakes the workers that serve these workstations or pools. It never waits for the broker."""
    notify_this_process(targets)
    if settings.BROKER_URL:
        _publisher.add(targets)


def notify_about_waits() -> None:
    """Has a worker look at the waits for workflows and events. One is enough, so a worker tells only itself."""
    (notify_this_process if listeners else notify)([WAITS])


def notify_this_process(targets: Collection[str]) -> None:
    for listener in listeners:
        listener(targets)


def receive(words: Collection[str]) -> None:
    """Passes on a message from the broker. This process has heard its own already."""
    if _publisher.sender not in words:
        notify_this_process(words)


def exchange() -> "Exchange":
    from kombu import Exchange  # It is slow to import, and most commands never need it.

    return Exchange("orchmon.wakeup", type="fanout", durable=False, delivery_mode="transient")


class _Publisher:
    """Publishes on a thread that lives only while there is something to send."""

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        """A forked process calls this, since it has neither the parent's thread nor the right to its socket."""
        self.sender = f"#from {uuid4().hex}"
        self._lock = threading.Lock()
        self._unsent: set[str] = set()
        self._thread: threading.Thread | None = None
        self._connection: Connection | None = None

    def add(self, targets: Collection[str]) -> None:
        with self._lock:
            self._unsent.update(targets)
            if self._thread is None:
                thread = threading.Thread(target=self._send_all, name="wakeup", daemon=True)
                thread.start()
                self._thread = thread  # `flush` may join it only once it has started.

    def flush(self) -> None:
        if thread := self._thread:
            thread.join(1)

    def _send_all(self) -> None:
        while True:
            with self._lock:
                targets, self._unsent = sorted(self._unsent), set()
                if not targets:
                    self._thread = None
                    return
            try:
                self._publish([*targets, self.sender])
            except Exception as error:
                log.warning("The broker cannot be reached (%s). Workers will find the work by themselves.", error)
                time.sleep(PAUSE_AFTER_FAILURE)
            time.sleep(PAUSE)

    def _publish(self, targets: list[str]) -> None:
        connection = self._connection or broker.parse(settings.BROKER_URL).connection()
        self._connection, wakeups = None, exchange()
        try:
            connection.Producer().publish(targets, exchange=wakeups, declare=[wakeups], serializer="json")
        except Exception:
            connection.collect()
            raise
        self._connection = connection


_publisher = _Publisher()
atexit.register(_publisher.flush)
os.register_at_fork(before=_publisher.flush, after_in_child=_publisher.reset)
