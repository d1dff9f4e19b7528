from django.http import HttpRequest
from ninja import Query, Router
from pydantic import Field

from console.accounts.access import principal_of
from console.schemas import Page, WorkflowRecord
from orchestration.queries import paging, workflows
from orchestration.queries.workflows import ListedWorkflow, WorkflowFilter

from .inputs import NAME_OR_GLOB, Paging, any_of

router = Router(tags=["Workflows"])


class WorkflowQuery(Paging):
    workflow: list[str] = any_of(NAME_OR_GLOB)
    removed: bool = Field(False, description="Lists the removed workflows in place of the others.")


@router.get("/workflows", response=Page[WorkflowRecord])
def list_workflows(request: HttpRequest, query: Query[WorkflowQuery]) -> paging.Page[ListedWorkflow]:
    """With the next time of each schedule in its zone."""
    wanted = WorkflowFilter(query.workflow, removed=query.removed)
    return workflows.list_workflows(principal_of(request), wanted, query.page_request())
