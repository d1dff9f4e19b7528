"""Works out a year of starts for 1,000 daily workflows, in a new process that has read no definition yet."""

import random
import subprocess
import sys
from datetime import date
from time import perf_counter, process_time

from .harness import ROOT, SET_UPS, Harness, report

WORKFLOWS = 1000
CALENDARS = [
    {"calendar": "frankfurt", "timezone": "Europe/Berlin", "day_starts": "06:00", "holidays": ["DE-HE", "XECB"]},
    {"calendar": "new-york", "timezone": "America/New_York", "day_starts": "04:00", "holidays": "XNYS"},
]


def definitions() -> list[dict[str, object]]:
    """Each has a time of its own. A third has no calendar, and a third moves its closed days."""
    rng, found = random.Random(1), []
    for number in range(WORKFLOWS):
        schedule, keys = {"cron": f"{rng.randrange(60)} {rng.randrange(24)} * * *"}, {}
        if number % 3 == 0:
            schedule["timezone"] = "Europe/London"
        else:
            keys["calendar"] = rng.choice(CALENDARS)["calendar"]
            schedule["if_closed"] = "next" if number % 3 == 1 else "skip"
        found.append({"workflow": f"w{number}", "jobs": {"a": "true"}, "steps": "a", "schedule": schedule, **keys})
    return found


def main(harness: Harness) -> None:
    for set_up in SET_UPS:
        with harness.system(set_up) as system:
            system.apply(*CALENDARS, *definitions())
            subprocess.run([sys.executable, "-m", "benchmarks.starts", set_up], env=system.env, cwd=ROOT, check=True)


def measure(set_up: str) -> None:
    from orchestration.language import starts_between
    from orchestration.models.calendars import calendars_for
    from orchestration.principal import SYSTEM
    from orchestration.queries.starts import scheduled_workflows

    for what in ("first", "again"):
        began, cpu_began = perf_counter(), process_time()
        workflows = scheduled_workflows(SYSTEM).values()
        calendars = calendars_for(workflows)
        starts = [list(starts_between(each, calendars, date(2028, 1, 1), date(2028, 12, 31))) for each in workflows]
        count = sum(map(len, starts))
        note = f"{process_time() - cpu_began:.2f} s of CPU, {count:,} starts"
        report(f"{set_up}: a year of starts for {len(starts):,} workflows, {what}", perf_counter() - began, "s", note)


if __name__ == "__main__":
    from orchestration.startup import open_database

    open_database()
    measure(sys.argv[1])
