"""A worker's periodic task for the forecast.

A small forecast is made on the spot. A large one would keep Python's lock from the dispatcher for a second, so one
worker starts a process for it, at a lower priority. That process ends with its worker.
"""

import os
import select
import subprocess
import sys
from time import monotonic

from orchestration.db import time
from orchestration.operations import forecasts
from orchestration.operations.isolation import OUTAGE
from orchestration.store import plan

from . import outage

EVERY = 0.5  # seconds
EVERY_WITHOUT_DEADLINES = 3
CLAIM_FOR = 60  # Another worker takes over if the process has not been heard of for so long.
LEAVE_AFTER = 120  # The process ends when no large forecast was needed for so long.
NICENESS = 5
PROGRAM = f"from orchestration import startup; startup.open_database(); from {__name__} import serve; serve()"


class Forecaster:
    def __init__(self) -> None:
        self._upkeep, self._rest_until = forecasts.Upkeep(), 0.0
        self._process: subprocess.Popen[bytes] | None = None

    def run(self) -> None:
        if monotonic() < self._rest_until:
            return
        stamp, now = plan.stamp(), time.seconds()
        is_seen_to = now < stamp.claimed_until <= now + 2 * CLAIM_FOR
        if self._process and (self._process.poll() is not None or not is_seen_to):
            self._process.kill()
            self._process.communicate()
            self._process = None
        elif is_seen_to:
            self._upkeep.forget()
            self._rest_until = monotonic() + EVERY_WITHOUT_DEADLINES
        elif not self._upkeep.needs_a_forecast(stamp):
            self._upkeep.learn(stamp)
            self._rest_until = monotonic() + EVERY_WITHOUT_DEADLINES
        elif not self._upkeep.is_large(stamp):
            self._upkeep.learn(stamp)
            self._upkeep.watch(stamp)
        elif forecasts.claim(now + CLAIM_FOR, stamp.claimed_until):
            command = [sys.executable, "-Pc", PROGRAM, repr(now + CLAIM_FOR)]
            self._process = subprocess.Popen(command, stdin=subprocess.PIPE, start_new_session=True)
            self._rest_until = monotonic() + EVERY_WITHOUT_DEADLINES


def serve() -> None:
    """Returns when the worker has ended, which closes the pipe, or when there is nothing left to do."""
    os.nice(NICENESS)
    upkeep, needed_at, claimed_until = forecasts.Upkeep(), monotonic(), float(sys.argv[1])
    while monotonic() - needed_at < LEAVE_AFTER:
        try:
            stamp, now = plan.stamp(), time.seconds()
            if claimed_until - now < CLAIM_FOR * 0.9:
                if not forecasts.claim(now + CLAIM_FOR, claimed_until):
                    return
                claimed_until = now + CLAIM_FOR
            if upkeep.needs_a_forecast(stamp):
                upkeep.watch(stamp)
                needed_at = monotonic() if upkeep.is_large(stamp) else needed_at
            upkeep.learn(stamp)
        except OUTAGE as error:
            outage.wait_out(error)
        if select.select([sys.stdin], [], [], EVERY)[0]:
            break
    forecasts.claim(0, claimed_until)
