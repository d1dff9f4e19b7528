"""A run's page."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from orchestration.queries.orders import get_order
from orchestration.queries.runs import attempts_around, get_run, usual_durations

from .. import params
from ..context import frame_of
from ..looks import run_look
from . import log

# The tabs show this many attempts to each side of the run.
NEIGHBOURS = 8


def detail(request: HttpRequest, number: int) -> HttpResponse:
    frame = frame_of(request)
    run, line = get_run(frame.who, number), params.number(request, "line")
    context = {
        "run": run,
        "order": get_order(frame.who, run.order_id),
        "look": run_look(run),
        "attempts": [(each, run_look(each)) for each in attempts_around(frame.who, run, NEIGHBOURS)],
        "usual": usual_durations([run]).get((run.workflow_id, run.job)),
        "line": line,
        "q": params.text(request, "q"),
    }
    # The log keeps itself up to date.
    return render(request, "runs/detail.html", context | ({} if frame.polling else log.opening(frame.who, run, line)))
