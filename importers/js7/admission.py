"""The periods of a week in which a job may start, or in which a Cycle repeats."""

from dataclasses import dataclass
from typing import Any

from orchestration.language import show_duration
from orchestration.language.dates import WEEKDAYS

from .expressions import Untranslatable
from .nodes import Node
from .times import DAY, cron_lines, weekday_field

WEEK = 7 * DAY

Period = tuple[int, int]  # It begins and ends so many seconds after the start of Monday.


@dataclass(frozen=True)
class Admission:
    periods: list[Period]
    skips_other_days: bool  # The job is left out of an order for a day on which no period begins.

    @property
    def weekdays(self) -> list[int]:
        return sorted({begin // DAY for begin, _ in self.periods})

    def closed_windows(self, timezone: str) -> list[dict[str, Any]]:
        """Returns the times between the periods, for a resource's key `closed`."""
        weekdays: dict[tuple[int, int], set[int]] = {}
        periods = sorted(self.periods)
        open_until = max(end for _, end in periods) - WEEK
        for begin, end in periods:
            if begin > open_until:
                weekdays.setdefault((open_until % DAY, begin - open_until), set()).add(open_until % WEEK // DAY)
            open_until = max(open_until, end)
        return [
            {
                "cron": f"{cron_lines({time})[0]} * * {weekday_field(days)}",
                "timezone": timezone,
                "for": show_duration(length),
            }
            for (time, length), days in weekdays.items()
        ]


def read_admission(job: Node) -> Admission | None:
    skips_other_days = job.flag("skipIfNoAdmissionForOrderDay", "skipIfNoAdmissionStartForOrderDay")
    periods = periods_of(job.child("admissionTimeScheme"))
    if job.flag("killAtEndOfAdmissionPeriod") and periods:
        raise Untranslatable("a job cannot be stopped at a time of day here")
    return Admission(periods, skips_other_days) if periods else None


def periods_of(scheme: Node) -> list[Period]:
    periods = []
    for period in scheme.children("periods"):
        kind, length = period.text("TYPE"), period.number("duration") or 0
        if kind == "DailyPeriod":
            begins = [day * DAY + (period.number("secondOfDay") or 0) for day in range(len(WEEKDAYS))]
        elif kind == "WeekdayPeriod":
            begins = [period.number("secondOfWeek") or 0]
        else:
            period.items()
            raise Untranslatable(f"only periods of a day or a week have a counterpart, and not a {kind}")
        if not 0 < length <= WEEK or not all(0 <= begin < WEEK for begin in begins):
            raise Untranslatable("a period does not lie within a week")
        periods += [(begin, begin + length) for begin in begins]
    return periods


def ticks_of(cycle: Node) -> dict[int, set[int]]:
    """Returns the times of day at which a Cycle repeats, for each weekday."""
    ticks: dict[int, set[int]] = {}
    for scheme in cycle.child("schedule").children("schemes"):
        repeat = scheme.child("repeat")
        for begin, end in periods_of(scheme.child("admissionTimeScheme")):
            weekday, midnight = begin // DAY, begin // DAY * DAY
            if end > midnight + DAY:
                raise Untranslatable("one of its periods runs past midnight")
            ticks.setdefault(weekday, set()).update(_ticks(repeat, begin - midnight, end - midnight))
    return ticks


def _ticks(repeat: Node, begin: int, end: int) -> list[int]:
    kind = repeat.text("TYPE")
    if kind == "Ticking" and (interval := repeat.number("interval") or 0) > 0:
        return list(range(begin, end, interval))
    if kind == "Periodic" and (period := repeat.number("period") or 0) > 0 and DAY % period == 0:
        offsets = set(repeat.list_of(int, "offsets"))
        return [time for time in range(begin, end) if time % period in offsets]
    repeat.items()
    raise Untranslatable("its repeats do not come at fixed times of day")
