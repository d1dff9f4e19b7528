"""Kills jobs that no guardian answers for: the guardian was killed, or it belonged to an earlier worker."""

import signal
import time
from collections.abc import Callable
from math import inf

import psutil

from . import processes


def environment_of(process: psutil.Process) -> dict[str, str]:
    try:
        return process.environ()
    except (psutil.Error, OSError):
        return {}


def kill_all(
    belongs: Callable[[psutil.Process], bool],
    on_survivors: Callable[[str], object],
    give_up: Callable[[], bool] = lambda: False,
) -> bool:
    """Kills the processes that `belongs` accepts and their descendants, and waits until they have ended.

    Those that cannot be killed are named to `on_survivors`, once. Returns False if `give_up` has ended the wait.
    """
    seen: set[psutil.Process] = set()
    report_at, pause = time.monotonic() + processes.KILL_PATIENCE, 0.01
    while found := processes.with_descendants(processes.all_processes(), lambda each: each in seen or belongs(each)):
        # New ones are frozen first. Killing a parent would hide a child that it has forked since the search.
        if new := [each for each in found if each not in seen]:
            processes.signal_each(new, signal.SIGSTOP)
            seen.update(new)
        if not new or pause > 0.1:
            processes.signal_each(found, signal.SIGKILL)
        if time.monotonic() >= report_at:
            report_at = inf
            on_survivors(processes.describe(found))
        if report_at == inf and give_up():
            return False
        time.sleep(pause)
        pause = min(2 * pause, 1)
    return True
