"""The error list, and the rules that restart from it."""

from django.http import HttpRequest
from ninja import Query, Router, Schema

from console import id_lists
from console.accounts.access import principal_of
from console.schemas import ErrorGroup, ErrorRecord, Page, RuleRecord
from orchestration.engine.states import Phase
from orchestration.models import ErrorEntry, Rule
from orchestration.operations.errors import Restarted, restart_lines
from orchestration.queries import errors, paging, rules
from orchestration.queries.errors import Cause, ErrorFilter

from .access import OPERATOR
from .formats import text_body
from .inputs import NAME_OR_GLOB, Paging, any_of

router = Router(tags=["Errors"])


class ErrorQuery(Paging):
    workflow: list[str] = any_of(NAME_OR_GLOB)
    job: list[str] = any_of(NAME_OR_GLOB)
    phase: list[Phase] = any_of()
    signature: list[str] = any_of()

    def as_filter(self) -> ErrorFilter:
        return ErrorFilter(self.workflow, self.job, self.phase, self.signature)


class RestartReceipt(Schema):
    restarted: list[int]
    ignored: list[str]


@router.get("/errors", response=Page[ErrorRecord])
def list_errors(request: HttpRequest, query: Query[ErrorQuery]) -> paging.Page[ErrorEntry]:
    """The failures that wait for a person, oldest first."""
    return errors.list_entries(principal_of(request), query.as_filter(), query.page_request())


@router.get("/errors/ids", response=Page[int])
def list_failed_order_ids(request: HttpRequest, query: Query[ErrorQuery]) -> paging.Page[int]:
    """Only the order of each of those failures, which is much quicker."""
    return errors.list_failed_order_ids(principal_of(request), query.as_filter(), query.page_request())


@router.get("/errors/groups", response=Page[ErrorGroup])
def list_error_groups(request: HttpRequest, query: Query[ErrorQuery]) -> paging.Page[Cause]:
    """By cause, the largest first."""
    return errors.list_causes(principal_of(request), query.as_filter(), query.page_request())


@router.post("/errors/restart", auth=OPERATOR, response=RestartReceipt, openapi_extra=text_body("text/plain"))
def restart_errors(request: HttpRequest, reason: str = "") -> Restarted:
    """Takes an order id a line. Those that are not on the error list are ignored."""
    return restart_lines(id_lists.decode(request.body), principal_of(request), reason)


@router.get("/rules", response=Page[RuleRecord])
def list_rules(request: HttpRequest, query: Query[Paging]) -> paging.Page[Rule]:
    return rules.list_rules(principal_of(request), query.page_request())
