"""Calendars, their days, and the workflows that use them."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import date

from orchestration import language
from orchestration.db import time
from orchestration.engine.variables import check_text
from orchestration.language.calendars import days_of_year
from orchestration.language.dates import FIRST_DAY, LAST_DAY
from orchestration.models import Calendar
from orchestration.models.calendars import definitions_of
from orchestration.principal import Principal
from orchestration.refusals import Invalid, NotFound, hint

from .filters import LONGEST_NAME
from .footprint import visible_calendars
from .paging import Page, PageRequest, page_by_position
from .starts import check_days
from .stored_text import timings
from .visibility import visible_workflows


@dataclass(frozen=True)
class StoredCalendar:
    id: int
    name: str
    version: int
    retired: bool
    definition: language.Calendar


@dataclass(frozen=True)
class Day:
    date: date
    open: bool
    reasons: list[str]  # They say why it is closed. An open day has some if the key `open` overrules them.


def calendars_in_force(who: Principal) -> language.Calendars:
    return definitions_of(visible_calendars(who).filter(retired=False))


def list_calendars(who: Principal, request: PageRequest) -> Page[StoredCalendar]:
    """Lists the calendars that are not removed, by name."""
    in_force = visible_calendars(who).filter(retired=False)
    page = page_by_position(in_force.select_related("version").order_by("name"), request)
    definitions = definitions_of(Calendar.objects.filter(id__in=[each.id for each in page.items]))
    return page.with_items([_stored(each, definitions[each.name]) for each in page.items])


def get_calendar(who: Principal, name: str) -> StoredCalendar:
    """Also finds a calendar that was removed."""
    check_text("The calendar's name", name, LONGEST_NAME)
    named = visible_calendars(who).filter(name=name)
    if row := named.select_related("version").first():
        return _stored(row, definitions_of(named)[name])
    others = visible_calendars(who).filter(retired=False).values_list("name", flat=True)
    raise NotFound(f"There is no calendar '{name}'.{hint(name, others)}")


def _stored(row: Calendar, definition: language.Calendar) -> StoredCalendar:
    return StoredCalendar(row.id, row.name, row.version.number, row.retired, definition)


def list_days(who: Principal, name: str, first: date, last: date, request: PageRequest) -> Page[Day]:
    check_days(first, last)
    calendar = get_calendar(who, name).definition
    page = page_by_position(range(first.toordinal(), last.toordinal() + 1), request)
    return page.with_items([day_of(calendar, date.fromordinal(number)) for number in page.items])


def year_of(calendar: language.Calendar, year: int | None = None) -> list[Day]:
    """Returns every day of a year, by default that of the current business day."""
    year = calendar.business_day(time.now()).year if year is None else year
    if not FIRST_DAY.year <= year <= LAST_DAY.year:
        raise Invalid(f"A calendar knows the years from {FIRST_DAY.year} to {LAST_DAY.year}.")
    return [day_of(calendar, day) for day in days_of_year(year)]


def day_of(calendar: language.Calendar, day: date) -> Day:
    return Day(day, calendar.is_open(day), calendar.reasons_to_close(day))


def workflows_by_calendar(who: Principal) -> dict[str, list[str]]:
    """Returns the names of the workflows that depend on each calendar, sorted."""
    candidates = visible_workflows(who).filter(retired=False, version__data__has_any_keys=["calendar", "schedule"])
    found = defaultdict(list)
    for workflow, timing in timings(candidates.order_by("name")).items():
        for calendar in {name for _, name in timing.calendar_references()}:
            found[calendar].append(workflow)
    return found
