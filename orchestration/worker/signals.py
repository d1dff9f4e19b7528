"""Delivers the process's signals through an iterator, without losing any."""

import os
import signal
from collections.abc import Iterable, Iterator


def stop_signals() -> list[signal.Signals]:
    under_nohup = signal.getsignal(signal.SIGHUP) is signal.SIG_IGN
    return [signal.SIGTERM, signal.SIGINT, *([] if under_nohup else [signal.SIGHUP])]


def receive(numbers: Iterable[signal.Signals]) -> Iterator[int]:
    """Catches these signals from now on. The main thread calls it; any thread may wait for the next one.

    A Python handler would not do: if its signal comes just before the main thread blocks, it runs only when that wakes.
    """
    readable, writable = os.pipe()
    os.set_blocking(writable, False)
    signal.set_wakeup_fd(writable)
    for number in numbers:
        signal.signal(number, lambda *_: None)
    return iter(lambda: os.read(readable, 1)[0], None)
