from django.http import HttpRequest
from ninja import Query, Router
from pydantic import Field

from console.accounts.access import principal_of
from console.records.paging import Page
from console.records.workflows import WorkflowRecord, listing
from orchestration.operations import workflows

from .access import OPERATOR
from .formats import Done
from .inputs import Paging, Reasoned

router = Router(tags=["Workflows"])


class WorkflowQuery(Paging):
    workflow: str = Field("", description="A name, or a glob such as edi/*.")


class NamedWorkflow(Reasoned):
    workflow: str


@router.get("/workflows", response=Page[WorkflowRecord])
def list_workflows(request: HttpRequest, query: Query[WorkflowQuery]) -> Page[WorkflowRecord]:
    """With the next time of each schedule, in its zone."""
    return listing(query.workflow, query.limit, query.cursor)


@router.post("/workflows/enable", auth=OPERATOR, response=Done)
def enable_workflow(request: HttpRequest, body: NamedWorkflow) -> Done:
    workflows.enable(body.workflow, principal_of(request), body.reason)
    return Done()


@router.post("/workflows/disable", auth=OPERATOR, response=Done)
def disable_workflow(request: HttpRequest, body: NamedWorkflow) -> Done:
    """It takes no new orders, and holds those that have not started."""
    workflows.disable(body.workflow, principal_of(request), body.reason)
    return Done()
