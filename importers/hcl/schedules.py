"""Turns a stream's run cycles into schedules, with their start times, latest starts and deadlines."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from datetime import date, timedelta
from typing import Any

from orchestration.language import date_rules

from ..conversion import Draft
from .calendars import HOLIDAYS, Calendars
from .days import WEEKDAYS, DayReader, Selection
from .export import Export
from .model import RunCycle, Stream, Timed, Until
from .settings import DAY, ProductionDay, show_minutes

IF_LATE = {"SUPPR": "suppress", "CANC": "skip", "CONT": "run"}
_CRON_WEEKDAYS = dict(zip(WEEKDAYS, ("mon", "tue", "wed", "thu", "fri", "sat", "sun"), strict=True))
_TIMES = ("at", "schedtime", "until", "deadline", "every", "every_end")
_ONE_DAY = timedelta(days=1)


@dataclass
class Starts:
    """When a stream's instances start. Times are offsets within the production day."""

    # HCL matches dependencies by an instance's scheduled time, which SCHEDTIME can set apart from its start.
    by_scheduled_time: dict[int, int] = field(default_factory=dict)
    is_daily: bool = False
    ready_by: Until | None = None  # This is its JSUNTIL.
    tables: list[tuple[dict[str, Any], RunCycle]] = field(default_factory=list)  # These schedules have a VARTABLE.


@dataclass
class _Cycle:
    """An ON run cycle, with the exceptions that hold for it."""

    cycle: RunCycle
    reader: DayReader
    exceptions: list[tuple[RunCycle, Selection]]


class ScheduleWriter:
    def __init__(self, stream: Stream, draft: Draft, day: ProductionDay, export: Export, calendars: Calendars) -> None:
        self._stream, self._draft, self._day, self._export, self._calendars = stream, draft, day, export, calendars
        self._starts = Starts()
        self._untils = [stream.until]

    def write(self) -> Starts:
        stream, body = self._stream, self._draft.body
        schedules = [schedule for each in self._cycles() for schedule in self._schedules_of(each)]
        earliest = min(self._starts.by_scheduled_time.values(), default=0)
        body["deadline"] = self._deadline(stream, earliest)
        body["latest_start"] = self._latest_start(stream.until)
        self._write_what_happens_when_late()
        body["schedule"] = schedules[0] if len(schedules) == 1 else schedules
        return self._starts

    def _cycles(self) -> Iterator[_Cycle]:
        stream = self._stream
        reader = DayReader(self._export, self._calendars, stream.free_days or HOLIDAYS, self._draft)
        exceptions = self._exceptions(stream.cycles, reader)
        for cycle in stream.cycles:
            for name in (each for each in cycle.days if each.kind == "group"):
                group = self._export.groups.get(name.text.upper())
                if not group or name.offset or cycle.free_day_rule or cycle.is_except:
                    why = "has an offset, EXCEPT or a rule for free days" if group else "is not in the input"
                    self._draft.todo(cycle.place, f"The run cycle group {name.text} is left out, since it {why}.")
                    continue
                report_remarks(group, self._draft)
                free_days = group.free_days or stream.free_days or HOLIDAYS
                its_reader = DayReader(self._export, self._calendars, free_days, self._draft)
                its_exceptions = exceptions + self._exceptions(group.cycles, its_reader)
                for member in (each for each in group.cycles if not each.is_except):
                    report_remarks(member, self._draft)
                    inherited = _inheriting(_inheriting(cycle, member), group)
                    own = {key: getattr(inherited, key) for key in (*_TIMES, "vartable")}
                    yield _Cycle(self._within(replace(member, **own), cycle), its_reader, its_exceptions)
            report_remarks(cycle, self._draft)
            if not cycle.is_except:
                yield _Cycle(cycle, reader, exceptions)

    def _within(self, member: RunCycle, cycle: RunCycle) -> RunCycle:
        if member.valid_from and cycle.valid_from and member.valid_from < cycle.valid_from:
            self._draft.todo(cycle.place, "This VALIDFROM is left out, since the group's run cycle has an earlier one.")
        valid_to = min(filter(None, (member.valid_to, cycle.valid_to)), default=None)
        return replace(member, valid_from=member.valid_from or cycle.valid_from, valid_to=valid_to)

    @staticmethod
    def _exceptions(cycles: list[RunCycle], reader: DayReader) -> list[tuple[RunCycle, Selection]]:
        return [(cycle, days) for cycle in cycles if cycle.is_except for days in reader.selections(cycle)]

    def _schedules_of(self, given: _Cycle) -> Iterator[dict[str, Any]]:
        cycle, stream, starts = given.cycle, self._stream, self._starts
        selections = given.reader.selections(cycle)
        if not selections:
            return
        instances = self._instances(_inheriting(cycle, stream))
        offsets = sorted(set(instances.values()))
        shared = self._limits(cycle, offsets) | {"overlap": "skip" if stream.on_overlap == "DONOTSTART" else None}
        for days in selections:
            days, exceptions = self._within_validity_of_stream(days)
            if self._has_no_day(days, given):
                continue
            exceptions += self._except_entries(given, days, min(instances))
            has_begun = (days.first_day or date.min) <= date.today()  # noqa: DTZ011 (The zone makes no difference.)
            starts.is_daily |= has_begun and replace(days, first_day=None) == Selection() and not exceptions
            # HCL makes one instance for a day and time that several run cycles have.
            may_be_duplicate = not starts.by_scheduled_time.keys().isdisjoint(instances)
            starts.by_scheduled_time |= instances
            for times in self._times(offsets, days):
                schedule = times | {"except": exceptions[0] if len(exceptions) == 1 else exceptions} | shared
                schedule["if_duplicate"] = "skip" if may_be_duplicate else None
                for line in filter(None, [*cycle.comments, _title(cycle)]):
                    self._draft.comment(line, schedule)
                if cycle.vartable:
                    starts.tables.append((schedule, cycle))
                yield schedule

    def _has_no_day(self, days: Selection, given: _Cycle) -> bool:
        """`apply` would refuse such a schedule, as that of a date which EXCEPT names too."""
        day = days.first_day
        if not day or not days.last_day or days.last_day > day:
            return False
        return days.last_day < day or any(self._is_listed(day, each) for _, each in given.exceptions)

    def _is_listed(self, day: date, days: Selection) -> bool:
        is_valid = (days.first_day or day) <= day <= (days.last_day or day)
        return is_valid and not days.rrule and (not days.calendar or day in self._calendars.dates_of(days.calendar))

    def _instances(self, cycle: RunCycle) -> dict[int, int]:
        """Returns the start of each instance of a day, by its scheduled time."""
        at = self._day.offset(cycle.at) if cycle.at else None
        scheduled = self._day.offset(cycle.schedtime) if cycle.schedtime else at or 0
        if not cycle.every:
            return {scheduled: at or 0}
        first = scheduled if at is None else at
        last = self._day.offset(cycle.every_end) if cycle.every_end else first // DAY * DAY + DAY - 1
        if not cycle.every_end or not first <= last <= first + 7 * DAY:
            self._draft.todo(cycle.place, "EVERY needs an EVERYENDTIME within a week after its first start.")
            last = first // DAY * DAY + DAY - 1
        return {scheduled + later: first + later for later in range(0, last - first + 1, cycle.every)}

    def _limits(self, cycle: RunCycle, offsets: list[int]) -> dict[str, Any]:
        """Returns the schedule's own latest start and deadline."""
        until = cycle.until or self._stream.until
        self._untils.append(until)
        if len(offsets) == 1:
            return {"latest_start": self._latest_start(cycle.until), "deadline": self._deadline(cycle, offsets[0])}
        limits = {"latest_start": self._latest_start(cycle.until), "deadline": None}
        if until and self._day.offset(until.time) < offsets[-1]:
            message = "UNTIL is taken as one time for all repeats of EVERY, so the last of them do not run."
            self._draft.todo(until.time.place, message)
        elif until and self._day.offset(until.time) == offsets[-1]:
            limits["latest_start"] = self._day.clock_time(offsets[-1] + 1)
            self._draft.note(until.time.place, "UNTIL is a minute later, so that the last repeat of EVERY starts.")
        if (deadline := cycle.deadline or self._stream.deadline) and self._day.offset(deadline) > offsets[0]:
            limits["deadline"] = show_minutes(self._day.offset(deadline) - offsets[0])
            self._draft.note(deadline.place, "Each repeat of EVERY has as long until its DEADLINE as the first.")
        return limits

    def _latest_start(self, until: Until | None) -> str | None:
        return self._day.clock_time(self._day.offset(until.time)) if until and not until.is_checked_once else None

    def _deadline(self, part: Timed, first_start: int) -> str | None:
        if not part.deadline:
            return None
        offset = self._day.offset(part.deadline)
        if offset <= first_start:
            offset += ((first_start - offset) // DAY + 1) * DAY
            self._draft.note(part.deadline.place, "This DEADLINE is not after the start, and is taken for a later day.")
        return self._day.clock_time(offset)

    def _write_what_happens_when_late(self) -> None:
        untils = [each for each in self._untils if each]
        if binding := [each for each in untils if not each.is_checked_once]:
            self._draft.body["if_late"] = None if binding[0].action == "SUPPR" else IF_LATE[binding[0].action]
        for until in binding:
            if until.action != binding[0].action:
                message = f"A workflow has one `if_late`, so ONUNTIL {binding[0].action} holds for this UNTIL too."
                self._draft.todo(until.time.place, message, self._draft.body, "if_late")
        if once := [each for each in untils if each.is_checked_once]:
            self._starts.ready_by = once[0]
            meanings = {each and (self._day.offset(each.time), each.action) for each in self._untils[1:]}
            if len(meanings) > 1:
                self._draft.todo(once[0].time.place, "This JSUNTIL holds for all run cycles, although theirs differ.")

    def _within_validity_of_stream(self, days: Selection) -> tuple[Selection, list[Any]]:
        """A rule that is counted from its first day keeps that day, and gets an exception in its place."""
        first, end = self._stream.valid_from, self._stream.valid_to
        if end:
            days = replace(days, last_day=min(days.last_day or date.max, end - _ONE_DAY))
        if not first or (days.first_day and days.first_day >= first):
            return days, []
        if days.rrule and date_rules.needs_first_day(days.rrule):
            return days, [f"{days.first_day}..{first - _ONE_DAY}"]
        return replace(days, first_day=first), []

    def _except_entries(self, given: _Cycle, days: Selection, scheduled: int) -> list[Any]:
        entries: list[Any] = []
        for cycle, excepted in given.exceptions:
            if (time := cycle.schedtime or cycle.at) and self._day.offset(time) != scheduled:
                message = "This EXCEPT has another time than a run cycle, and leaves out that run cycle's days too."
                self._draft.todo(cycle.place, message, self._draft.body, "schedule")
            entries.append(_except_entry(excepted, is_moved=days.if_closed != "skip"))
        return entries

    def _times(self, offsets: list[int], days: Selection) -> Iterator[dict[str, Any]]:
        """Yields the keys of as few schedules as have exactly these times."""
        minutes_by_hour: dict[tuple[int, int], list[int]] = defaultdict(list)
        for offset in offsets:
            wall = self._day.wall_clock(offset)
            minutes_by_hour[offset // DAY, wall.hour].append(wall.minute)
        hours_by_minutes: dict[tuple[int, tuple[int, ...]], list[int]] = defaultdict(list)
        for (days_later, hour), minutes in minutes_by_hour.items():
            hours_by_minutes[days_later, tuple(sorted(minutes))].append(hour)
        # Cron's days are those of the wall clock, so after midnight only a rule can name the production day.
        cron_days = None if any(map(self._day.is_after_midnight, offsets)) else _as_cron_days(days.rrule)
        keys = replace(days, rrule=None).keys() if cron_days else days.keys()
        is_in_other_zone = days.calendar and self._day.zone != self._day.settings.timezone
        for (days_later, its_minutes), hours in hours_by_minutes.items():
            cron = f"{_cron_field(list(its_minutes))} {_cron_field(sorted(hours))} {cron_days or '* * *'}"
            zone = self._day.zone if is_in_other_zone else None
            yield {"cron": cron, "timezone": zone, **keys, "days_later": days_later or None}


def report_remarks(part: Timed, draft: Draft, at: object = None) -> None:
    for remark in part.remarks:
        if remark.changes_what_runs:
            draft.todo(remark.place, remark.message, at)
        else:
            draft.note(remark.place, remark.message)


def _title(cycle: RunCycle) -> str:
    """A name that HCL's console has made up says nothing."""
    is_made_up = re.fullmatch(r"(?i)(?:RULE|RC|SIMPLE|CALENDAR)[0-9]*", cycle.name or "")
    return ": ".join(filter(None, (None if is_made_up else cycle.name, cycle.description)))


def _inheriting(cycle: RunCycle, outer: Timed) -> RunCycle:
    """A run cycle's own AT also gives its scheduled time, so it takes no SCHEDTIME from outside."""
    inherited = {key: getattr(cycle, key) or getattr(outer, key) for key in _TIMES}
    if cycle.at:
        inherited["schedtime"] = cycle.schedtime
    return replace(cycle, **inherited, vartable=cycle.vartable or getattr(outer, "vartable", None))


def _except_entry(days: Selection, is_moved: bool) -> Any:
    """A date or a calendar's name also keeps a start from being moved away from that day, which HCL's does not."""
    if not is_moved and days == Selection(calendar=days.calendar) and days.calendar:
        return days.calendar
    if not is_moved and not (days.rrule or days.calendar) and days.first_day and days.last_day:
        return str(days.first_day) if days.first_day == days.last_day else f"{days.first_day}..{days.last_day}"
    return days.keys() | ({} if days.rrule or days.calendar else {"rrule": "FREQ=DAILY"})


def _as_cron_days(rrule: str | None) -> str | None:
    if weekly := re.fullmatch(r"FREQ=WEEKLY;BYDAY=([A-Z,]+)", rrule or ""):
        names = ",".join(_CRON_WEEKDAYS[day] for day in weekly[1].split(","))
        return f"* * {names.replace('mon,tue,wed,thu,fri', 'mon-fri')}"
    if monthly := re.fullmatch(r"FREQ=MONTHLY;BYMONTHDAY=([1-9][0-9]?(?:,[1-9][0-9]?)*|-1)", rrule or ""):
        return f"{monthly[1].replace('-1', 'L')} * *"
    return None


def _cron_field(numbers: list[int]) -> str:
    """A * would make the line fire twice in the hour that the clocks repeat, so ranges are written out."""
    step = numbers[1] - numbers[0] if len(numbers) > 2 else 0
    if step and numbers == list(range(numbers[0], numbers[-1] + 1, step)) and (step == 1 or len(numbers) > 4):
        return f"{numbers[0]}-{numbers[-1]}" + (f"/{step}" if step > 1 else "")
    return ",".join(map(str, numbers))
