"""What orders that wait behind a hold cost other work, and how fast they go on afterwards."""

import statistics
import time

from tests.support.waiting import until

from .harness import SET_UPS, count, report, run_orders, submit, timed
from .speed import define

HELD, BATCH = 100_000, 10_000
ORDERS, JOBS, ROUNDS = 1000, 3, 5


def burst(system):
    return ORDERS * JOBS / run_orders(system, "other", ORDERS)


def main(harness):
    for set_up in SET_UPS:
        # Two installations take turns, so that whatever else the machine does slows both alike.
        with harness.system(set_up) as plain, harness.system(set_up) as held:
            for system in (plain, held):
                define(system, "other", JOBS)
            define(held, "held", 1)
            hold = held.api("/holds", {"workflow": "held"})
            for _ in range(HELD // BATCH):
                submit(held, "held", BATCH)
            assert count(held, "held", "waiting") == HELD
            time.sleep(2)
            rates = [(burst(plain), burst(held)) for _ in range(ROUNDS + 1)][1:]
            without, beside = map(statistics.median, zip(*rates, strict=True))
            report(f"holds, {set_up}: a burst with no hold", without, "jobs/s")
            report(f"holds, {set_up}: beside {HELD:,} held orders", beside, "jobs/s", f"{beside / without:.0%} of that")

            held.api(f"/holds/{hold['id']}/end", {})
            seconds = timed(lambda: until(lambda: not count(held, "held", "waiting"), "the release", 600, every=0.1))
            report(f"holds, {set_up}: all {HELD:,} have gone on after", seconds, "s")
