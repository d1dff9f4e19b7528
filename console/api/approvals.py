"""The questions that wait for an answer. The calls that approve and reject are made from the registry."""

from datetime import datetime

from django.http import HttpRequest
from ninja import Query, Router, Schema
from pydantic import Field

from console.accounts.access import principal_of
from console.schemas import OptionalText, Page, read_from
from orchestration.queries import paging
from orchestration.queries.approvals import OpenApproval, list_approvals

from .inputs import Id, Paging, any_of

router = Router(tags=["Orders"])


class ApprovalQuery(Paging):
    order: list[Id] = any_of()
    mine: bool = Field(False, description="Only those that you may approve.")


class ApprovalRecord(Schema):
    order: int = read_from("order.id")
    workflow: str = read_from("order.workflow.name")
    step: str = read_from("question.step")
    question: str = read_from("text")
    by: list[str] = read_from("question.by")
    submitters: list[str]
    again_because: OptionalText = Field(description="The change after which it is asked again.")
    times_out_at: datetime | None
    objection: OptionalText = Field(description="Why you may not approve it; null if you may.")
    variables: dict[str, str]
    fingerprint: str = Field(description="Send it with your answer, which is then refused if anything has changed.")


@router.get("/approvals", response=Page[ApprovalRecord])
def list_open_approvals(request: HttpRequest, query: Query[ApprovalQuery]) -> paging.Page[OpenApproval]:
    """The questions that wait for an answer, oldest order first. `limit` counts orders."""
    return list_approvals(principal_of(request), query.page_request(), query.order, query.mine)
