"""Calendars, and the starts that schedules yield."""

from datetime import date

from django.http import HttpRequest
from ninja import Query, Router
from pydantic import Field

from console.accounts.access import principal_of
from console.schemas import CalendarRecord, DayRecord, Page, StartRecord
from orchestration.queries import calendars, paging, starts
from orchestration.refusals import Invalid

from .inputs import NAME_OR_GLOB, Paging, any_of

router = Router(tags=["Calendars"])


class StartQuery(Paging):
    workflow: list[str] = any_of(NAME_OR_GLOB)
    first: date | None = Field(None, alias="from", description="The first order date. By default, starts to come.")
    until: date | None = Field(None, description="The last order date.")


class DayQuery(Paging):
    name: str
    first: date | None = Field(None, alias="from")
    until: date | None = None
    year: int | None = Field(None, description="In place of `from` and `until`. The default is the current one.")


@router.get("/starts", response=Page[StartRecord])
def list_starts(request: HttpRequest, query: Query[StartQuery]) -> paging.Page[starts.ListedStart]:
    """The starts that schedules yield for these business days, past or future, soonest first."""
    wanted = starts.StartFilter(query.workflow, query.first, query.until)
    return starts.list_starts(principal_of(request), wanted, query.page_request())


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
