"""The audit record."""

from datetime import datetime
from typing import Any, Literal

from django.http import HttpRequest, StreamingHttpResponse
from ninja import Query, Router, Schema
from pydantic import Field

from console import audit_csv
from console.accounts.access import principal_of
from console.schemas import OptionalText, Page, read_from
from orchestration.models import AuditRecord
from orchestration.queries import audit, paging

from .inputs import NAME_OR_GLOB, Id, Moment, Paging, any_of

router = Router(tags=["Audit"])
CSV_REPLY = {"responses": {200: {"content": {"text/csv": {"schema": {"type": "string"}}}}}}


class AuditQuery(Paging):
    actor: list[str] = any_of(NAME_OR_GLOB)
    action: list[str] = any_of("Such as resume, approve or apply.")
    workflow: list[str] = any_of(NAME_OR_GLOB)
    order: list[Id] = any_of()
    since: Moment | None = None
    until: Moment | None = None
    format: Literal["json", "csv"] = Field("json", description="A CSV file has all rows that match, and no pages.")

    def as_filter(self) -> audit.AuditFilter:
        return audit.AuditFilter(self.actor, self.action, self.workflow, self.order, self.since, self.until)


class AuditRow(Schema):
    id: int
    at: datetime
    actor: str
    way: OptionalText = Field(description="console, api, command, job, rule or system.")
    token: OptionalText = Field(description="The id and the name of the token that was used.")
    action: str
    kind: str = Field(description="What it was done to, such as order, workflow or user.")
    name: str = Field(description="That thing's id, or the name that it had then.")
    workflow: str | None
    order: int | None = read_from("order_id")
    reason: str
    changes: dict[str, dict[str, Any]] = Field(description="The `old` and the `new` value of each thing that changed.")
    note: OptionalText = Field(description="The sentence of a row that was taken over from an earlier release.")

    @staticmethod
    def resolve_workflow(row: AuditRecord) -> str | None:
        return row.workflow.name if row.workflow else None


@router.get("/audit", response=Page[AuditRow], openapi_extra=CSV_REPLY)
def list_audit(request: HttpRequest, query: Query[AuditQuery]) -> paging.Page[AuditRecord] | StreamingHttpResponse:
    """Who did what, newest first. Only admins see the rows that belong to no workflow."""
    who = principal_of(request)
    if query.format == "csv":
        return audit_csv.response_for(who, query.as_filter())
    return audit.list_records(who, query.as_filter(), query.page_request())
