"""The clock that every worker carries: duties done over and over, on a few threads."""

import logging
import threading
import time
from collections import defaultdict
from collections.abc import Iterable

from orchestration.hooks import Duty
from orchestration.operations.isolation import OUTAGE

from . import outage

log = logging.getLogger(__name__)
REST_AFTER_FAULT = 5


def start(duties: Iterable[Duty]) -> None:
    threads: dict[str, list[Duty]] = defaultdict(list)
    for duty in duties:
        threads[duty.thread].append(duty)
    for name, own in threads.items():
        threading.Thread(target=_tick, args=(own,), name=name, daemon=True).start()


def _tick(duties: list[Duty]) -> None:
    due = [0.0] * len(duties)
    while True:
        for number, duty in enumerate(duties):
            if due[number] <= (now := time.monotonic()):
                due[number] = now + _do(duty)
        time.sleep(max(min(due) - time.monotonic(), 0))


def _do(duty: Duty) -> float:
    """Returns how long until it is due again."""
    try:
        return 0 if duty.work() else duty.every
    except OUTAGE as error:
        outage.endure(error)
        return 0
    except Exception:
        log.exception("A duty of the clock failed; the others go on")
        return max(duty.every, REST_AFTER_FAULT)
