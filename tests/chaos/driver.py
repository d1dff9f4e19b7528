"""Submits orders in waves, starts a fault while each wave runs, and then waits for the verdict."""

import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor, wait
from itertools import cycle
from random import Random

from tests.support.waiting import until

from . import faults, workload
from .installation import LEASE
from .judge import check_end_states
from .operator_actions import KINDS_TO_HOLD

# Waiting can clear these findings. A repeat is cleared when the notification of its lost run arrives.
MAY_CLEAR = ("stuck", "end state", "too few tries", "unnotified", "unmailed", "repeat")


def run_with_faults(installation, kinds, orders, number, seed, longest_pause=3, say=lambda text: None):
    """Faults overlap, but not on one part. Returns how many of each kind there were."""
    chance, latest_faults, submissions = Random(seed), {}, []
    plan, workers = faults.plan(chance, kinds, number), cycle(installation.workers)
    kinds_to_hold = cycle(KINDS_TO_HOLD)
    installation.schedule(number, every=(0.5 + longest_pause) / 2)
    with ThreadPoolExecutor(1) as submitter, ThreadPoolExecutor(len(kinds) + len(installation.workers)) as injector:
        for (name, fault, part, _), wave in zip(plan, workload.waves(chance, orders, number), strict=True):
            part = next(workers) if part == faults.WORKER else part
            delay = chance.uniform(0, 0.2)
            # Some faults are too short to cost anything, some end just as the lease does, and some outlast it.
            seconds = chance.uniform(0.1, 1.7) * LEASE
            pause = chance.uniform(0.5, longest_pause)
            if part in latest_faults:
                latest_faults[part].result()
            submissions.append(submitter.submit(installation.submit, wave))
            wait(submissions[-1:], timeout=1)
            # Without this wait, a short test might cost no run at all.
            until(lambda: " job " in installation.records.read_text(), "the first job")
            installation.operator.hold(next(kinds_to_hold))
            time.sleep(delay)
            say(f"{len(submissions):4}  {name} ({part}, {seconds:.1f} s)")
            latest_faults[part] = injector.submit(inject, installation, fault, part, seconds)
            time.sleep(pause)
        for each in (*latest_faults.values(), *submissions):
            each.result()
    return Counter(name for name, *_ in plan)


def inject(installation, fault, part, seconds):
    installation.record("fault", part, "began")
    with fault(installation, part):
        time.sleep(seconds)
    installation.record("fault", part, "ended")


def findings(installation):
    found = installation.evidence().findings()
    if not any(each.startswith("stuck") for each in found):
        found += check_end_states(installation.system.items("/orders"))
    return found + (["traceback: see output.txt"] if "Traceback" in installation.system.output else [])


def verdict(installation, seconds):
    """Returns the findings, once the time is up or waiting would not change them.

    When nothing runs any more, the operator restarts the orders that are meant to wait for a person after a loss.
    """

    def is_settled():
        installation.operator.raise_errors()
        if installation.retry_on_outage("/orders/counts").get("running") or installation.operator.restart_lost_orders():
            return False
        return not any(each.startswith(MAY_CLEAR) for each in findings(installation))

    until(installation.all_online, "the workstations to come back")
    deadline = time.monotonic() + seconds
    until(lambda: time.monotonic() > deadline or is_settled(), seconds=seconds + 60, every=1)
    return findings(installation)
