"""The form that resubmits an order, with the variables that the new order will have."""

from collections.abc import Sequence
from typing import Any

from django import forms
from django.http import HttpRequest

from console.accounts.access import principal_of
from orchestration.models import Order
from orchestration.operations.actions import Action
from orchestration.queries.let_through import let_through_by
from orchestration.queries.orders import order_variables
from orchestration.queries.subjects import Subject

from ..forms import VariablesForm
from .forms import ActionForm
from .receipts import MOST_NAMED


class ResubmitForm(ActionForm, VariablesForm):
    def __init__(self, request: HttpRequest, action: Action, subjects: Sequence[Subject]) -> None:
        super().__init__(request, action, subjects)
        order = subjects[0].row
        declared, old = order.workflow.graph.workflow.variables, order_variables(principal_of(request), order)
        values = {name: old.get(name, variable.default) for name, variable in declared.items()}
        self.add_variables(values, {name for name, variable in declared.items() if variable.required})
        self._offer(let_through_by(principal_of(request), order.id))

    def _offer(self, let_through: list[Order]) -> None:
        names = {each: f"{each.workflow.name} #{each.id}, for {each.order_date}" for each in let_through}
        offered = [(each.id, name) for each, name in names.items() if not self.action.objection(each)]
        others = [f"{name} ({each.state})" for each, name in names.items() if self.action.objection(each)]
        help_text = "Each new order waits for the new one before it." if offered else ""
        if others:
            help_text += f" These cannot be resubmitted now: {'; '.join(others[:MOST_NAMED])}"
            help_text += f"; and {len(others) - MOST_NAMED:,} more." if len(others) > MOST_NAMED else "."
        if let_through:
            self.fields["also"] = forms.TypedMultipleChoiceField(
                label="Also resubmit the orders that it let through",
                help_text=help_text.strip(),
                choices=offered,
                coerce=int,
                required=False,
                widget=forms.CheckboxSelectMultiple,
            )

    def options(self) -> dict[str, Any]:
        return super().options() | {"variables": self.changed_variables()}
