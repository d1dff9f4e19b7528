from django.http import HttpRequest
from ninja import Query, Router
from pydantic import Field

from console.accounts.access import principal_of
from console.schemas import HoldRecord, Page
from orchestration.operations.holds import HoldRequest, hold
from orchestration.principal import Role
from orchestration.queries import holds, paging
from orchestration.queries.holds import HoldLoad

from .access import Token
from .inputs import Body, Moment, Paging

router = Router(tags=["Holds"])


class NewHold(Body):
    workflow: str = Field("", description="A workflow's name, or a glob such as edi/*.")
    resource: str = Field("", description="A resource's name or a glob, in place of `workflow`.")
    starts_at: Moment | None = Field(None, alias="from", description="The default is now.")
    until: Moment | None = Field(None, description="Without it, the hold lasts until it is ended.")
    reason: str = Field("", description="The banner shows it.")


class HoldQuery(Paging):
    ended: bool = Field(False, description="Also list the holds that have ended.")


@router.get("/holds", response=Page[HoldRecord], by_alias=True)
def list_holds(request: HttpRequest, query: Query[HoldQuery]) -> paging.Page[HoldLoad]:
    """The holds that are active or planned, oldest first."""
    return holds.list_holds(principal_of(request), query.page_request(), query.ended)


@router.post("/holds", auth=Token(Role.OPERATOR), response=HoldRecord, by_alias=True)
def make_hold(request: HttpRequest, body: NewHold) -> HoldLoad:
    """Keep the jobs of some workflows, or those that need some resources, from starting. Running jobs end."""
    who = principal_of(request)
    made = hold(HoldRequest(body.workflow, body.resource, body.starts_at, body.until, body.reason), who)
    return holds.hold_load(who, made.id)
