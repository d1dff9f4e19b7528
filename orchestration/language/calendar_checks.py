"""Finds the faults of a workflow that show only together with its calendars."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC, datetime, timedelta

from . import date_rules
from .calendars import Calendars
from .clock_times import ClockTime
from .documents import Document
from .faults import Fault, Unknown, quoted
from .timetables import Start, Timetable, calendar_of, timetables_of
from .workflows import Workflow

_LOOK_BACK = timedelta(days=10 * 366)
_SEASONS = tuple(timedelta(days=days) for days in (0, 91, 182, 273))


def calendar_faults(document: Document, calendars: Calendars, all_are_known: bool) -> Iterator[Fault]:
    """Unless `all_are_known`, a calendar that is not among `calendars` is assumed to exist."""
    if not isinstance(workflow := document.definition, Workflow):
        return
    for index, schedule in enumerate(workflow.schedule):
        if schedule.rrule and not date_rules.yields_any_date(schedule.rrule, schedule.first_day):
            line = document.line_of("schedule", index, "rrule")
            yield Fault(line, f"schedule.rrule: the rule {quoted(schedule.rrule)} yields no date")
            return
    if missing := [(path, name) for path, name in workflow.calendar_references() if name not in calendars]:
        for path, name in missing if all_are_known else ():
            unknown = Unknown("calendar", name, calendars, advice="apply it first, or together with this workflow")
            yield Fault(document.line_of(*path), unknown.with_hint())
        return
    for timetable in timetables_of(workflow, calendars):
        if not _a_start(timetable):
            yield Fault(document.line_of("schedule", timetable.index), f"schedule: {_describe_no_start(timetable)}")
            return
    if fault := deadline_fault(workflow, calendars):
        yield Fault(document.line_of("deadline"), f"deadline: {fault}")


def deadline_fault(workflow: Workflow, calendars: Calendars) -> str | None:
    """Explains a clock deadline that every scheduled order would miss before it has begun."""
    if not isinstance(deadline := workflow.deadline, ClockTime):
        return None
    calendar, timetables = calendar_of(workflow, calendars, "UTC"), timetables_of(workflow, calendars)
    # A schedule may be in another zone than the calendar, and the two may change their clocks on different days.
    starts = [start for season in _SEASONS for each in timetables if (start := _a_start(each, season))]

    def follows_a_start(clock_time: ClockTime) -> bool:
        return any(calendar.moment_of(clock_time, start.order_date) > start.at for start in starts)

    if not starts or follows_a_start(deadline):
        return None
    later = deadline
    while not follows_a_start(later):
        later = replace(later, days_later=later.days_later + 1)
    return (
        f'"{deadline}" does not come after any scheduled start of its business day, which begins at'
        f' {ClockTime(calendar.day_starts)} {calendar.timezone}; write "{later}" if you mean a later day'
    )


def _a_start(timetable: Timetable, from_now: timedelta = timedelta()) -> Start | None:
    """Returns the first start of a day to come. A schedule that has ended is no fault, so it gives an earlier one."""
    day, last_day = datetime.now(UTC).date() + from_now, timetable.schedule.last_day
    earlier = timetable.schedule.first_day or min(day, last_day or day) - _LOOK_BACK
    return next(timetable.starts(day), None) or next(timetable.starts(earlier, day), None)


def _describe_no_start(timetable: Timetable) -> str:
    keys = timetable.schedule.written() | ({"calendar": timetable.calendar.name} if timetable.calendar.name else {})
    limits = [
        f"{key} {quoted(', '.join(map(str, value)) if isinstance(value, list) else str(value))}"
        for key in ("calendar", "open_day", "rrule", "except", "from", "until")
        if (value := keys.get(key))
    ]
    return f"{quoted(keys['cron'])} yields no date" + (f" with {' and '.join(limits)}" if limits else "")
