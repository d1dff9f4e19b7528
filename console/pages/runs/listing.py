"""Run instances: every run, recovery jobs too."""

from dataclasses import dataclass

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from orchestration.engine.states import RunState
from orchestration.models import Run, Workflow
from orchestration.queries.runs import RunSearch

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
    search = RunSearch(
        order=params.number(request, "order"),
        workflows=[workflow.id if workflow else 0] if name else None,
        job=params.text(request, "job"),
        state=params.choice(request, "state", list(RunState)),
        workstation=params.text(request, "workstation"),
        since=paging.start_of(params.choice(request, "since", paging.PERIODS)),
        before=params.number(request, "before"),
    )
    page = paging.page_of(*search.plan(), leap=params.looking_back(request))
    ids, waiting = paging.hold(page.ids, params.held_rows(request))
    runs = Run.objects.filter(id__in=ids).select_related("workflow").defer("stack", "context", "active")
    usual = usual_durations(runs := runs.order_by("-id"))
    context = {
        "rows": [Row(run, run_look(run), usual.get((run.workflow_id, run.job))) for run in runs],
        "page": page,
        "waiting": waiting,
        "filtered": any(vars(search).values()),
        "order": search.order,
        "names": [each.name for each in Catalogue().workflows.values()],
        "stations": [each.name for each in frame_of(request).workstations],
        "states": {state.value: LOOKS[state].word for state in RunState},
        "periods": paging.PERIODS,
        "workflow": workflow,
        "grid": grid_of(workflow) if workflow else None,
    }
    return render(request, "runs/list.html", context)
