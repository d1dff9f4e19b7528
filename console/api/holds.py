from datetime import datetime, timedelta
from types import SimpleNamespace

from django.http import HttpRequest
from ninja import Query, Router
from pydantic import Field

from console.accounts.access import principal_of
from console.schemas import HoldRecord, Page
from orchestration.db import time
from orchestration.operations.holds import HoldRequest, check, hold
from orchestration.queries import holds, paging
from orchestration.queries.holds import HoldLoad
from orchestration.refusals import Invalid

from .access import OPERATOR
from .inputs import Body, Moment, Paging

router = Router(tags=["Holds"])


class NewHold(Body):
    workflow: str = Field("", description="A workflow's name, or a glob such as edi/*.")
    resource: str = Field("", description="A resource's name or a glob, in place of `workflow`.")
    starts_at: Moment | None = Field(None, alias="from", description="The default is now.")
    until: Moment | None = Field(None, description="Without it, the hold lasts until it is ended.")
    seconds: float | None = Field(None, ge=0, lt=10**10, description="How long it lasts, in place of `until`.")
    reason: str = Field("", description="The banner shows it.")

    def ends_at(self) -> datetime | None:
        if self.seconds is None:
            return self.until
        if self.until:
            raise Invalid("Give until or seconds, but not both.")
        return (self.starts_at or time.now()) + timedelta(seconds=self.seconds)


class MadeHold(HoldRecord):
    covers: list[str] = Field(description="The workflows or resources that it holds.")


class HoldQuery(Paging):
    ended: bool = Field(False, description="Also list the holds that have ended.")


@router.get("/holds", response=Page[HoldRecord], by_alias=True)
def list_holds(request: HttpRequest, query: Query[HoldQuery]) -> paging.Page[HoldLoad]:
    """The holds that are active or planned, oldest first."""
    return holds.list_holds(principal_of(request), query.page_request(), query.ended)


@router.post("/holds", auth=OPERATOR, response=MadeHold, by_alias=True)
def make_hold(request: HttpRequest, body: NewHold) -> SimpleNamespace:
    """Keep the jobs of some workflows, or those that need some resources, from starting. Running jobs end."""
    who = principal_of(request)
    wanted = HoldRequest(body.workflow, body.resource, body.starts_at, body.ends_at(), body.reason)
    covers = check(wanted, who)
    load = holds.hold_load(who, hold(wanted, who).id)
    return SimpleNamespace(hold=load.hold, waiting=load.waiting, covers=covers)
