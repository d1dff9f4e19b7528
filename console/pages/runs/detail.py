"""A run's page."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from orchestration.models import Run
from orchestration.queries.orders import run_numbered

from .. import params
from ..context import frame_of
from ..looks import run_look
from . import log
from .usual import usual_durations

NEIGHBOURS = 8  # attempts to each side


def detail(request: HttpRequest, number: int) -> HttpResponse:
    run, line = run_numbered(number), params.number(request, "line")
    context = {
        "run": run,
        "look": run_look(run),
        "attempts": [(each, run_look(each)) for each in _attempts(run)],
        "usual": usual_durations([run]).get((run.workflow_id, run.job)),
        "line": line,
    }
    # The log keeps itself up to date.
    return render(request, "runs/detail.html", context | ({} if frame_of(request).polling else log.opening(run, line)))


def _attempts(run: Run) -> list[Run]:
    """The runs of the same step, recovery jobs among them."""
    same = Run.objects.filter(order_id=run.order_id, step=run.step).only(
        "job", "state", "warning", "recovery", "started_at"
    )
    earlier = same.filter(id__lt=run.id).order_by("-id")[:NEIGHBOURS]
    return [*reversed(list(earlier)), run, *same.filter(id__gt=run.id).order_by("id")[:NEIGHBOURS]]
