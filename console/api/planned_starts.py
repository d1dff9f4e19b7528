"""Deciding about one planned start."""

from datetime import date, datetime
from typing import Literal

from django.http import HttpRequest
from ninja import Router, Schema
from pydantic import Field

from console.accounts.access import principal_of
from console.schemas import read_from
from orchestration.operations import planned_starts
from orchestration.queries.planned_starts import PlannedStart

from .access import OPERATOR
from .inputs import Moment, Reasoned

router = Router(tags=["Plan"])


class ChosenStart(Reasoned):
    workflow: str
    planned_start: Moment | None = Field(
        None, description="As `GET /plan` gives it. Without it, the next start is meant."
    )


class DecidedStart(Schema):
    workflow: str
    planned_start: datetime = read_from("at")
    order_date: date
    state: Literal["planned", "skipped", "held", "started"]
    orders: list[int] = Field(description="There is one for each schedule that has this time.")

    @staticmethod
    def resolve_workflow(planned: PlannedStart) -> str:
        return planned.workflow.name


@router.post("/plan/skip", auth=OPERATOR, response=DecidedStart)
def skip_start(request: HttpRequest, body: ChosenStart) -> PlannedStart:
    """The start gets no order. To those who wait for it, it is not planned."""
    return planned_starts.skip(body.workflow, body.planned_start, principal_of(request), body.reason)


@router.post("/plan/unskip", auth=OPERATOR, response=DecidedStart)
def unskip_start(request: HttpRequest, body: ChosenStart) -> PlannedStart:
    """Undo a skip, before the start's time has come."""
    return planned_starts.unskip(body.workflow, body.planned_start, principal_of(request), body.reason)


@router.post("/plan/hold", auth=OPERATOR, response=DecidedStart)
def hold_start(request: HttpRequest, body: ChosenStart) -> PlannedStart:
    """Make the start's order now, suspended. It starts when it has been resumed and its time has come."""
    return planned_starts.hold(body.workflow, body.planned_start, principal_of(request), body.reason)


@router.post("/plan/start", auth=OPERATOR, response=DecidedStart)
def start_now(request: HttpRequest, body: ChosenStart) -> PlannedStart:
    """Start its order now. No second order is made at the planned time."""
    return planned_starts.start(body.workflow, body.planned_start, principal_of(request), body.reason)
