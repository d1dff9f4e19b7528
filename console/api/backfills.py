"""Beginning, watching and cancelling backfills."""

from datetime import date, datetime
from typing import Literal

from django.http import HttpRequest
from ninja import Query, Router, Schema
from pydantic import ConfigDict, Field

from console.accounts.access import principal_of
from console.schemas import OptionalText, Page, read_from
from orchestration.models import BackfillItem
from orchestration.operations import backfills
from orchestration.operations.backfills import MOST_IN_PARALLEL, BackfillPlan, BackfillRequest
from orchestration.queries import paging
from orchestration.queries.backfills import (
    BackfillProgress,
    backfill_progress,
    get_backfill,
    list_backfills,
    list_items,
)

from .access import OPERATOR
from .inputs import NO_REASON, Paging, Reasoned

router = Router(tags=["Backfills"])
Redo = Literal["none", "failed", "all"]


class NewBackfill(Reasoned):
    workflow: str
    first: date = Field(alias="from", description="The first order date.")
    last: date = Field(alias="until", description="The last order date. A future one is refused.")
    redo: Redo = Field("none", description="Which of the dates that have had an order get another.")
    parallel: int = Field(1, ge=1, le=MOST_IN_PARALLEL, description="How many dates may be under way at once.")
    downstream: bool = Field(False, description="Also backfill the workflows that wait for it on the same date.")
    dry_run: bool = Field(False, description="Say what it would do, and change nothing.")


class LeftOutRecord(Schema):
    workflow: str
    order_date: date | None = Field(description="It is null if the whole workflow is left out.")
    why: str


class BackfillPlanRecord(Schema):
    id: int | None = Field(description="It is null for a dry run, and if no date needs an order.")
    dates: list[date]
    workflows: list[str] = Field(description="In the sequence in which they run on a date.")
    triggered: list[str] = Field(description="Workflow triggers start these after each success.")
    left_out: list[LeftOutRecord]


class BackfillRecord(Schema):
    model_config = ConfigDict(serialize_by_alias=True)

    id: int
    workflow: str
    state: Literal["running", "finished", "cancelling", "cancelled"]
    first: date = Field(validation_alias="first_date", serialization_alias="from")
    until: date = read_from("last_date")
    redo: Redo
    parallel: int
    downstream: bool
    reason: str
    created_by: str
    created_at: datetime
    cancelled_by: str | None
    ended_at: datetime | None
    total: int = Field(description="How many orders it has taken on.")
    done: int = Field(description="How many of those have ended or were left out.")
    unsuccessful: int = read_from("counts.unsuccessful")
    stuck_orders: list[int] = Field(description="These are failed or suspended, and hold up its later dates.")

    @staticmethod
    def resolve_workflow(progress: BackfillProgress) -> str:
        return progress.backfill.workflow.name


class BackfillItemRecord(Schema):
    order_date: date
    workflow: str
    state: Literal["owed", "under_way", "succeeded", "unsuccessful", "left_out"]
    order: int | None = read_from("order_id")
    why_left_out: OptionalText

    @staticmethod
    def resolve_workflow(item: BackfillItem) -> str:
        return item.workflow.name


class BackfillQuery(Paging):
    open: bool = Field(False, description="Only those that have not ended.")


@router.post("/backfills", auth=OPERATOR, response=BackfillPlanRecord)
def begin_backfill(request: HttpRequest, body: NewBackfill) -> BackfillPlan:
    """Make an order for each past date that the schedules or the calendar yield, oldest first and at low priority."""
    wanted = BackfillRequest(**body.model_dump(exclude={"dry_run"}))
    return (backfills.preview if body.dry_run else backfills.backfill)(wanted, principal_of(request))


@router.get("/backfills", response=Page[BackfillRecord], by_alias=True)
def list_all_backfills(request: HttpRequest, query: Query[BackfillQuery]) -> paging.Page[BackfillProgress]:
    """Newest first."""
    return list_backfills(principal_of(request), query.page_request(), query.open)


@router.get("/backfills/{int:backfill_id}", response=BackfillRecord, by_alias=True)
def show_backfill(request: HttpRequest, backfill_id: int) -> BackfillProgress:
    return backfill_progress(principal_of(request), backfill_id)


@router.get("/backfills/{int:backfill_id}/orders", response=Page[BackfillItemRecord])
def list_backfill_orders(request: HttpRequest, backfill_id: int, query: Query[Paging]) -> paging.Page[BackfillItem]:
    """The orders that it has made or still owes, by date."""
    who = principal_of(request)
    return list_items(who, get_backfill(who, backfill_id), query.page_request())


@router.post("/backfills/{int:backfill_id}/cancel", auth=OPERATOR, response=BackfillRecord, by_alias=True)
def cancel_backfill(request: HttpRequest, backfill_id: int, body: Reasoned = NO_REASON) -> BackfillProgress:
    """Make no further order, and cancel those that are open."""
    who = principal_of(request)
    backfills.cancel(backfill_id, who, body.reason)
    return backfill_progress(who, backfill_id)
