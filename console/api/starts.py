"""The starts that schedules yield."""

from datetime import date

from django.http import HttpRequest
from ninja import Query, Router
from pydantic import Field

from console.accounts.access import principal_of
from console.schemas import Page, StartRecord
from orchestration.queries import paging, starts

from .inputs import NAME_OR_GLOB, Paging, any_of

router = Router(tags=["Calendars"])


class StartQuery(Paging):
    workflow: list[str] = any_of(NAME_OR_GLOB)
    first: date | None = Field(None, alias="from", description="The first order date. By default, starts to come.")
    until: date | None = Field(None, description="The last order date.")


@router.get("/starts", response=Page[StartRecord])
def list_starts(request: HttpRequest, query: Query[StartQuery]) -> paging.Page[starts.ListedStart]:
    """The starts that schedules yield for these business days, past or future, soonest first."""
    wanted = starts.StartFilter(query.workflow, query.first, query.until)
    return starts.list_starts(principal_of(request), wanted, query.page_request())
