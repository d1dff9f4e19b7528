"""The error list, and the rules that restart from it."""

from django.http import HttpRequest
from ninja import Query, Router

from console import id_lists
from console.accounts.access import principal_of
from console.records import errors, workflows
from console.records.errors import ErrorFilter, ErrorGroup, ErrorRecord
from console.records.paging import Page
from console.records.workflows import RuleRecord
from orchestration.engine.states import Phase
from orchestration.operations.errors import Restarted, restart_lines

from .access import OPERATOR
from .formats import text_body
from .inputs import Paging

router = Router(tags=["Errors"])


class ErrorQuery(Paging):
    workflow: str = ""
    job: str = ""
    phase: Phase | None = None
    signature: str = ""

    def which(self) -> ErrorFilter:
        return ErrorFilter(self.workflow, self.job, self.phase, self.signature)


@router.get("/errors", response=Page[ErrorRecord])
def list_errors(request: HttpRequest, query: Query[ErrorQuery]) -> Page[ErrorRecord]:
    """The failures that wait for a person, oldest first."""
    return errors.listing(query.which(), query.limit, query.cursor)


@router.get("/errors/groups", response=Page[ErrorGroup])
def list_error_groups(request: HttpRequest, query: Query[ErrorQuery]) -> Page[ErrorGroup]:
    """By cause, the largest first."""
    return errors.groups(query.which(), query.limit, query.cursor)


@router.post("/errors/restart", auth=OPERATOR, response=Restarted, openapi_extra=text_body("text/plain"))
def restart_errors(request: HttpRequest, reason: str = "") -> Restarted:
    """Takes an order id a line. Those that are not on the error list are ignored."""
    return restart_lines(id_lists.decode(request.body), principal_of(request), reason)


@router.get("/rules", response=Page[RuleRecord])
def list_rules(request: HttpRequest, query: Query[Paging]) -> Page[RuleRecord]:
    return workflows.rules(query.limit, query.cursor)
