"""The dialogs that skip a planned start, undo a skip, hold the start or start it now."""

from collections.abc import Callable
from datetime import datetime
from typing import NamedTuple

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import path

from console.accounts.access import principal_of, requires
from orchestration.operations import planned_starts
from orchestration.principal import Principal, Right
from orchestration.queries.downstream import waiting_for
from orchestration.queries.planned_starts import PlannedStart, get_planned_start
from orchestration.refusals import Invalid

from . import params
from .forms import DialogForm
from .replies import done, refused

MOST_NAMED = 12


class Verb(NamedTuple):
    name: str
    operation: Callable[[str, datetime, Principal, str], PlannedStart]
    leads_to: str  # This is the start's state afterwards.
    title: str
    explanation: str
    done: str


VERBS = (
    Verb(
        "skip",
        planned_starts.skip,
        "skipped",
        "Skip this start",
        "It gets no order. The schedule's other starts stay as they are. You can undo this until its time comes.",
        "Skipped {}",
    ),
    Verb(
        "unskip",
        planned_starts.unskip,
        "planned",
        "Undo the skip",
        "It gets its order at the planned time. An order that went on without it meanwhile is not called back.",
        "Undid the skip of {}",
    ),
    Verb(
        "hold",
        planned_starts.hold,
        "held",
        "Hold this start",
        "Its order is made now, and suspended. Once someone resumes it, it starts at the planned time or, after that,"
        " at once. Its deadline still counts.",
        "Held {}",
    ),
    Verb(
        "start",
        planned_starts.start,
        "started",
        "Start now",
        "Its order starts now, with the schedule's date and variables, and keeps to its waits. No second order is made"
        " at the planned time.",
        "Brought forward {}",
    ),
)


@requires(Right.OPERATE)
def dialog(request: HttpRequest, verb: Verb) -> HttpResponse:
    who, form = principal_of(request), DialogForm(request)
    planned = get_planned_start(who, params.text(request, "workflow"), _moment(request))
    if form.is_valid():
        with form.showing_refusals():
            decided = verb.operation(planned.workflow.name, planned.at, who, form.cleaned_data["reason"])
            as_order = f", as order {decided.orders[0]}" if decided.orders else ""
            return done(f"{verb.done.format(decided.name)}{as_order}.")
    elif not form.is_bound and (objection := _objection(verb, planned)):
        return refused(f"Nothing was changed. {objection}")
    waiters = waiting_for(who, planned.workflow) if verb.name in ("skip", "hold") else []
    context = {"form": form, "verb": verb, "planned": planned, "waiters": waiters[:MOST_NAMED], "count": len(waiters)}
    return render(request, "planned_starts/dialog.html", context)


def _objection(verb: Verb, planned: PlannedStart) -> str:
    already = f"That start is {planned.state} already." if planned.state == verb.leads_to else ""
    return planned_starts.objection(planned) or already


def _moment(request: HttpRequest) -> datetime:
    try:
        moment = datetime.fromisoformat(params.text(request, "planned_start"))
    except ValueError:
        moment = None
    if not (moment and moment.tzinfo):
        raise Invalid("planned_start must be a time with an offset, as in 2027-01-31T02:30:00Z.")
    return moment


urlpatterns = [path(f"plan/{verb.name}/", dialog, {"verb": verb}) for verb in VERBS]
