"""Keeps one bad row from stopping the work on all others, and tells such a fault from an outage."""

import logging
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import TypeVar

from django.db import Error, InterfaceError, InternalError, OperationalError, connection

T = TypeVar("T")
log = logging.getLogger(__name__)
# These mean that the database is unavailable, and not that the work is at fault. Psycopg raises InternalError when
# the server has become a standby.
OUTAGE = (OperationalError, InterfaceError, InternalError)
# PostgreSQL answers with these when a transaction or a statement takes too long, or is too large.
TOO_MUCH_WORK = ("25P03", "25P04", "57014", "53200", "54000", "54001")


def forget_connection() -> None:
    """After an outage, this makes the next statement connect anew."""
    with suppress(Error):
        connection.close()


def each_or_alone(
    items: Sequence[T],
    work: Callable[[Sequence[T]], object],
    on_failure: Callable[[T, Exception], object] = lambda item, error: None,
) -> list[T]:
    """Does `work` on all items together or, if that fails, on each alone. Returns those that failed even so.

    An outage is raised. A single item is tried twice too, since a worker that was frozen also runs out of time.
    """
    if not items or _attempt(items, work) is None:
        return []
    failed = []
    for item in items:
        if error := _attempt([item], work):
            log.error("Passing over %.100s for now", item, exc_info=error)
            on_failure(item, error)
            failed.append(item)
    return failed


def is_outage(error: Exception) -> bool:
    """Returns whether the work may succeed unchanged once the database is back."""
    if not isinstance(error, OUTAGE):
        return False
    # After an error of the database, a surrounding transaction cannot go on with other items.
    return connection.in_atomic_block or getattr(error.__cause__, "sqlstate", None) not in TOO_MUCH_WORK


def _attempt(items: Sequence[T], work: Callable[[Sequence[T]], object]) -> Exception | None:
    try:
        work(items)
    except Exception as error:
        if is_outage(error):
            raise
        return error
    return None
