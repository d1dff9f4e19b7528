from dataclasses import dataclass
from datetime import datetime
from typing import Annotated

from orchestration.engine.states import RunState
from orchestration.models import Run
from orchestration.queries.orders import run_numbered
from orchestration.queries.runs import RunSearch

from .paging import Column, Page, page, read
from .workflows import ids_named


def _if_any(text: str) -> str | None:
    return text or None


@dataclass
class RunRecord:
    id: int
    order: Annotated[int, Column("order_id")]
    workflow: Annotated[str, Column("workflow__name")]
    job: str
    step: str
    state: Annotated[RunState, Column("state", RunState)]
    recovery: bool
    warning: bool
    workstation: Annotated[str | None, Column("workstation", _if_any)]
    return_code: int | None
    text: str
    progress: int | None
    progress_text: str
    checkpoint: str | None
    confirmed_by: Annotated[str | None, Column("confirmed_by", _if_any)]
    confirmed_from: Annotated[str | None, Column("confirmed_from", _if_any)]
    created_at: datetime
    started_at: datetime | None
    ended_at: datetime | None


@dataclass(frozen=True)
class RunFilter:
    order: int | None = None
    workflow: str = ""
    job: str = ""
    state: RunState | None = None
    workstation: str = ""
    since: datetime | None = None
    until: datetime | None = None


def listing(which: RunFilter, limit: int, cursor: int | None, newest_first: bool = True) -> Page[RunRecord]:
    workflows = ids_named(which.workflow) if which.workflow else None
    where = which.job, str(which.state or ""), which.workstation, which.since, which.until
    lane, rest = RunSearch(which.order, workflows, *where, before=cursor if newest_first else None).plan()
    return page(RunRecord, (lane if newest_first else lane.reverse()).filter(rest), limit, cursor, newest_first)


def one(number: int) -> RunRecord:
    return read(RunRecord, Run.objects.filter(id=run_numbered(number).id))[0]
