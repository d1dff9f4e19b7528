"""Measures how long after KILL of a worker, with the default lease, its job runs again elsewhere."""

import tempfile
import time
from pathlib import Path
from random import Random

from tests.support.waiting import until

from .lab import Production

TRIALS = 8


def trial(lab, item, wait):
    def runs():
        return lab.evidence().runs[item, "long"]

    until(lab.all_online, "the workstations")
    lab.submit([item])
    workstation = until(runs, "the job")[0].workstation
    time.sleep(wait)
    with lab.killed(workstation):
        killed = time.monotonic()
        until(lambda: len(runs()) > 1, "the failover")
        seconds = time.monotonic() - killed
    until(lambda: lab.evidence().runs[item, "store"], "the order to end")
    return seconds


if __name__ == "__main__":
    chance = Random(1)
    with tempfile.TemporaryDirectory() as folder, Production(Path(folder), ORCHMON_LEASE_SECONDS="") as lab:
        for number in range(TRIALS):
            print(f"{trial(lab, f'long-failover-{number}', chance.uniform(0, 2)):.1f} s", flush=True)
