"""Finds the faults of a workflow that show only together with its calendars."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC, datetime, timedelta

from . import date_rules
from .calendars import Calendar, Calendars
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
        # A schedule whose starts are all duplicates does no harm, and a change of a calendar may give it some.
        if not _a_start(Timetable(timetable.schedule, calendars, workflow.calendar)):
            yield Fault(document.line_of("schedule", timetable.index), f"schedule: {_describe_no_start(timetable)}")
            return
    if fault := deadline_fault(workflow, calendars):
        yield Fault(document.line_of("deadline"), f"deadline: {fault}")
    for path, limit, timetables in _other_clock_limits(workflow, calendars):
        if fault := _comes_too_early(limit, calendar_of(workflow, calendars, "UTC"), timetables):
            yield Fault(document.line_of(*path), f"{path[-1]}: {fault}")


def _other_clock_limits(
    workflow: Workflow, calendars: Calendars
) -> Iterator[tuple[tuple[str | int, ...], ClockTime, list[Timetable]]]:
    """Yields the workflow's latest start and the schedules' own limits, each with the schedules that it holds for."""
    timetables = timetables_of(workflow, calendars)
    if isinstance(workflow.latest_start, ClockTime):
        yield ("latest_start",), workflow.latest_start, [each for each in timetables if not each.schedule.latest_start]
    for each in timetables:
        for key, limit in (("latest_start", each.schedule.latest_start), ("deadline", each.schedule.deadline)):
            if isinstance(limit, ClockTime):
                yield ("schedule", each.index, key), limit, [each]


def deadline_fault(workflow: Workflow, calendars: Calendars) -> str | None:
    """Explains a clock deadline that every scheduled order would miss before it has begun."""
    if not isinstance(deadline := workflow.deadline, ClockTime):
        return None
    timetables = [each for each in timetables_of(workflow, calendars) if not each.schedule.deadline]
    return _comes_too_early(deadline, calendar_of(workflow, calendars, "UTC"), timetables)


def _comes_too_early(limit: ClockTime, calendar: Calendar, timetables: list[Timetable]) -> str | None:
    starts: list[Start] = []

    def follows_a_start(clock_time: ClockTime) -> bool:
        return any(calendar.moment_of(clock_time, start.order_date) > start.at for start in starts)

    # A schedule may be in another zone than the calendar, and the two may change their clocks on different days.
    for season in _SEASONS:
        starts += filter(None, (_a_start(each, season) for each in timetables))
        if not starts or follows_a_start(limit):
            return None
    later = limit
    while not follows_a_start(later):
        later = replace(later, days_later=later.days_later + 1)
    return (
        f'"{limit}" does not come after any scheduled start of its business day, which begins at'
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
