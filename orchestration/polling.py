"""Waiting for something that can only be asked about."""

import time
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")
FIRST_PAUSE, LONGEST_PAUSE = 0.02, 0.5


def poll(check: Callable[[], T | None]) -> T:
    """Calls `check`, with growing pauses, until it returns a result."""
    pause = FIRST_PAUSE
    while (result := check()) is None:
        time.sleep(pause)
        pause = min(pause * 1.3, LONGEST_PAUSE)
    return result
