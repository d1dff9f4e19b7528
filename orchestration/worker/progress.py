"""Notes when each of a worker's loops last got through a round. A lease shows only that the worker is alive."""

from collections.abc import Callable
from time import monotonic

from django.conf import settings

_last_round: dict[str, float] = {}


def made_by(loop: str) -> None:
    _last_round[loop] = monotonic()


def stalled() -> str:
    """Names the loops that have hung or failed for a whole lease. It is empty while work moves."""
    since = monotonic() - settings.LEASE_SECONDS
    return ", ".join(sorted(loop for loop, last in _last_round.copy().items() if last < since))


def watched(loop: str, work: Callable[[], object]) -> Callable[[], object]:
    """Returns a periodic task's work, changed so that each round that ends without an error counts as progress."""
    made_by(loop)

    def work_and_note() -> object:
        there_is_more = work()
        made_by(loop)
        return there_is_more

    return work_and_note
