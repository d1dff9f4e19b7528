from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Annotated

from django.db.models import F, QuerySet
from django.db.models.functions import Coalesce
from django.db.models.lookups import In

from orchestration.db import sql
from orchestration.engine.states import RunState
from orchestration.models import Run
from orchestration.queries.orders import run_numbered

from .paging import Column, Page, page, read
from .workflows import ids_named

OUT_OF_STEP = 1000  # how many places a run's id may lie from where its time would put it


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
    rows = _within(Run.objects.all(), which.since, which.until)
    for place, (name, values) in enumerate(_rarest_first(which)):
        # SQLite cannot tell a rare value from a common one, so it is left only the first filter's index.
        source = Coalesce(name, name) if place and not sql.POSTGRES else F(name)
        rows = rows.filter(In(source, values))
    return page(RunRecord, rows, limit, cursor, newest_first)


def _rarest_first(which: RunFilter) -> list[tuple[str, Sequence[object]]]:
    state = str(which.state or "")
    filters: list[tuple[object, str, Sequence[object]]] = [
        (which.order, "order_id", [which.order]),
        (state and state != RunState.SUCC, "state", [state]),
        (which.workflow, "workflow_id", ids_named(which.workflow) if which.workflow else []),
        (which.job, "job", [which.job]),
        (which.workstation, "workstation", [which.workstation]),
        (state == RunState.SUCC, "state", [state]),
    ]
    return [(name, values) for given, name, values in filters if given]


def _within(rows: QuerySet[Run], since: datetime | None, until: datetime | None) -> QuerySet[Run]:
    """Ids rise with time, so a period is also a range of ids, which every index can use."""
    ids = Run.objects.values_list("id", flat=True)
    if since:
        first = list(ids.filter(created_at__gte=since).order_by("created_at")[:OUT_OF_STEP])
        rows = rows.filter(id__gte=min(first), created_at__gte=since) if first else rows.none()
    if until:
        last = list(ids.filter(created_at__lt=until).order_by("-created_at")[:OUT_OF_STEP])
        rows = rows.filter(id__lte=max(last), created_at__lt=until) if last else rows.none()
    return rows


def one(number: int) -> RunRecord:
    return read(RunRecord, Run.objects.filter(id=run_numbered(number).id))[0]
