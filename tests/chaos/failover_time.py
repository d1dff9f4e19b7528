"""Measures how long after KILL of a worker, with the default lease, its job runs again elsewhere."""

import tempfile
import time
from pathlib import Path
from random import Random

from tests.support.waiting import until

from .installation import Production

TRIALS = 8


def trial(installation, item, wait):
    def runs():
        return installation.runs(item, "long")

    until(installation.all_online, "the workstations")
    installation.submit([item])
    workstation = until(runs, "the job")[0].workstation
    time.sleep(wait)
    with installation.killed(workstation):
        killed = time.monotonic()
        until(lambda: len(runs()) > 1, "the failover")
        seconds = time.monotonic() - killed
    until(lambda: installation.runs(item, "store"), "the order to end")
    return seconds


if __name__ == "__main__":
    chance = Random(1)
    with tempfile.TemporaryDirectory() as folder, Production(Path(folder), ORCHMON_LEASE_SECONDS="") as installation:
        for number in range(TRIALS):
            print(f"{trial(installation, f'long-failover-{number}', chance.uniform(0, 2)):.1f} s", flush=True)
