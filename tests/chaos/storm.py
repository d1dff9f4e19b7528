"""Submits orders in waves, strikes while each wave runs, and then lets everything come to rest."""

import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor, wait
from itertools import cycle
from random import Random

from tests.support.waiting import until

from . import faults, workload
from .lab import LEASE

MAY_PASS = ("stuck", "unnotified", "unmailed", "repeat")  # a repeat, until the notice of its lost run arrives


def storm(lab, kinds, orders, number, seed, longest_pause=3, say=lambda text: None):
    """Faults overlap, but not on one part. Returns how many of each kind there were."""
    chance, struck, submitted = Random(seed), {}, []
    plan, victims = faults.plan(chance, kinds, number), cycle(lab.workers)
    with ThreadPoolExecutor(1) as submitter, ThreadPoolExecutor(len(kinds) + len(lab.workers)) as striker:
        for (name, fault, part, _), wave in zip(plan, workload.waves(chance, orders, number), strict=True):
            part = next(victims) if part == faults.WORKER else part
            # Some are too short to cost anything, some end just as the lease does, and some outlast it.
            aim, seconds, pause = (
                chance.uniform(0, 0.2),
                chance.uniform(0.1, 1.7) * LEASE,
                chance.uniform(0.5, longest_pause),
            )
            if part in struck:
                struck[part].result()
            submitted.append(submitter.submit(lab.submit, wave))
            wait(submitted[-1:], timeout=1)
            until(lab.records.read_text, "the first job")  # or a short storm might cost no run at all
            time.sleep(aim)
            say(f"{len(submitted):4}  {name} ({part}, {seconds:.1f} s)")
            struck[part] = striker.submit(_strike, fault(lab, part), seconds)
            time.sleep(pause)
        for each in (*struck.values(), *submitted):
            each.result()
    return Counter(name for name, *_ in plan)


def _strike(fault, seconds):
    with fault:
        time.sleep(seconds)


def verdict(lab, seconds):
    """Returns the findings, once time is up or waiting would not change them.

    When nothing runs any more, it restarts the orders that are meant to wait for a person after a loss.
    """

    def all_is_well():
        if lab.retry_on_outage("/orders/counts").get("running"):
            return False
        waiting = lab.retry_on_outage("/errors?workflow=chaos/long-stop&phase=machine&limit=1000")["items"]
        if waiting:
            lab.retry_on_outage("/errors/restart", "\n".join(str(each["order"]) for each in waiting))
        return not waiting and not any(each.startswith(MAY_PASS) for each in lab.evidence().findings())

    until(lab.all_online, "the workstations to come back")
    deadline = time.monotonic() + seconds
    until(lambda: time.monotonic() > deadline or all_is_well(), seconds=seconds + 60, every=1)
    faults_in_the_product = ["traceback: see output.txt"] if "Traceback" in lab.system.output else []
    return lab.evidence().findings() + faults_in_the_product
