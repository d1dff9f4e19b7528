"""The list of calendars, and a calendar's year at a glance."""

from dataclasses import dataclass
from datetime import date
from itertools import groupby

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from console.accounts.access import principal_of
from orchestration.db import time
from orchestration.language import Calendar
from orchestration.language.dates import FIRST_DAY, LAST_DAY, WEEKDAYS
from orchestration.queries.calendars import Day, day_of, get_calendar, list_calendars, workflows_by_calendar, year_of

from . import params
from .workflows.versions import versions_context


@dataclass(frozen=True)
class Cell:
    date: date
    look: str  # This is "open", "closed" by the day of the week, "holiday" for any other reason, or "opened".
    words: str


def listing(request: HttpRequest) -> HttpResponse:
    who, now = principal_of(request), time.now()
    page, users = list_calendars(who, params.page_request(request)), workflows_by_calendar(who)
    rows = []
    for each in page.items:
        today = day_of(each.definition, each.definition.business_day(now))
        rows.append((each, today, each.definition.next_open_day(today.date), len(users[each.name])))
    return render(request, "calendars/list.html", {"page": page, "rows": rows})


def detail(request: HttpRequest, name: str) -> HttpResponse:
    who = principal_of(request)
    stored = get_calendar(who, name)
    calendar = stored.definition
    context = {"stored": stored, "calendar": calendar}
    if "version" in request.GET:
        return render(request, "calendars/versions.html", context | versions_context(request, "calendar", name))
    days = year_of(calendar, params.number(request, "year") or None)
    cells, year = [_cell(calendar, day) for day in days], days[0].date.year
    year_context = {
        "year": year,
        "previous_year": year - 1 if year > FIRST_DAY.year else None,
        "next_year": year + 1 if year < LAST_DAY.year else None,
        "today": calendar.business_day(time.now()),
        "months": [_weeks(list(month)) for _, month in groupby(cells, lambda cell: cell.date.month)],
        "open_days": sum(day.open for day in days),
        "special_days": [list(run) for key, run in groupby(cells, _special_words) if key],
        "weekdays": [day.capitalize() for day in WEEKDAYS],
        "open_weekdays": [day.capitalize() for day in WEEKDAYS if day in calendar.weekdays],
        "workflows": workflows_by_calendar(who)[name],
    }
    return render(request, "calendars/detail.html", context | year_context)


def _cell(calendar: Calendar, day: Day) -> Cell:
    if not day.reasons:
        return Cell(day.date, "open", "Open")
    if day.open:
        return Cell(day.date, "opened", "Listed as open")
    is_day_off = WEEKDAYS[day.date.weekday()] not in calendar.weekdays
    others = day.reasons[:-1] if is_day_off else day.reasons
    return Cell(day.date, "holiday", "; ".join(others)) if others else Cell(day.date, "closed", day.reasons[0])


def _special_words(cell: Cell) -> str:
    return cell.words if cell.look in ("holiday", "opened") else ""


def _weeks(month: list[Cell]) -> tuple[date, list[list[Cell | None]]]:
    """Returns the month's first day, and its rows from Monday to Sunday."""
    padded: list[Cell | None] = [*[None] * month[0].date.weekday(), *month, *[None] * (6 - month[-1].date.weekday())]
    return month[0].date, [padded[start : start + 7] for start in range(0, len(padded), 7)]
