from django.http import HttpRequest
from ninja import Query, Router
from pydantic import Field

from console.records.paging import Page
from console.records.workflows import WorkflowRecord, listing

from .inputs import Paging

router = Router(tags=["Workflows"])


class WorkflowQuery(Paging):
    workflow: str = Field("", description="A name, or a glob such as edi/*.")


@router.get("/workflows", response=Page[WorkflowRecord])
def list_workflows(request: HttpRequest, query: Query[WorkflowQuery]) -> Page[WorkflowRecord]:
    """With the next time of each schedule, in its zone."""
    return listing(query.workflow, query.limit, query.cursor)
