"""One bad row must not stop the rest."""

import logging
from collections.abc import Callable, Sequence
from typing import TypeVar

from django.db import InterfaceError, OperationalError

T = TypeVar("T")
log = logging.getLogger(__name__)
OUTAGE = (OperationalError, InterfaceError)  # the database's trouble, and not the work's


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
        log.exception("Passing over %s for now", items[0])
        return list(items)
    return []
