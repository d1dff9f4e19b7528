"""Suspending, cancelling and resuming orders: one, the ticked ones, or all that match."""

from typing import Any

from django import forms
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from console.accounts.access import principal_of, requires
from orchestration.db import sql, time
from orchestration.engine.states import LEGAL, objection
from orchestration.operations import orders
from orchestration.principal import Principal, Role
from orchestration.queries.orders import order_numbered

from .. import params
from ..forms import DialogForm
from ..replies import refused
from .receipts import answer, too_late
from .selection import Selection

MOST_AT_ONCE = 100_000
PAST = {"resume": "Resumed", "suspend": "Suspended", "cancel": "Cancelled"}


class ActionForm(DialogForm):
    ids = forms.CharField(widget=forms.HiddenInput)  # fixed when the dialog opens
    seen_at = forms.DateTimeField(widget=forms.HiddenInput)
    kill = forms.BooleanField(
        required=False, label="Stop running jobs now", help_text="Otherwise they run to their end."
    )
    fresh = forms.BooleanField(
        required=False, label="Start afresh", help_text="Not as a restart, and with no checkpoint."
    )
    latest = forms.BooleanField(required=False, label="Move to the newest version of the workflow")
    skip = forms.BooleanField(required=False, label="Skip the step that each stands at")


@requires(Role.OPERATOR)
def act(request: HttpRequest, action: str) -> HttpResponse:
    if request.method != "POST":
        return _ask(request, action)
    form = ActionForm(request)
    if not form.is_valid():
        return refused(" ".join(f"{name}: {errors[0]}" for name, errors in form.errors.items()))
    return answer(request, PAST[action], _carry_out(action, principal_of(request), form.cleaned_data))


def _carry_out(action: str, who: Principal, given: dict[str, Any]) -> orders.Receipt:
    ids = params.numbers(given["ids"].split())
    if action == "resume":
        options = orders.ResumeOptions(skip=given["skip"], fresh=given["fresh"], latest=given["latest"])
        return orders.resume(ids, who, given["reason"], options, given["seen_at"])
    return (orders.suspend if action == "suspend" else orders.cancel)(ids, who, given["reason"], given["kill"])


def _ask(request: HttpRequest, action: str) -> HttpResponse:
    seen_at, widened = time.now(exact=True), "all" in request.GET
    page = Selection(request).page(MOST_AT_ONCE, LEGAL[action]) if widened else None
    ids = page.ids if page else params.numbers(request.GET.getlist("id"))
    order = order_numbered(ids[0]) if len(ids) == 1 else None
    if order and (cause := objection(action, order.state)):
        return too_late(request, order.id, f"Order {order.id}: {cause}")
    if not ids:
        return refused(f"None of these orders is in a state to be {PAST[action].lower()}.")
    states = dict(sql.query("SELECT state, count(*) FROM orchestration_order WHERE id IN {ids} GROUP BY 1", ids))
    form = ActionForm(request, ids=" ".join(map(str, ids)), seen_at=seen_at.isoformat(), kill=action == "cancel")
    context = {
        "form": form,
        "action": action,
        "order": order,
        "count": sum(count for state, count in states.items() if state in LEGAL[action]),
        "states": [(state, count, state in LEGAL[action]) for state, count in sorted(states.items())],
        "may_run": bool(states.keys() & {"running", "waiting"}),
        "cut": page and page.before,
    }
    return render(request, "orders/act.html", context)
