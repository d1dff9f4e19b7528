"""Lets the polls of many operators share one costly read."""

import threading
import time
from collections.abc import Callable
from typing import Generic, TypeVar

T = TypeVar("T")
SECONDS = 0.4  # with the poll's interval, still less than two


class Shared(Generic[T]):
    def __init__(self, read: Callable[[], T]) -> None:
        self._read, self._lock = read, threading.Lock()
        self._kept: tuple[float, T] | None = None

    def get(self, fresh: bool) -> T:
        with self._lock:
            if fresh or not self._kept or time.monotonic() - self._kept[0] > SECONDS:
                self._kept = time.monotonic(), self._read()
            return self._kept[1]
