"""The form that resubmits an order, with the variables that the new order will have."""

from collections.abc import Sequence
from typing import Any

from django.http import HttpRequest

from console.accounts.access import principal_of
from orchestration.operations.actions import Action
from orchestration.queries.orders import order_variables
from orchestration.queries.subjects import Subject

from ..forms import VariablesForm
from .forms import ActionForm


class ResubmitForm(ActionForm, VariablesForm):
    def __init__(self, request: HttpRequest, action: Action, subjects: Sequence[Subject]) -> None:
        super().__init__(request, action, subjects)
        order = subjects[0].row
        declared, old = order.workflow.graph.workflow.variables, order_variables(principal_of(request), order)
        values = {name: old.get(name, variable.default) for name, variable in declared.items()}
        self.add_variables(values, {name for name, variable in declared.items() if variable.required})

    def options(self) -> dict[str, Any]:
        return super().options() | {"variables": self.changed_variables()}
