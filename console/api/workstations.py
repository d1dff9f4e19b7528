from django.http import HttpRequest
from ninja import Query, Router

from console.records.paging import Page, page_by_position
from console.records.workstations import WorkstationRecord, listing

from .inputs import Paging

router = Router(tags=["Workstations"])


@router.get("/workstations", response=Page[WorkstationRecord])
def list_workstations(request: HttpRequest, query: Query[Paging]) -> Page[WorkstationRecord]:
    return page_by_position(listing()[query.cursor :], query.limit, query.cursor)
