"""What a worker's thread does while the database is away: say so once, and try again."""

import logging
import time
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

from django.db import Error, connection

from orchestration.operations.isolation import OUTAGE

T = TypeVar("T")
log = logging.getLogger(__name__)
PAUSE, QUIET = 0.25, 30
_said_at: float | None = None


def endure(error: Exception) -> None:
    global _said_at
    if _said_at is None or time.monotonic() - _said_at > QUIET:
        _said_at = time.monotonic()
        cause = str(error).partition("\n")[0]
        log.warning("The database cannot be used (%s). Jobs run on, and their results are kept.", cause)
    with suppress(Error):
        connection.close()
    time.sleep(PAUSE)


def insist(work: Callable[[], T]) -> T:
    while True:
        try:
            return work()
        except OUTAGE as error:
            endure(error)
