"""Calendars and their days."""

from datetime import date

from django.http import HttpRequest
from ninja import Query, Router
from pydantic import Field

from console.accounts.access import principal_of
from console.schemas import CalendarRecord, DayRecord, Page
from orchestration.queries import calendars, paging
from orchestration.refusals import Invalid

from .inputs import Paging

router = Router(tags=["Calendars"])


class DayQuery(Paging):
    name: str
    first: date | None = Field(None, alias="from")
    until: date | None = None
    year: int | None = Field(None, description="In place of `from` and `until`. The default is the current one.")


@router.get("/calendars", response=Page[CalendarRecord])
def list_calendars(request: HttpRequest, query: Query[Paging]) -> paging.Page[calendars.StoredCalendar]:
    return calendars.list_calendars(principal_of(request), query.page_request())


@router.get("/calendars/days", response=Page[DayRecord])
def list_days(request: HttpRequest, query: Query[DayQuery]) -> paging.Page[calendars.Day]:
    """Whether each day is open, and why it is closed."""
    who = principal_of(request)
    if query.first and query.until and query.year is None:
        return calendars.list_days(who, query.name, query.first, query.until, query.page_request())
    if query.first or query.until:
        raise Invalid("Give both from and until, or a year.")
    days = calendars.year_of(calendars.get_calendar(who, query.name).definition, query.year)
    return paging.page_by_position(days, query.page_request())
