"""The worker's connection to the broker. It receives wake-ups and `celery inspect` requests, and no tasks."""

import logging
import threading
import time
from typing import Any

import kombu
from celery import bootsteps
from celery.exceptions import WorkerShutdown
from celery.worker import consumer
from django.conf import settings

from orchestration import wakeup
from orchestration.rate_limit import RateLimitFilter

log = logging.getLogger(__name__)
for name in (__name__, "celery.worker.consumer.consumer", "celery.worker.pidbox", "kombu.pidbox"):
    logging.getLogger(name).addFilter(RateLimitFilter())
PAUSE_AFTER_FAULT = 1


class Consumer(consumer.Consumer):
    """Celery's consumer, on a thread of its own.

    Celery runs its consumer on the main thread, and stops the worker when it fails. Here a broker that is down, hangs
    or delivers nonsense must not hold up or stop the workstation.
    """

    controller: Any

    def __init__(self, *args: Any, **options: Any) -> None:
        # Gossip and mingle would let other nodes' messages act on this one. `events` sends the events and heartbeats.
        options |= {"without_gossip": True, "without_mingle": True, "without_heartbeat": True, "task_events": False}
        super().__init__(*args, **options)

    def start(self) -> None:
        if settings.BROKER_URL:
            threading.Thread(target=self._consume_for_ever, name="consumer", daemon=True).start()
        self.controller.workstation.wait()
        raise WorkerShutdown(0)

    def _consume_for_ever(self) -> None:
        while True:
            try:
                super().start()
            except (Exception, SystemExit) as error:
                log.warning("Reading from the broker failed (%r). It starts again, and jobs go on.", error)
                self._drop_connection()
            time.sleep(PAUSE_AFTER_FAULT)

    def _drop_connection(self) -> None:
        connection, self.connection = self.connection, None
        if connection:
            try:
                connection.collect()
            except Exception as error:
                log.warning("The broker's connection could not be closed (%r).", error)

    def stop(self) -> None:
        """Does nothing, since closing might wait for the broker. The connection ends with the process."""

    def shutdown(self) -> None:
        """Does nothing, like `stop`."""


class WakeupStep(bootsteps.ConsumerStep):
    """Passes on the messages of `orchestration.wakeup`. All that one can do is make the dispatcher poll sooner."""

    def __init__(self, parent: Any, **options: Any) -> None:
        super().__init__(parent, **options)
        self._queue_name = f"orchmon.wakeup.{parent.hostname}"

    def get_consumers(self, channel: Any) -> list[kombu.Consumer]:
        queue = kombu.Queue(self._queue_name, wakeup.exchange(), durable=False, exclusive=True, auto_delete=True)
        return [
            kombu.Consumer(
                channel, [queue], no_ack=True, accept=["json"], callbacks=[_on_wakeup], on_decode_error=_ignore
            )
        ]

    def stop(self, parent: Any) -> None:
        """Celery calls this after it has closed a broken connection, and its own version then fails."""
        if parent.connection:
            super().stop(parent)


def _on_wakeup(body: object, _message: kombu.Message) -> None:
    if isinstance(body, list):
        wakeup.receive([target for target in body if isinstance(target, str)])


def _ignore(_message: kombu.Message, error: Exception) -> None:
    log.warning("A wake-up message could not be read (%r), and is ignored.", error)
