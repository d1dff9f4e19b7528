from django.http import HttpRequest
from ninja import Query, Router

from console.accounts.access import principal_of
from console.records.paging import Page, page_by_position
from console.records.workstations import WorkstationRecord, listing
from orchestration.operations import workstations

from .access import OPERATOR
from .formats import Done
from .inputs import Body, Paging

router = Router(tags=["Workstations"])


class NamedWorkstation(Body):
    workstation: str


@router.get("/workstations", response=Page[WorkstationRecord])
def list_workstations(request: HttpRequest, query: Query[Paging]) -> Page[WorkstationRecord]:
    return page_by_position(listing()[query.cursor :], query.limit, query.cursor)


@router.post("/workstations/drain", auth=OPERATOR, response=Done)
def drain_workstation(request: HttpRequest, body: NamedWorkstation) -> Done:
    """It takes no new runs. Its running jobs go on."""
    workstations.drain(body.workstation, principal_of(request))
    return Done()


@router.post("/workstations/undrain", auth=OPERATOR, response=Done)
def undrain_workstation(request: HttpRequest, body: NamedWorkstation) -> Done:
    workstations.undrain(body.workstation, principal_of(request))
    return Done()
