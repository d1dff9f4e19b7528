import logging
import math
import threading
import time
from collections.abc import Callable
from uuid import uuid4

from django.conf import settings

from notifications.failures import Undelivered, cause_of

log = logging.getLogger(__name__)
Errand = Callable[[], object]
STUCK = 300  # seconds for one errand. Timeouts miss a server that answers drop by drop, or a disk that hangs.


class Courier(threading.Thread):
    """Runs errands in turn, until the destination fails or the lease on it may have lapsed."""

    def __init__(self, destination: str) -> None:
        super().__init__(name="courier", daemon=True)
        self.destination, self.token = destination, uuid4().hex
        self.errands: dict[int, Errand] = {}  # by delivery
        self.outcomes: list[tuple[int, Undelivered | None]] = []  # not yet stored
        self.renewed = time.monotonic()
        self.recalled = False  # it begins no further errand
        self._at_work: tuple[int, float] = 0, math.inf  # on which delivery, and since when

    def has_used(self, share: float) -> bool:
        """That much of its lease."""
        return time.monotonic() - self.renewed > share * settings.LEASE_SECONDS

    def give_up_if_stuck(self) -> bool:
        """A thread cannot be stopped, so it is left behind, and its errand counts as failed."""
        delivery, since = self._at_work
        if self.is_alive() and time.monotonic() - since > STUCK:
            self.recalled = True
            self.outcomes.append((delivery, Undelivered(f"It was given up after {STUCK} s.")))
            return True
        return False

    def run(self) -> None:
        for delivery, errand in self.errands.items():
            if self.recalled or self.has_used(0.75):
                return
            self._at_work = delivery, time.monotonic()
            failure = _try(errand)
            self.outcomes.append((delivery, failure))
            if holds_up_the_rest(failure):
                return


def holds_up_the_rest(failure: Undelivered | None) -> bool:
    """Whether the next message would fare no better. One full mailbox must not delay everybody's mail."""
    return bool(failure and not failure.for_good and not failure.unreached)


def _try(errand: Errand) -> Undelivered | None:
    try:
        errand()
    except Undelivered as failure:
        return failure
    except Exception as error:
        log.exception("A notification could not be sent")
        return Undelivered(cause_of(error))
    return None
