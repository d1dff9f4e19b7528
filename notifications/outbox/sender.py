"""The thread that sends one batch of messages to one destination."""

import logging
import math
import threading
import time
from collections.abc import Callable
from uuid import uuid4

from django.conf import settings

from notifications.failures import DeliveryError, cause_of

log = logging.getLogger(__name__)

SendTask = Callable[[], object]  # It sends one message, or raises `DeliveryError`.
# Socket timeouts do not catch a server that answers a byte at a time, or a disk that hangs. This limit does.
STUCK_SECONDS = 300
# A sender begins no further message once this share of its lease has passed without a renewal.
LAST_SAFE_SHARE = 0.75


class Sender(threading.Thread):
    """Runs its tasks in turn, until the destination fails or the lease on it may have lapsed."""

    def __init__(self, destination: str) -> None:
        super().__init__(name="sender", daemon=True)
        self.destination = destination
        self.token = uuid4().hex  # It identifies this sender as the holder of the lease.
        self.tasks: dict[int, SendTask] = {}  # The keys are the ids of deliveries.
        self.unsaved_results: list[tuple[int, DeliveryError | None]] = []
        self.lease_renewed_at = time.monotonic()
        self.stop_requested = False
        self._current_task: tuple[int, float] = 0, math.inf  # This is the delivery's id, and when its task began.

    def has_used_of_lease(self, share: float) -> bool:
        return time.monotonic() - self.lease_renewed_at > share * settings.LEASE_SECONDS

    def abandon_if_stuck(self) -> bool:
        """A thread cannot be killed, so a stuck one is left behind and its message counts as failed."""
        delivery_id, began_at = self._current_task
        if self.is_alive() and time.monotonic() - began_at > STUCK_SECONDS:
            self.stop_requested = True
            self.unsaved_results.append((delivery_id, DeliveryError(f"It was given up after {STUCK_SECONDS} s.")))
            return True
        return False

    def run(self) -> None:
        for delivery_id, task in self.tasks.items():
            if self.stop_requested or self.has_used_of_lease(LAST_SAFE_SHARE):
                return
            self._current_task = delivery_id, time.monotonic()
            failure = _attempt(task)
            self.unsaved_results.append((delivery_id, failure))
            if failure and failure.affects_all_messages:
                return


def _attempt(task: SendTask) -> DeliveryError | None:
    try:
        task()
    except DeliveryError as failure:
        return failure
    except Exception as error:
        log.exception("A notification could not be sent")
        return DeliveryError(cause_of(error))
    return None
