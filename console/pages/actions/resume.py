"""The form that resumes one order, with all its options and a preview of what will run."""

from collections.abc import Sequence
from typing import Any

from django.http import HttpRequest

from console.accounts.access import principal_of
from orchestration.engine.state import Stage, StepStatus
from orchestration.engine.variables import settable
from orchestration.models import Order
from orchestration.operations.actions import Action
from orchestration.operations.orders import ResumeOptions, preview_resume
from orchestration.queries.orders import order_variables
from orchestration.queries.subjects import Subject

from .. import params
from ..forms import VariablesForm
from ..orders.rows import name_of, place_of
from .forms import ActionForm, step_field, steps_of
from .previews import preview_context

SKIP = "#skip"  # This is offered among the steps. No step's key starts with #.


class ResumeForm(ActionForm, VariablesForm):
    template = "actions/resume.html"

    def __init__(self, request: HttpRequest, action: Action, subjects: Sequence[Subject]) -> None:
        self.order = order = subjects[0].row
        self.principal = principal_of(request)
        at = params.text(request, "at")
        # Naming the step where the order stands ends a delay that it waits for. Otherwise that makes no difference.
        self.in_delay = _waits_for_a_delay(order)
        super().__init__(request, action, subjects, at="" if at == order.position.at and not self.in_delay else at)
        self.fields["at"] = step_field("Go on at", self._places())
        names = settable(order.graph, order.graph.nodes.get(order.position.at))
        variables = order_variables(self.principal, order)
        declared = order.workflow.graph.workflow.variables
        added = {name: each for name, each in declared.items() if name not in order.graph.workflow.variables}
        values = {name: value for name, value in variables.items() if name in names}
        self.add_variables(values | {name: each.default for name, each in added.items() if name not in values})
        for name in added.keys() & self.values.keys():
            need = "requires" if added[name].required else "adds"
            self.fields[f"variable-{name}"].help_text = f"The newest version {need} this variable."

    def _places(self) -> dict[str, str]:
        order, position, asked_for = self.order, self.order.position, self.initial["at"]
        steps = steps_of(order.graph, position.branch_key, position.at)
        steps |= steps_of(order.workflow.graph, position.branch_key, position.at)
        if asked_for:
            steps.setdefault(asked_for, asked_for)
        places = {"" if key == position.at else key: name for key, name in steps.items()}
        places[""] = f"{place_of(order) or 'The end'}, where it stands"
        if self.in_delay:
            places[""] = "Where it stands, after its delay"
            places[position.at] = f"{name_of(order.graph.nodes[position.at])}, at once"
        if position.at:
            node = order.graph.nodes[position.at]
            in_broken_stream = node.kind == "stream" and position.failed_members
            places[SKIP] = "Skip its failed jobs" if in_broken_stream else f"Skip {name_of(node)}"
        return places

    def options(self) -> dict[str, Any]:
        at = self.cleaned_data["at"]
        place = {"at": "" if at == SKIP else at, "skip": at == SKIP}
        return super().options() | place | {"variables": self.changed_variables()}

    def extra_context(self) -> dict[str, Any]:
        return {"outdated": self.order.version_id != self.order.workflow.version_id} | self._preview()

    def _preview(self) -> dict[str, Any]:
        given = self.options() if self.is_valid() else {"at": self.initial["at"]}
        given.pop("reason", None)
        options = ResumeOptions(**given)
        graph = self.order.workflow.graph if options.latest else self.order.graph
        return preview_context(graph, lambda: preview_resume(self.order.id, self.principal, options))


def _waits_for_a_delay(order: Order) -> bool:
    state = order.position
    step_state = state.step_states.get(state.at)
    return state.step_status is StepStatus.RETRYING or bool(step_state and step_state.stage is Stage.DELAY)
