from django.http import HttpRequest, StreamingHttpResponse
from ninja import Query, Router

from console.accounts.access import principal_of
from console.schemas import Page, RunPage, RunRecord
from orchestration.engine.states import RunState
from orchestration.models import Run
from orchestration.queries import paging, runs
from orchestration.queries.logs import RunLog
from orchestration.queries.orders import get_order

from .formats import TEXT, TEXT_REPLY
from .inputs import NAME_OR_GLOB, Id, Moment, Paging, any_of

router = Router(tags=["Runs"])


class RunQuery(Paging):
    order: list[Id] = any_of()
    workflow: list[str] = any_of(NAME_OR_GLOB)
    job: list[str] = any_of(NAME_OR_GLOB)
    state: list[RunState] = any_of()
    workstation: list[str] = any_of(NAME_OR_GLOB)
    since: Moment | None = None
    until: Moment | None = None

    def as_filter(self) -> runs.RunFilter:
        return runs.RunFilter(self.order, self.workflow, self.job, self.state, self.workstation, self.since, self.until)


@router.get("/runs", response=RunPage)
def list_runs(request: HttpRequest, query: Query[RunQuery]) -> paging.Page[Run]:
    """Newest first, recovery jobs too. A `partial` page is short or empty although more may match: follow `next`."""
    return runs.list_runs(principal_of(request), query.as_filter(), query.page_request())


@router.get("/orders/{int:order_id}/runs", response=Page[RunRecord])
def list_runs_of_order(request: HttpRequest, order_id: int, query: Query[Paging]) -> paging.Page[Run]:
    """Oldest first."""
    who = principal_of(request)
    return runs.list_runs_of_order(who, get_order(who, order_id).id, query.page_request())


@router.get("/runs/{int:run_id}", response=RunRecord)
def get_run(request: HttpRequest, run_id: int) -> Run:
    return runs.get_run(principal_of(request), run_id)


@router.get("/runs/{int:run_id}/log", openapi_extra=TEXT_REPLY)
def get_log(request: HttpRequest, run_id: int) -> StreamingHttpResponse:
    """Both streams, as far as the job has written them."""
    who = principal_of(request)
    return StreamingHttpResponse(RunLog(who, runs.get_run(who, run_id).id).text(), content_type=TEXT)
