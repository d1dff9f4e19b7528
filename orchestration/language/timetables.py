"""Works out the starts of a schedule. The scheduler, `GET /starts` and every preview get them from here.

The work goes one business day at a time, and `Timetable.starts` is the one function that does it.
"""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from datetime import date, datetime, time, timedelta
from functools import lru_cache
from heapq import merge
from itertools import groupby, takewhile
from operator import attrgetter
from typing import NamedTuple
from zoneinfo import ZoneInfo

from . import date_rules
from .calendars import LONGEST_CLOSURE, ONE_DAY, Calendar, Calendars, always_open
from .clock_times import show_time_of_day
from .cron import CronLine
from .dates import FIRST_DAY, LAST_DAY, days_in_year
from .schedules import DayRule, Schedule
from .workflows import Workflow
from .zones import first_moment_at

LONGEST_GAP = timedelta(days=30 * 366)  # A schedule that has no start for this long has ended.
LONGEST_RUN_OF_DUPLICATES = timedelta(days=12 * 366)  # So has one whose starts were all duplicates for this long.
_ONE_SECOND, _ONE_MINUTE = timedelta(seconds=1), timedelta(minutes=1)


class Start(NamedTuple):
    at: datetime  # This is in UTC.
    order_date: date
    schedule: int  # This is the schedule's position among those of its workflow.


class _Stretch(NamedTuple):
    """The part of a business day that falls on one date of the cron line's zone."""

    day: date
    midnight: datetime
    begin: timedelta  # This and `end` are the time that has passed since midnight.
    end: timedelta
    clocks_change: bool


def calendar_of(workflow: Workflow, calendars: Calendars, default_zone: str) -> Calendar:
    """Returns the calendar that gives the workflow its business day and its clock times."""
    if workflow.calendar:
        return calendars[workflow.calendar]
    return always_open(timetables_of(workflow, calendars)[0].timezone if workflow.schedule else default_zone)


def timetables_of(workflow: Workflow, calendars: Calendars) -> list["Timetable"]:
    return [timetable_of(workflow, calendars, index) for index in range(len(workflow.schedule))]


def timetable_of(workflow: Workflow, calendars: Calendars, index: int) -> "Timetable":
    schedule = workflow.schedule[index]
    further_up = workflow.schedule[:index] if schedule.if_duplicate == "skip" else ()
    return Timetable(schedule, calendars, workflow.calendar, index, further_up)


def starts_between(workflow: Workflow, calendars: Calendars, first: date, last: date) -> Iterator[Start]:
    """Yields the starts of all its schedules for the order dates from `first` to `last`, soonest first."""
    starts = [timetable.starts(first, last) for timetable in timetables_of(workflow, calendars)]
    return starts[0] if len(starts) == 1 else merge(*starts)


class Timetable:
    """A schedule together with the calendars that it depends on. It has no start that one of `further_up` has."""

    def __init__(
        self,
        schedule: Schedule,
        calendars: Calendars,
        workflow_calendar: str | None = None,
        index: int = 0,
        further_up: Sequence[Schedule] = (),
    ) -> None:
        self.schedule, self.index = schedule, index
        name = schedule.calendar or workflow_calendar
        self.calendar = calendars[name] if name else always_open(schedule.timezone or "UTC")  # It picks the days.
        self.timezone = schedule.timezone or self.calendar.timezone
        self.zone = ZoneInfo(self.timezone)
        self.business_days = calendars[workflow_calendar] if workflow_calendar else always_open(self.timezone)
        self._cron = CronLine(schedule.cron)
        self._except_dates = schedule.except_dates
        self._except_calendars = [calendars[name] for name in schedule.except_calendars]
        self._except_rules = [_timetable_for(rule, calendars) for rule in schedule.except_rules]
        self._further_up = [Timetable(each, calendars, workflow_calendar) for each in further_up]
        self._first_day, self._last_day = schedule.first_day or FIRST_DAY, schedule.last_day or LAST_DAY
        self._has_day_filters = bool(schedule.exceptions or schedule.open_day or schedule.rrule)
        self._delay = timedelta(days=schedule.days_later)

    def starts(self, first: date, last: date = LAST_DAY, after: datetime | None = None) -> Iterator[Start]:
        """Yields the starts for the order dates from `first` to `last` that are later than `after`, rising."""
        starts = self._own_starts(first, last, after)
        return self._without_duplicates(starts) if self._further_up else starts

    def _without_duplicates(self, starts: Iterator[Start]) -> Iterator[Start]:
        latest_day_with_a_start = None
        for day, of_day in groupby(starts, attrgetter("order_date")):
            latest_day_with_a_start = latest_day_with_a_start or day
            if day - latest_day_with_a_start >= LONGEST_RUN_OF_DUPLICATES:
                return
            taken = {start.at for other in self._further_up for start in other.starts(day, day)}
            for start in of_day:
                if start.at not in taken:
                    latest_day_with_a_start = day
                    yield start

    def _own_starts(self, first: date, last: date, after: datetime | None) -> Iterator[Start]:
        if after:
            first = max(first, self.business_days.business_day(after) - self._delay - ONE_DAY)
        day = latest_day_with_a_start = max(first, self._first_day)
        last, seconds = min(last, self._last_day), self._cron.seconds
        while day <= last and day - latest_day_with_a_start < LONGEST_GAP:
            sources = self._days_served_by(day)
            for stretch in self._stretches(day + self._delay) if sources else ():
                if self._cron.matches_every_day or self._cron_has_date(stretch, day, sources):
                    for offset in self._minutes_in(stretch, after):
                        latest_day_with_a_start, minute = day, stretch.midnight + offset
                        for second in seconds:
                            if after is None or minute + second > after:
                                yield Start(minute + second, day, self.index)
            day += ONE_DAY

    def starts_after(self, moment: datetime) -> Iterator[Start]:
        return self.starts(FIRST_DAY, after=moment)

    def times_after(self, moment: datetime) -> Iterator[datetime]:
        return (start.at for start in self.starts_after(moment))

    def start_at(self, moment: datetime) -> Start | None:
        """Returns None if the schedule has no start at exactly this time."""
        return next(self._starts_until(moment - _ONE_SECOND, moment), None)

    def times_between(self, after: datetime, until: datetime) -> Iterator[datetime]:
        """Yields the start times that are later than `after` and not later than `until`."""
        return (start.at for start in self._starts_until(after, until))

    def last_time_between(self, after: datetime, until: datetime) -> datetime | None:
        """Returns the last start time that is later than `after` and not later than `until`, in UTC."""
        after = after.replace(microsecond=0)

        def first_after(seconds: int) -> datetime | None:
            return next(self.times_between(after + timedelta(seconds=seconds), until), None)

        if first_after(0) is None:
            return None
        # A binary search, because there may be millions of times in between.
        all_seconds = range(int((until - after).total_seconds()) + 1)
        return first_after(bisect_left(all_seconds, True, key=lambda seconds: first_after(seconds) is None) - 1)

    def cron_times_of(self, start: Start) -> set[tuple[date, time]]:
        """Returns the cron line's own dates and times that this start stands for, before any was moved."""
        local, day = self.local(start.at), start.order_date
        dates = (local.date() - self._delay - (day - source) for source in self._days_served_by(day))
        return {(each, local.time()) for each in dates if self._cron.matches(each)}

    @property
    def times_a_day(self) -> int:
        return len(self._cron.minutes) * len(self._cron.seconds)

    def local(self, moment: datetime) -> datetime:
        return moment.astimezone(self.zone)

    def show(self, moment: datetime) -> str:
        local = self.local(moment)
        return f"{local.date()} {show_time_of_day(local.time().replace(microsecond=0))} {self.timezone}"

    def _starts_until(self, after: datetime, until: datetime) -> Iterator[Start]:
        starts = self.starts(FIRST_DAY, self.business_days.business_day(until) - self._delay, after)
        return takewhile(lambda start: start.at <= until, starts)

    def _days_served_by(self, day: date) -> list[date]:
        """Returns the business days whose times get this order date: its own, and those that are moved onto it."""
        if_closed = self.schedule.if_closed
        if if_closed != "run" and not self.calendar.is_open(day):
            return []
        days = [day]
        if if_closed in ("next", "previous"):
            step = -ONE_DAY if if_closed == "next" else ONE_DAY
            while len(days) < LONGEST_CLOSURE and self._is_closed_within_limits(days[-1] + step):
                days.append(days[-1] + step)
        if not self._has_day_filters:
            return days
        if self._is_excepted(day) or any(rule._has_day(day) for rule in self._except_rules):
            return []
        return list(filter(self._is_picked, days))

    def _has_day(self, day: date) -> bool:
        return self._first_day <= day <= self._last_day and bool(self._days_served_by(day))

    def _is_closed_within_limits(self, day: date) -> bool:
        return self._first_day <= day <= self._last_day and not self.calendar.is_open(day)

    def _is_picked(self, day: date) -> bool:
        schedule = self.schedule
        if schedule.rrule and not date_rules.has_date(schedule.rrule, schedule.first_day, day):
            return False
        if schedule.open_day and set(schedule.open_day).isdisjoint(self.calendar.places_in_month(day)):
            return False
        return not self._is_excepted(day)

    def _is_excepted(self, day: date) -> bool:
        is_listed = day in days_in_year(self._except_dates, day.year)
        return is_listed or any(calendar.is_open(day) for calendar in self._except_calendars)

    def _cron_has_date(self, stretch: _Stretch, day: date, sources: list[date]) -> bool:
        """The cron line's days are compared with the date that a time had before it was moved or put off."""
        return any(self._cron.matches(stretch.day - self._delay - (day - source)) for source in sources)

    def _stretches(self, day: date) -> tuple[_Stretch, ...]:
        return _split_at_midnight(day, self.business_days.day_starts, self.business_days.zone, self.zone)

    def _minutes_in(self, stretch: _Stretch, after: datetime | None) -> Sequence[timedelta]:
        """Returns the cron line's minutes in the stretch, as the time that has passed since midnight."""
        begin = max(stretch.begin, after - stretch.midnight - _ONE_MINUTE) if after else stretch.begin
        if begin > stretch.end:
            return ()
        if stretch.clocks_change:
            return [minute for minute in self._minutes_while_clocks_change(stretch) if minute >= begin]
        minutes = self._cron.minutes
        return minutes[bisect_left(minutes, begin) : bisect_left(minutes, stretch.end)]

    def _minutes_while_clocks_change(self, stretch: _Stretch) -> list[timedelta]:
        latest_wall_time: dict[timedelta, time] = {}  # All the times of a skipped hour come as the clocks change.
        for minute in self._cron.minutes:
            wall = datetime.combine(stretch.day, time()) + minute
            for moment in self._cron.moments_at(wall, self.zone):
                latest_wall_time[moment - stretch.midnight] = wall.time()
        return sorted(each for each, wall in latest_wall_time.items() if self._is_within(stretch, each, wall))

    def _is_within(self, stretch: _Stretch, minute: timedelta, wall: time) -> bool:
        """A skipped time stays in its own business day, even if the next one begins as the clocks change."""
        if wall == self.local(stretch.midnight + minute).time() or self.zone != self.business_days.zone:
            return stretch.begin <= minute < stretch.end
        is_first_date = stretch.midnight + stretch.begin == self.business_days.day_begins(stretch.day)
        return is_first_date == (wall >= self.business_days.day_starts)


def _timetable_for(rule: DayRule, calendars: Calendars) -> Timetable:
    return Timetable(Schedule.model_construct(cron="0 0 * * *", **dict(rule)), calendars)


@lru_cache(maxsize=16384)
def _split_at_midnight(day: date, day_starts: time, zone: ZoneInfo, cron_zone: ZoneInfo) -> tuple[_Stretch, ...]:
    begin, end = (first_moment_at(each, day_starts, zone) for each in (day, day + ONE_DAY))
    stretches, wall_date = [], begin.astimezone(cron_zone).date()
    while (midnight := first_moment_at(wall_date, time(), cron_zone)) < end:
        length = first_moment_at(wall_date + ONE_DAY, time(), cron_zone) - midnight
        within = max(begin - midnight, timedelta()), min(end - midnight, length)
        stretches.append(_Stretch(wall_date, midnight, *within, clocks_change=length != ONE_DAY))
        wall_date += ONE_DAY
    return tuple(stretches)
