"""A workflow's schedules in words, with their coming starts."""

from dataclasses import dataclass
from datetime import UTC

from orchestration.language import Schedule, Timetable
from orchestration.language.conditions import show_limit
from orchestration.models import Workflow
from orchestration.queries.planned_starts import coming_decisions
from orchestration.queries.starts import ListedStart, soonest_starts, timetables_of
from orchestration.wording import counted

from .listing import in_zone, with_decision

MOST_SCHEDULES, STARTS_SHOWN = 30, 3
ORDINAL_ENDINGS = {1: "st", 2: "nd", 3: "rd", 21: "st", 22: "nd", 23: "rd", 31: "st"}
IF_CLOSED = {
    "skip": "only on open days",
    "run": "on closed days too",
    "next": "moved from a closed day to the next open one",
    "previous": "moved from a closed day to the previous open one",
}


@dataclass(frozen=True)
class ShownSchedule:
    schedule: Schedule
    words: str
    starts: list[str]


def shown_schedules(workflow: Workflow) -> list[ShownSchedule]:
    """A workflow that is disabled or removed has no coming starts."""
    count = STARTS_SHOWN if workflow.enabled and not workflow.retired else 0
    timetables = timetables_of(workflow.graph.workflow)[:MOST_SCHEDULES]
    decisions = coming_decisions(workflow) if timetables else {}
    shown = []
    for timetable in timetables:
        starts = soonest_starts("", [timetable], count)
        lines = [with_decision(describe_start(each), decisions.get(each.at.astimezone(UTC))) for each in starts]
        shown.append(ShownSchedule(timetable.schedule, _words(timetable), lines))
    return shown


def describe_start(start: ListedStart) -> str:
    day, time = start.order_date, in_zone(start.at, start.timezone)
    return time if day == start.at.date() else f"{time}, for {day:%a} {day.day} {day:%b}"


def _words(timetable: Timetable) -> str:
    schedule, words = timetable.schedule, []
    if schedule.open_day:
        words.append(f"on the month's {' and '.join(map(_place_in_month, schedule.open_day))} open day")
    elif timetable.calendar.name:
        words.append(IF_CLOSED[schedule.if_closed])
    for label, value in (
        ("on the dates of", schedule.rrule),
        ("except", ", ".join(map(str, schedule.exceptions))),
        ("from", schedule.first_day),
        ("until", schedule.last_day),
        ("latest start", schedule.latest_start and show_limit(schedule.latest_start)),
        ("deadline", schedule.deadline and show_limit(schedule.deadline)),
    ):
        if value:
            words.append(f"{label} {value}")
    if schedule.if_duplicate == "skip":
        words.append("unless a schedule above starts then too")
    if days := schedule.days_later:
        words.append(f"started {counted(days, 'day')} later")
    return "; ".join(words)


def _place_in_month(number: int) -> str:
    place = f"{abs(number)}{ORDINAL_ENDINGS.get(abs(number), 'th')}"
    return place if number > 0 else "last" if number == -1 else f"{place} to last"
