from dataclasses import dataclass
from datetime import datetime
from typing import Annotated

from orchestration.engine.states import RunState
from orchestration.models import Run
from orchestration.queries.indexes import floor_of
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


@dataclass
class RunPage(Page[RunRecord]):
    partial: bool  # the search stopped before the page was full, and goes on at `next`


def listing(which: RunFilter, limit: int, cursor: int | None, newest_first: bool = True) -> RunPage:
    """Filters that no one index answers are checked on a stretch of runs, so that no call reads the whole history."""
    workflows = ids_named(which.workflow) if which.workflow else None
    where = which.job, str(which.state or ""), which.workstation, which.since, which.until
    lane, rest = RunSearch(which.order, workflows, *where, before=cursor if newest_first else None).plan()
    floor = floor_of(lane) if rest and newest_first else 0
    rows = (lane.filter(id__gte=floor) if floor else lane).filter(rest)
    found = page(RunRecord, rows if newest_first else rows.reverse(), limit, cursor, newest_first)
    partial = bool(floor and not found.next)
    return RunPage(found.items, str(floor) if partial else found.next, partial)


def one(number: int) -> RunRecord:
    return read(RunRecord, Run.objects.filter(id=run_numbered(number).id))[0]
