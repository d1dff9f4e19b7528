"""Run instances: every run, recovery jobs too."""

from dataclasses import dataclass

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from orchestration.engine.states import RunState
from orchestration.models import Run
from orchestration.queries.definitions import find_workflow
from orchestration.queries.runs import RunFilter, list_run_ids, runs_by_id, usual_durations
from orchestration.queries.workflows import WorkflowIndex

from .. import params
from ..context import frame_of
from ..looks import LOOKS, run_look
from .grid import grid_of

# A run is slow if it takes this many times the usual, and at least a second more.
SLOW = 2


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
    who = frame_of(request).who
    wanted = RunFilter(
        orders=params.numbers(params.texts(request, "order")),
        workflows=params.texts(request, "workflow"),
        jobs=params.texts(request, "job"),
        states=params.choices(request, "state", list(RunState)),
        workstations=params.texts(request, "workstation"),
        since=params.since(request),
        must_exist=False,
    )
    page = list_run_ids(who, wanted, params.page_request(request))
    ids, waiting = params.rows_to_show(request, page.items)
    runs = runs_by_id(who, ids)
    usual = usual_durations(runs)
    workflow = find_workflow(who, wanted.workflows[0]) if len(wanted.workflows) == 1 else None
    context = {
        "rows": [Row(run, run_look(run), usual.get((run.workflow_id, run.job))) for run in runs],
        "page": page,
        "waiting": waiting,
        "filtered": any(vars(wanted).values()),
        "orders": wanted.orders,
        "names": WorkflowIndex(who).names,
        "stations": [each.name for each in frame_of(request).workstations],
        "states": {state.value: LOOKS[state].word for state in RunState},
        "periods": params.PERIODS,
        "workflow": workflow,
        "grid": grid_of(who, workflow) if workflow else None,
    }
    return render(request, "runs/list.html", context)
