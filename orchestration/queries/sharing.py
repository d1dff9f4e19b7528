"""Lets the polls of many operators share one costly read."""

import threading
import time
from collections.abc import Callable
from typing import Generic, TypeVar

T = TypeVar("T")
# Together with the interval between polls, a page is still less than two seconds behind.
KEPT_SECONDS = 0.4


class SharedRead(Generic[T]):
    def __init__(self, read: Callable[[], T]) -> None:
        self._read, self._lock = read, threading.Lock()
        self._kept: tuple[float, T] | None = None

    def get(self, fresh: bool) -> T:
        """Unless `fresh` is set, this may return what another request read a moment ago."""
        with self._lock:
            if fresh or not self._kept or time.monotonic() - self._kept[0] > KEPT_SECONDS:
                self._kept = time.monotonic(), self._read()
            return self._kept[1]
