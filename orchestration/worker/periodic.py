"""Runs the periodic tasks that every worker has, such as ending waits and firing schedules, on a few threads."""

import logging
import threading
import time
from collections import defaultdict
from collections.abc import Iterable

from orchestration.hooks import PeriodicTask
from orchestration.operations.isolation import OUTAGE

from . import outage

log = logging.getLogger(__name__)
REST_AFTER_FAULT = 5


def start(periodic_tasks: Iterable[PeriodicTask]) -> None:
    threads: dict[str, list[PeriodicTask]] = defaultdict(list)
    for task in periodic_tasks:
        threads[task.thread].append(task)
    for name, own in threads.items():
        threading.Thread(target=_run_for_ever, args=(own,), name=name, daemon=True).start()


def _run_for_ever(periodic_tasks: list[PeriodicTask]) -> None:
    due = [0.0] * len(periodic_tasks)
    while True:
        for number, task in enumerate(periodic_tasks):
            if due[number] <= (now := time.monotonic()):
                due[number] = now + _run_once(task)
        time.sleep(max(min(due) - time.monotonic(), 0))


def _run_once(task: PeriodicTask) -> float:
    """Runs the task, and returns the seconds until it is due again."""
    try:
        return 0 if task.work() else task.every
    except OUTAGE as error:
        outage.wait_out(error)
        return 0
    except Exception:
        log.exception("A periodic task failed; the others go on")
        return max(task.every, REST_AFTER_FAULT)
