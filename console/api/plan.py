"""A date's plan. `planned_starts` has what can be done about its rows."""

import datetime as dt
from typing import Literal

from django.http import HttpRequest
from ninja import Query, Router
from pydantic import BaseModel, ConfigDict, Field

from console.accounts.access import principal_of
from console.schemas import Page
from orchestration.engine.states import OrderState, Outcome
from orchestration.forecast import Reason, Risk
from orchestration.queries import paging, plan

from .inputs import NAME_OR_GLOB, Paging, any_of

router = Router(tags=["Plan"])


class PlanQuery(Paging):
    date: dt.date | None = Field(None, description="The business day. By default, the current one.")
    workflow: list[str] = any_of(NAME_OR_GLOB)


class Record(BaseModel):
    """A plan has thousands of rows, and pydantic reads them several times as fast as Ninja's `Schema` does."""

    model_config = ConfigDict(from_attributes=True)


class DeadlineRecord(Record):
    workflow: str
    order: int | None
    at: dt.datetime


class BlameRecord(Record):
    reason: Reason
    workflow: str
    order: int | None
    words: str


class AwaitedRecord(Record):
    workflow: str
    order: int | None
    state: str


class PlanRecord(Record):
    workflow: str
    order: int | None
    order_date: dt.date
    state: OrderState | Literal["planned", "skipped"]
    outcome: Outcome | None
    missed: bool = Field(description="Its time has passed, and it got no order.")
    planned_start: dt.datetime | None
    expected_start: dt.datetime | None = Field(description="When its first job starts, or has started.")
    expected_end: dt.datetime | None = Field(description="For a failed order, if it were resumed now.")
    at_best: bool = Field(description="The times assume that what is to blame is put right at once.")
    deadline: dt.datetime | None
    latest_start: dt.datetime | None
    risk: Risk | None
    leads_to: DeadlineRecord | None = Field(description="The deadline that leaves it the least time.")
    resume_by: dt.datetime | None
    waits_for: list[AwaitedRecord]
    blame: BlameRecord | None = Field(description="What delays it most.")
    as_of: dt.datetime = Field(description="The forecast is of this moment.")


@router.get("/plan", response=Page[PlanRecord])
def list_plan(request: HttpRequest, query: Query[PlanQuery]) -> paging.Page[plan.PlanRow]:
    """A row for each order of a business day, and for each start that has none, workflow by workflow."""
    return plan.list_rows(principal_of(request), plan.PlanFilter(query.date, query.workflow), query.page_request())
