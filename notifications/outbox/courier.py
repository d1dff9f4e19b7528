import logging
import threading
import time
from collections.abc import Callable
from uuid import uuid4

from django.conf import settings

from notifications.failures import Undelivered, cause_of

log = logging.getLogger(__name__)
Errand = Callable[[], object]


class Courier(threading.Thread):
    """Runs errands in turn, until the destination fails or the lease on it may have lapsed."""

    def __init__(self, destination: str) -> None:
        super().__init__(name="courier", daemon=True)
        self.destination, self.token = destination, uuid4().hex
        self.errands: dict[int, Errand] = {}  # by delivery
        self.outcomes: list[tuple[int, Undelivered | None]] = []  # not yet stored
        self.renewed = time.monotonic()

    def has_used(self, share: float) -> bool:
        """That much of its lease."""
        return time.monotonic() - self.renewed > share * settings.LEASE_SECONDS

    def run(self) -> None:
        for delivery, errand in self.errands.items():
            if self.has_used(0.75):
                return
            failure = _try(errand)
            self.outcomes.append((delivery, failure))
            if failure and not failure.for_good:
                return


def _try(errand: Errand) -> Undelivered | None:
    try:
        errand()
    except Undelivered as failure:
        return failure
    except Exception as error:
        log.exception("A notification could not be sent")
        return Undelivered(cause_of(error))
    return None
