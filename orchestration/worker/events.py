"""Celery's worker and task events, for Flower and `celery events`.

A job only appends its events to a list. One thread publishes them in batches, so no job waits for the broker.
"""

import logging
import os
import threading
import time
from collections import deque
from typing import Any

from celery.events.dispatcher import EventDispatcher
from celery.worker import state

from orchestration.celery import app
from orchestration.rate_limit import RateLimitFilter

from .tasks import JobLauncher

log = logging.getLogger(__name__)
log.addFilter(RateLimitFilter())
PUBLISH_EVERY, HEARTBEAT_EVERY, PAUSE_AFTER_FAILURE = 1.0, 2.0, 5.0
LARGEST_BATCH = 500
MOST_WAITING = 20_000  # While the broker is away, older events than these are dropped.


class EventPublisher:
    def __init__(self, hostname: str) -> None:
        self._hostname = hostname
        self._waiting: deque[tuple[str, float, dict[str, Any]]] = deque(maxlen=MOST_WAITING)
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._run, name="events", daemon=True)

    def add(self, kind: str, fields: dict[str, Any]) -> None:
        self._waiting.append((kind, time.time(), fields))

    def start(self, jobs: JobLauncher) -> None:
        self._jobs = jobs
        self._thread.start()

    def stop(self) -> None:
        """Waits a second at most for the last events to leave."""
        self._stopping.set()
        if self._thread.is_alive():
            self._thread.join(1)

    def _run(self) -> None:
        while not self._stopping.is_set():
            try:
                with app.connection_for_write() as connection:
                    self._publish_until_stopped(connection)
            except Exception as error:
                log.warning("Events for Celery's monitors cannot be sent (%s). Jobs go on.", error)
                self._stopping.wait(PAUSE_AFTER_FAILURE)

    def _publish_until_stopped(self, connection: Any) -> None:
        dispatcher = EventDispatcher(
            connection,
            self._hostname,
            app=app,
            buffer_while_offline=False,
            buffer_group=["task"],
            buffer_limit=LARGEST_BATCH,
        )
        dispatcher.send("worker-online", **self._vital_signs())
        last_heartbeat = time.monotonic()
        while not self._stopping.wait(PUBLISH_EVERY):
            self._publish_waiting(dispatcher)
            if time.monotonic() - last_heartbeat >= HEARTBEAT_EVERY:
                dispatcher.send("worker-heartbeat", **self._vital_signs())
                last_heartbeat = time.monotonic()
        self._publish_waiting(dispatcher)
        dispatcher.send("worker-offline", **self._vital_signs())

    def _publish_waiting(self, dispatcher: EventDispatcher) -> None:
        for _ in range(len(self._waiting)):
            kind, timestamp, fields = self._waiting.popleft()
            dispatcher.send(kind, timestamp=timestamp, **fields)
        dispatcher.flush()

    def _vital_signs(self) -> dict[str, Any]:
        """Returns the fields that Celery's own heartbeats have."""
        return {
            "freq": HEARTBEAT_EVERY,
            "active": len(self._jobs.active()),
            "processed": self._jobs.started,
            "loadavg": [round(load, 2) for load in os.getloadavg()],
            **state.SOFTWARE_INFO,
        }
