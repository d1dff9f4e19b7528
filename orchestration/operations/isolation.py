"""One bad row must not stop the rest."""

import logging
from collections.abc import Callable, Sequence
from typing import TypeVar

from django.db import InterfaceError, InternalError, OperationalError

T = TypeVar("T")
log = logging.getLogger(__name__)
# The database's trouble, and not the work's. To psycopg, a session that was ended for idling in a transaction is an
# InternalError, and so is a server that has become a standby.
OUTAGE = (OperationalError, InterfaceError, InternalError)


def each_or_alone(items: Sequence[T], work: Callable[[Sequence[T]], object]) -> list[T]:
    """Does `work` on all items together or, if that fails, on each alone. Returns those that failed even so."""
    try:
        if items:
            work(items)
    except OUTAGE:
        raise
    except Exception:
        if len(items) > 1:
            return [bad for item in items for bad in each_or_alone([item], work)]
        log.exception("Passing over %.100s for now", items[0])
        return list(items)
    return []
