"""A worker's periodic task for the forecast.

A small forecast is made on the spot. A large one would keep Python's lock from the dispatcher for a second, so one
worker starts a process for it, at a lower priority. That process ends with its worker.
"""

import os
import select
import subprocess
import sys
from contextlib import suppress
from time import monotonic

from orchestration.db import time
from orchestration.operations import forecasts
from orchestration.operations.isolation import OUTAGE
from orchestration.store import plan

from . import outage

EVERY, EVERY_OTHERWISE = 1, 3  # These are the seconds between two looks while it forecasts, and while it does not.
CLAIM_FOR = 60  # Another worker takes over if the process has not been heard of for so long.
HUNG_AFTER = 600
LEAVE_AFTER = 120  # The process ends when no large forecast was needed for so long.
NICENESS = 5
MAIN_MODULE = f"{__package__}.forecaster_main"


class Forecaster:
    def __init__(self) -> None:
        self._upkeep, self._rest_until = forecasts.Upkeep(), 0.0
        self._process: subprocess.Popen[bytes] | None = None

    def run(self) -> None:
        if monotonic() >= self._rest_until and not self._work():
            self._rest_until = monotonic() + EVERY_OTHERWISE

    def _work(self) -> bool:
        """Returns whether this thread keeps the forecast fresh."""
        stamp, now, upkeep = plan.stamp(), time.seconds(), self._upkeep
        if self._process and (self._process.poll() is not None or now > stamp.claimed_until + HUNG_AFTER):
            self._process.kill()
            self._process.communicate()
            self._process = None
        # A claim that lies too far ahead was made before the clock went back.
        if self._process or now < stamp.claimed_until <= now + 2 * CLAIM_FOR:
            upkeep.forget()
            return False
        is_needed = upkeep.needs_a_forecast(stamp)
        if is_needed and upkeep.is_large(stamp):
            if forecasts.claim(now + CLAIM_FOR, stamp.claimed_until):
                command = [sys.executable, "-Pm", MAIN_MODULE, repr(now + CLAIM_FOR)]
                self._process = subprocess.Popen(command, stdin=subprocess.PIPE, start_new_session=True)
            return False
        upkeep.learn(stamp)
        if is_needed:
            upkeep.watch(stamp)
        return is_needed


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
    with suppress(*OUTAGE):  # A claim that cannot be given back runs out by itself.
        forecasts.claim(0, claimed_until)
