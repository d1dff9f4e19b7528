"""A run's page, and confirming or rerunning it."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from console.accounts.access import principal_of, requires, signed_in
from orchestration.models import Run
from orchestration.operations import runs
from orchestration.principal import Role
from orchestration.queries.orders import run_numbered
from orchestration.refusals import WrongState

from .. import params
from ..context import frame_of
from ..forms import DialogForm
from ..looks import run_look
from ..orders.receipts import too_late
from ..replies import done
from . import log
from .usual import usual_durations

NEIGHBOURS = 8  # attempts to each side


def detail(request: HttpRequest, number: int) -> HttpResponse:
    run, line = run_numbered(number), params.number(request, "line")
    context = {
        "run": run,
        "look": run_look(run),
        "attempts": [(each, run_look(each)) for each in _attempts(run)],
        "holding": signed_in(request).can_operate and runs.holding(run.order_id, [run]),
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


@requires(Role.OPERATOR)
def act(request: HttpRequest, number: int, action: str) -> HttpResponse:
    run, form = run_numbered(number), DialogForm(request)
    if not form.is_valid():
        return render(request, "runs/act.html", {"form": form, "run": run, "action": action})
    try:
        (runs.confirm if action == "confirm" else runs.rerun)(
            run.id, principal_of(request), form.cleaned_data["reason"]
        )
    except WrongState as refusal:
        return too_late(request, run.order_id, str(refusal))
    return done(f"Confirmed {run.job} as SUCC." if action == "confirm" else f"{run.job} runs again.")
