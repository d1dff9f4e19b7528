"""What a worker, or a command that waits, does while the database is away: say so, and try again."""

import logging
import time
from collections.abc import Callable
from typing import TypeVar

from orchestration.operations.isolation import OUTAGE, forget_connection
from orchestration.rate_limit import RateLimitFilter

T = TypeVar("T")
log = logging.getLogger(__name__)
log.addFilter(RateLimitFilter())
PAUSE = 0.25


def wait_out(error: Exception) -> None:
    cause = str(error).partition("\n")[0]
    log.warning("The database cannot be used (%s). Jobs run on, and their results are kept.", cause)
    forget_connection()
    time.sleep(PAUSE)


def retry_on_outage(work: Callable[[], T]) -> T:
    while True:
        try:
            return work()
        except OUTAGE as error:
            wait_out(error)
