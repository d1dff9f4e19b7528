from django.http import HttpRequest
from ninja import Query, Router

from console.accounts.access import principal_of
from console.schemas import Page, WorkstationRecord
from orchestration.queries import paging, workstations
from orchestration.queries.workstations import WorkstationLoad

from .inputs import Paging

router = Router(tags=["Workstations"])


@router.get("/workstations", response=Page[WorkstationRecord])
def list_workstations(request: HttpRequest, query: Query[Paging]) -> paging.Page[WorkstationLoad]:
    return paging.page_by_position(workstations.list_workstations(principal_of(request)), query.page_request())
