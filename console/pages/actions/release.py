"""The form that releases an order. It lets the order past no other wait than one that it has shown."""

from collections.abc import Sequence
from typing import Any

from django import forms
from django.http import HttpRequest

from console.accounts.access import principal_of
from orchestration.operations.actions import Action
from orchestration.operations.orders import preview_release
from orchestration.queries.subjects import Subject

from ..orders.conditions import all_missing
from ..orders.rows import name_of
from .forms import MOST_STEPS, ActionForm, step_field
from .previews import preview_context


class ReleaseForm(ActionForm):
    template = "actions/release.html"
    held_at = forms.CharField(widget=forms.HiddenInput, required=False)

    def __init__(self, request: HttpRequest, action: Action, subjects: Sequence[Subject]) -> None:
        self.order, self.principal = subjects[0].row, principal_of(request)
        nodes = sorted(map(self.order.graph.nodes.get, self.order.position.held_by_wait), key=lambda node: node.number)
        self.held = "/".join(node.key for node in nodes)
        super().__init__(request, action, subjects, held_at=self.held)
        choices = {node.key: name_of(node) for node in nodes[:MOST_STEPS]}
        self.fields["step"] = step_field("Which wait", {"": f"All {len(nodes):,}"} | choices)
        if len(nodes) < 2:
            self.fields["step"].widget = forms.HiddenInput()

    def clean(self) -> None:
        if not self.cleaned_data.get("step") and self.cleaned_data.get("held_at") != self.held:
            raise forms.ValidationError("The order has moved on since this dialog was opened. Open it again.")

    def extra_context(self) -> dict[str, Any]:
        step = self.data.get("step", "")
        missing = [each for each in all_missing(self.principal, self.order) if step in ("", each.step)]
        foreseen = preview_context(self.order.graph, lambda: preview_release(self.order.id, self.principal, step))
        return {"missing": missing} | foreseen
