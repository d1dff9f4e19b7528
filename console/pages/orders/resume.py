"""Resuming one order, with all its options and a preview of what will run; and resubmitting one."""

from typing import Any

from django import forms
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from console.accounts.access import principal_of, requires
from orchestration.db import time
from orchestration.engine.graph import StepGraph
from orchestration.engine.states import objection
from orchestration.engine.variables import settable
from orchestration.models import Order
from orchestration.operations import orders, submit
from orchestration.principal import Role
from orchestration.queries.orders import order_numbered
from orchestration.refusals import Refusal, WrongState

from .. import params
from ..forms import DialogForm, VariablesForm
from ..replies import go_to
from .receipts import answer, too_late
from .rows import name_of, place_of

SKIP = "#skip"  # no step's key starts with #
MOST_BUTTONS, MOST_CHOICES = 16, 300
KINDS = ("job", "fork", "for_each", "stream")


def _steps(graph: StepGraph, home: str, near: str) -> dict[str, str]:
    """The steps worth starting at: jobs, and whatever has a label or children. Of very many, the nearest."""
    nodes = [node for node in graph.nodes.values() if node.home == home and (node.step.label or node.kind in KINDS)]
    middle = next((place for place, node in enumerate(nodes) if node.key == near), 0)
    start = max(0, middle - MOST_CHOICES // 2)
    return {node.key: node.key if node.job else name_of(node) for node in nodes[start : start + MOST_CHOICES]}


def _choice_of(label: str, choices: dict[str, str]) -> forms.CharField:
    """Any step's key is accepted, since the engine is the judge of that."""
    widget = forms.RadioSelect if len(choices) <= MOST_BUTTONS else forms.Select
    return forms.CharField(label=label, required=False, widget=widget(choices=list(choices.items())))


class ResumeForm(VariablesForm):
    seen_at = forms.DateTimeField(widget=forms.HiddenInput)
    fresh = forms.BooleanField(
        required=False, label="Start afresh", help_text="Not as a restart, and with no checkpoint."
    )
    latest = forms.BooleanField(required=False, label="Move to the newest version of the workflow")

    def __init__(self, request: HttpRequest, order: Order) -> None:
        state, at = order.position, params.text(request, "at")
        at = "" if at == state.at else at
        super().__init__(request, at=at, seen_at=time.now(exact=True).isoformat())
        steps = _steps(order.graph, state.home, state.at) | _steps(order.workflow.graph, state.home, state.at)
        steps |= {at: at} if at and at not in steps else {}
        here = {"": f"{place_of(order) or 'The end'}, where it stands"}
        steps = {"" if key == state.at else key: name for key, name in steps.items()} | here
        self.fields["at"] = _choice_of(
            "Go on at", steps | ({SKIP: f"Skip {name_of(order.graph.nodes[state.at])}"} if state.at else {})
        )
        names = settable(order.graph, order.graph.nodes.get(state.at))
        self.add_variables({name: value for name, value in order.variables.values.items() if name in names})

    def options(self) -> orders.ResumeOptions:
        if not self.is_valid():
            return orders.ResumeOptions(self.initial["at"])
        given, skip = self.cleaned_data, self.cleaned_data["at"] == SKIP
        at = "" if skip else given["at"]
        return orders.ResumeOptions(at, skip, self.changed_variables(), given["fresh"], given["latest"])


@requires(Role.OPERATOR)
def resume(request: HttpRequest) -> HttpResponse:
    order = order_numbered(params.number(request, "id") or 0)
    previewing = "preview" in request.POST
    if not previewing and (cause := objection("resume", order.state)):
        return too_late(request, order.id, f"Order {order.id}: {cause}")
    form = ResumeForm(request, order)
    options = form.options()
    if form.is_valid() and not previewing:
        given = form.cleaned_data
        receipt = orders.resume([order.id], principal_of(request), given["reason"], options, given["seen_at"])
        if isinstance(receipt.skipped.get(order.id), WrongState | None):
            return answer(request, "Resumed", receipt)
    context = {"form": form, "order": order, "outdated": order.version_id != order.workflow.version_id}
    return render(
        request, "orders/preview.html" if previewing else "orders/resume.html", context | _preview(order, options)
    )


def _preview(order: Order, options: orders.ResumeOptions) -> dict[str, Any]:
    try:
        preview = orders.preview_resume(order.id, options)
    except Refusal as refusal:
        return {"refusal": refusal}
    nodes = (order.workflow.graph if options.latest else order.graph).nodes
    steps = [(name_of(nodes[key]), preview.branches.get(key, [])) for key in preview.steps]
    return {"preview": preview, "steps": steps}


@requires(Role.OPERATOR)
def resubmit(request: HttpRequest) -> HttpResponse:
    order = order_numbered(params.number(request, "id") or 0)
    form = DialogForm(request, at="")
    form.fields["at"] = _choice_of("Begin at", {"": "The start"} | _steps(order.workflow.graph, "", order.position.at))
    if form.is_valid():
        with form.showing_refusals():
            new = submit.resubmit(order.id, principal_of(request), form.cleaned_data["reason"], form.cleaned_data["at"])
            return go_to(f"/orders/{new}/")
    return render(request, "orders/resubmit.html", {"form": form, "order": order})
