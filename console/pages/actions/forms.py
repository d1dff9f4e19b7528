"""The form of an action's dialog, made from the action's options."""

import json
from collections.abc import Sequence
from typing import Any

from django import forms
from django.http import HttpRequest

from console.accounts.access import principal_of
from orchestration.engine.graph import StepGraph
from orchestration.operations.actions import Action, Key, Option, OptionType, Target
from orchestration.queries.subjects import Subject
from orchestration.refusals import Invalid

from .. import params
from ..forms import DialogForm
from ..orders.rows import name_of

MOST_RADIO_BUTTONS, MOST_STEPS = 16, 300
STEP_KINDS = ("job", "fork", "for_each", "call", "stream", "wait", "approve", "post")


def write_shown(action: Action, subjects: Sequence[Subject]) -> str:
    """Records what the dialog shows. What it says will be skipped gets no fingerprint, so that it is skipped."""
    shown = {each.key: "" if action.objection(each.row) else each.fingerprint for each in subjects}
    return json.dumps(shown, separators=(",", ":"))


def read_shown(action: Action, request: HttpRequest) -> dict[Key, str]:
    """Returns the keys and fingerprints that the dialog was opened with. A form is never applied to anything else."""
    try:
        pairs = json.loads(request.POST.get("shown", "")).items()
        shown: dict[Key, str] = {int(key) if action.target.has_ids else key: str(mark) for key, mark in pairs}
    except (ValueError, AttributeError, RecursionError):
        shown = {}
    if not shown or (len(shown) > 1 and not action.bulk):
        raise Invalid("The form does not say what its dialog showed. Open the dialog again.")
    return shown


class ActionForm(DialogForm):
    template = "actions/dialog.html"
    refuses_with_a_status = False  # With this, a refusal gets its HTTP status, and the dialog stays as it is.
    shown = forms.CharField(widget=forms.HiddenInput)

    def __init__(self, request: HttpRequest, action: Action, subjects: Sequence[Subject], **initial: Any) -> None:
        super().__init__(request, **initial)
        self.action, self.subjects, self.who = action, subjects, principal_of(request)
        if not self.is_bound:
            self.initial["shown"] = write_shown(action, subjects)
        reason = self.fields.pop("reason")
        for option in action.options:
            if field := reason if option.name == "reason" else self.field_for(option, request):
                self.fields[option.name] = field
        if action.target in (Target.ORDER, Target.FAILED_ORDER, Target.RUN):
            self.ask_for_a_required_reason(request)

    def field_for(self, option: Option, request: HttpRequest) -> forms.Field | None:
        """Returns None for an option that this dialog does not offer, which then keeps its default."""
        if not option.label:
            initial = params.text(request, option.name)
            return forms.CharField(
                required=False, initial=initial, empty_value=option.default, widget=forms.HiddenInput
            )
        common: dict[str, Any] = {"label": option.label, "help_text": option.help, "initial": option.default}
        match option.type:
            case OptionType.FLAG:
                return forms.BooleanField(required=False, **common)
            case OptionType.TEXT:
                return forms.CharField(required=option.required, **common)
            case OptionType.NUMBER:
                return forms.IntegerField(required=option.required, **common)
            case OptionType.CHOICE:
                return forms.ChoiceField(choices=[(word, word) for word in option.choices], **common)
            case OptionType.STEP if not self.action.bulk:
                order = self.subjects[0].row
                return step_field(
                    option.label, {"": "The start"} | steps_of(order.workflow.graph, "", order.position.at)
                )
        return None

    def options(self) -> dict[str, Any]:
        """Returns the keyword arguments for the action's operation."""
        return {
            option.name: self.cleaned_data[option.name] for option in self.action.options if option.name in self.fields
        }

    def extra_context(self) -> dict[str, Any]:
        return {}


class RestartForm(ActionForm):
    """It also records which failures were chosen, because a stream's jobs can have failed for different causes."""

    entries = forms.CharField(widget=forms.HiddenInput)

    def options(self) -> dict[str, Any]:
        return super().options() | {"entries": params.numbers(self.cleaned_data["entries"].split())}


def steps_of(graph: StepGraph, home: str, near: str) -> dict[str, str]:
    """Returns the steps worth starting at: jobs, and whatever has a label or children. Of many, those near `near`."""
    nodes = [
        node
        for node in graph.nodes.values()
        if node.branch_key == home and (node.step.label or node.kind in STEP_KINDS)
    ]
    middle = next((place for place, node in enumerate(nodes) if node.key == near), 0)
    start = max(0, middle - MOST_STEPS // 2)
    return {node.key: node.key if node.job else name_of(node) for node in nodes[start : start + MOST_STEPS]}


def step_field(label: str, choices: dict[str, str]) -> forms.CharField:
    """The field accepts any text, because the engine judges whether the order can go to that step."""
    widget = forms.RadioSelect if len(choices) <= MOST_RADIO_BUTTONS else forms.Select
    return forms.CharField(label=label, required=False, initial="", widget=widget(choices=list(choices.items())))
