"""A calendar says which days are open, and when a business day begins."""

from collections.abc import Mapping
from datetime import date, datetime, time, timedelta
from functools import cached_property, lru_cache
from itertools import groupby
from operator import attrgetter
from typing import Annotated, Any
from zoneinfo import ZoneInfo

from pydantic import AfterValidator, BeforeValidator, Field, ValidationInfo

from .clock_times import ClockTime, TimeOfDay
from .dates import FIRST_DAY, LAST_DAY, WEEKDAYS, Dates, Weekdays, days_in_year, looks_like_dates
from .faults import quoted
from .model import Model
from .public_holidays import find_region, holidays_of
from .values import NonEmptyText, PathName, Text, as_list
from .zones import Zone, first_moment_at

ONE_DAY = timedelta(days=1)
LONGEST_CLOSURE = 5 * 366  # The search for an open day gives up after this many days.


def _not_a_date(name: str) -> str:
    if looks_like_dates(name):
        raise ValueError(f"the name {quoted(name)} looks like a date; give it a letter")
    return name


def _region(written: str, info: ValidationInfo) -> str:
    return find_region(written) if info.context else written


CalendarName = Annotated[PathName, AfterValidator(_not_a_date)]


class Calendar(Model):
    """Open and closed days, and the zone and hour in which a business day begins."""

    name: CalendarName = Field(validation_alias="calendar", description="Its name.")
    description: Text = Field(default="", description="What it is for.")
    timezone: Zone = Field(description="The zone of its days and clock times, such as Europe/Berlin or UTC.")
    day_starts: TimeOfDay = Field(default=time(), description='When a business day begins, such as "06:00".')
    weekdays: Weekdays = Field(
        default=frozenset(WEEKDAYS[:5]), description="The open days of the week: mon-fri, a list, or none."
    )
    holidays: Annotated[tuple[Annotated[NonEmptyText, AfterValidator(_region)], ...], BeforeValidator(as_list)] = Field(
        default=(), description="Countries, regions and markets whose holidays are closed, such as DE-HE or XECB."
    )
    closed: Annotated[tuple[Dates, ...], BeforeValidator(as_list)] = Field(
        default=(), description="More closed days: 2027-12-24, 12-31 for every year, or 2027-08-02..2027-08-13."
    )
    open: Annotated[tuple[Dates, ...], BeforeValidator(as_list)] = Field(
        default=(), description="Days that are open whatever the other keys say."
    )

    @cached_property
    def zone(self) -> ZoneInfo:
        return ZoneInfo(self.timezone)

    def is_open(self, day: date) -> bool:
        if (open_days := self._open_days_by_year.get(day.year)) is None:
            open_days = frozenset(each for each in days_of_year(day.year) if self._works_out_open(each))
            self._open_days_by_year[day.year] = open_days
        return day in open_days

    @cached_property
    def _open_days_by_year(self) -> dict[int, frozenset[date]]:
        return {}

    def _works_out_open(self, day: date) -> bool:
        return day in days_in_year(self.open, day.year) or not self.reasons_to_close(day)

    def reasons_to_close(self, day: date) -> list[str]:
        """Returns why the day is closed, the most telling reason first. The key `open` overrules them all."""
        reasons = [f"{name} ({region})" for region in self.holidays if (name := holidays_of(region, day.year).get(day))]
        if entry := days_in_year(self.closed, day.year).get(day):
            reasons.append(f"Listed as closed ({entry})")
        if WEEKDAYS[day.weekday()] not in self.weekdays:
            reasons.append(f"Closed on {day:%A}s")
        return reasons

    def previous_open_day(self, day: date) -> date | None:
        """Returns None if there is none for years."""
        return self._nearest_open_day(day, -1)

    def next_open_day(self, day: date) -> date | None:
        """Returns None if there is none for years."""
        return self._nearest_open_day(day, 1)

    def _nearest_open_day(self, day: date, step: int) -> date | None:
        for number in range(day.toordinal() + step, day.toordinal() + step * LONGEST_CLOSURE, step):
            if 0 < number <= date.max.toordinal() and self.is_open(found := date.fromordinal(number)):
                return found
        return None

    def places_in_month(self, day: date) -> tuple[int, ...]:
        """Returns (1, -21) for the first of a month's 21 open days, and nothing for a closed day."""
        if day.year not in self._places_by_year:
            places: dict[date, tuple[int, int]] = {}
            for _, in_month in groupby(filter(self.is_open, days_of_year(day.year)), attrgetter("month")):
                days = list(in_month)
                places |= {each: (index + 1, index - len(days)) for index, each in enumerate(days)}
            self._places_by_year[day.year] = places
        return self._places_by_year[day.year].get(day, ())

    @cached_property
    def _places_by_year(self) -> dict[int, dict[date, tuple[int, int]]]:
        return {}

    def day_begins(self, day: date) -> datetime:
        """Returns the first moment of a business day, in UTC."""
        return first_moment_at(day, self.day_starts, self.zone)

    def business_day(self, moment: datetime) -> date:
        day = moment.astimezone(self.zone).date()
        return day if moment >= self.day_begins(day) else day - ONE_DAY

    def moment_of(self, clock_time: ClockTime, day: date) -> datetime:
        """Returns when a clock time comes for the business day, in UTC."""
        days = clock_time.days_later + (1 if clock_time.time < self.day_starts else 0)
        known_day = min(max(day, FIRST_DAY), LAST_DAY)  # An order can be submitted for any date at all.
        return first_moment_at(known_day + timedelta(days=days), clock_time.time, self.zone)


Calendars = Mapping[str, Calendar]


@lru_cache(maxsize=256)
def always_open(timezone: str) -> Calendar:
    """Returns what stands in for the calendar of a workflow that names none."""
    keys: dict[str, Any] = {"name": "", "timezone": timezone, "weekdays": frozenset(WEEKDAYS)}
    return Calendar.model_construct(**keys)


@lru_cache(maxsize=64)
def days_of_year(year: int) -> tuple[date, ...]:
    return tuple(map(date.fromordinal, range(date(year, 1, 1).toordinal(), date(year, 12, 31).toordinal() + 1)))
