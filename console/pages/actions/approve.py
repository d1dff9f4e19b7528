"""The form that approves or rejects. It answers only what it has shown, with the values that it has shown."""

from collections.abc import Sequence
from typing import Any

from django import forms
from django.http import HttpRequest

from console.accounts.access import principal_of
from orchestration.operations.actions import Action
from orchestration.queries.approvals import open_approvals
from orchestration.queries.approvers import why_not
from orchestration.queries.subjects import Subject

from .. import params
from .forms import ActionForm, step_field

MOST_VARIABLES = 200


class AnswerForm(ActionForm):
    template = "actions/approve.html"
    refuses_with_a_status = True

    def __init__(self, request: HttpRequest, action: Action, subjects: Sequence[Subject]) -> None:
        order, who, approving = subjects[0].row, principal_of(request), action.name == "approve"
        asked = open_approvals(who, [order])
        self.approvals = [each for each in asked if not why_not(who, order, each.question, approving)]
        super().__init__(request, action, subjects, step=params.text(request, "step"))
        self.initial["fingerprint"] = asked[0].fingerprint if asked else ""
        self.fields["fingerprint"].required = True
        choices = {each.question.step: f"{each.question.step}: {each.text}" for each in self.approvals}
        self.fields["step"] = step_field("Which question", {"": f"All {len(choices):,}"} | choices)
        if len(choices) < 2:
            self.fields["step"].widget = forms.HiddenInput()

    def extra_context(self) -> dict[str, Any]:
        variables = list(self.approvals[0].variables.items()) if self.approvals else []
        return {
            "approvals": self.approvals,
            "variables": variables[:MOST_VARIABLES],
            "more_variables": len(variables[MOST_VARIABLES:]),
        }
