from django.http import HttpRequest, StreamingHttpResponse
from ninja import Query, Router, Schema
from pydantic import BaseModel, Field

from console.accounts.access import principal_of
from console.schemas import Page, RunRecord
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


class LogQuery(BaseModel):
    tail: int | None = Field(None, ge=1, le=100_000, description="Begin so many lines before the end.")
    cursor: int | None = Field(None, ge=0, lt=2**31, description="The `next` of the piece before.")


class LogPiece(Schema):
    text: str = Field(description="It is empty if the job has written nothing more.")
    next: int
    run_ended: bool = Field(description="If so, an empty text is the end of the log.")


@router.get("/runs", response=Page[RunRecord])
def list_runs(request: HttpRequest, query: Query[RunQuery]) -> paging.Page[Run]:
    """Newest first, recovery jobs too."""
    return runs.list_runs(principal_of(request), query.as_filter(), query.page_request())


@router.get("/runs/ids", response=Page[int])
def list_run_ids(request: HttpRequest, query: Query[RunQuery]) -> paging.Page[int]:
    """Only the ids of the same list, which is much quicker."""
    return runs.list_run_ids(principal_of(request), query.as_filter(), query.page_request())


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


@router.get("/runs/{int:run_id}/log/piece", response=LogPiece)
def get_log_piece(request: HttpRequest, run_id: int, query: Query[LogQuery]) -> LogPiece:
    """For following a log while its job runs. Ask again with `next` as the cursor."""
    who = principal_of(request)
    run = runs.get_run(who, run_id)  # It is read before the log, or the last lines could be missed.
    text, cursor = RunLog(who, run.id).piece(query.cursor, query.tail)
    return LogPiece(text=text, next=cursor, run_ended=run.ended_at is not None)
