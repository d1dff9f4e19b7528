from django.http import HttpRequest, StreamingHttpResponse
from ninja import Query, Router

from console.records import runs
from console.records.paging import Page
from console.records.runs import RunFilter, RunPage, RunRecord
from orchestration.engine.states import RunState
from orchestration.queries import logs
from orchestration.queries.orders import order_numbered, run_numbered

from .formats import TEXT, TEXT_REPLY
from .inputs import Id, Moment, Paging

router = Router(tags=["Runs"])


class RunQuery(Paging):
    order: Id | None = None
    workflow: str = ""
    job: str = ""
    state: RunState | None = None
    workstation: str = ""
    since: Moment | None = None
    until: Moment | None = None


@router.get("/runs", response=RunPage)
def list_runs(request: HttpRequest, query: Query[RunQuery]) -> RunPage:
    """Newest first, recovery jobs too. A `partial` page is short or empty although more may match: follow `next`."""
    return runs.listing(RunFilter(**query.model_dump(exclude={"limit", "cursor"})), query.limit, query.cursor)


@router.get("/orders/{int:order_id}/runs", response=Page[RunRecord])
def list_runs_of_order(request: HttpRequest, order_id: int, query: Query[Paging]) -> Page[RunRecord]:
    """Oldest first."""
    return runs.listing(RunFilter(order_numbered(order_id).id), query.limit, query.cursor, newest_first=False)


@router.get("/runs/{int:run_id}", response=RunRecord)
def get_run(request: HttpRequest, run_id: int) -> RunRecord:
    return runs.one(run_id)


@router.get("/runs/{int:run_id}/log", openapi_extra=TEXT_REPLY)
def get_log(request: HttpRequest, run_id: int) -> StreamingHttpResponse:
    """Both streams, as far as the job has written them."""
    return StreamingHttpResponse(logs.text(run_numbered(run_id).id), content_type=TEXT)
