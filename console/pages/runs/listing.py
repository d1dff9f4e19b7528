"""Run instances: every run, recovery jobs too."""

from dataclasses import dataclass
from typing import Any

from django.db.models import F, Q, QuerySet
from django.db.models.lookups import Exact
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from orchestration.engine.states import RunState
from orchestration.models import Run, Workflow

from .. import paging, params
from ..catalogue import Catalogue
from ..context import frame_of
from ..looks import LOOKS, run_look
from .grid import grid_of
from .usual import usual_durations

SLOW = 2  # times the usual, and at least a second more


@dataclass
class Row:
    run: Run
    look: str
    usual: float | None

    @property
    def slowness(self) -> str:
        seconds = self.run.duration.total_seconds() if self.run.duration else 0
        return (
            f"{seconds / self.usual:,.1f}×" if self.usual and seconds > max(self.usual * SLOW, self.usual + 1) else ""
        )


def listing(request: HttpRequest) -> HttpResponse:
    name = params.text(request, "workflow")
    workflow = Workflow.objects.filter(name=name).first() if name else None
    given = {
        "order_id": params.number(request, "order"),
        "workflow_id": workflow.id if workflow else -bool(name),
        "job": params.text(request, "job"),
        "state": params.choice(request, "state", list(RunState)),
        "workstation": params.text(request, "workstation"),
    }
    filters = {column: value for column, value in given.items() if value}
    page = _page(request, filters)
    ids, waiting = paging.hold(page.ids, params.held_rows(request))
    runs = Run.objects.filter(id__in=ids).select_related("workflow").defer("stack", "context", "active")
    usual = usual_durations(runs := runs.order_by("-id"))
    context = {
        "rows": [Row(run, run_look(run), usual.get((run.workflow_id, run.job))) for run in runs],
        "page": page,
        "waiting": waiting,
        "filtered": bool(filters or request.GET.get("since") or request.GET.get("before")),
        "order": given["order_id"],
        "names": [each.name for each in Catalogue().workflows.values()],
        "stations": [each.name for each in frame_of(request).workstations],
        "states": {state.value: LOOKS[state].word for state in RunState},
        "periods": paging.PERIODS,
        "workflow": workflow,
        "grid": grid_of(workflow) if workflow else None,
    }
    return render(request, "runs/list.html", context)


def _page(request: HttpRequest, filters: dict[str, Any]) -> paging.Page:
    """Each filter has an index of its own. The one that reaches furthest back leads, and the rest are checked."""
    runs: QuerySet[Run] = paging.within(
        Run.objects.order_by("-id"), "created_at", params.choice(request, "since", paging.PERIODS)
    )
    if before := params.number(request, "before"):
        runs = runs.filter(id__lt=before)
    lanes = {column: paging.lane_of(runs, column, value) for column, value in filters.items()}
    if len(lanes) < 2:
        return paging.page_of(next(iter(lanes.values()), runs))
    lead = min(lanes, key=lambda column: paging.floor_of(lanes[column]))
    rest = [
        Exact(F(column) + 0 if isinstance(value, int) else paging.unindexed(column), value)
        for column, value in filters.items()
        if column != lead
    ]
    return paging.page_of(lanes[lead], Q(*rest))
