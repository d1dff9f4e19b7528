"""What a dialog says will follow from its action. The engine works it out, and this only words it."""

from collections.abc import Callable
from typing import Any

from orchestration.engine.graph import Node, StepGraph
from orchestration.engine.preview import Preview
from orchestration.engine.waits import WaitKind
from orchestration.language import If
from orchestration.operations import runs
from orchestration.refusals import Refusal

from ..orders.rows import name_of
from .forms import ActionForm

MOST_WAITS_NAMED = 10
# The other kinds of wait are left out, because they may be over at once.
WAITS = {
    WaitKind.START_TIME: "its start time",
    WaitKind.RETRY_DELAY: "the end of its retry delay",
    WaitKind.RERUN_DELAY: "the end of its rerun delay",
    WaitKind.REPEAT: "its next repeat",
    WaitKind.DISABLED_WORKFLOW: "its workflow to be enabled",
    WaitKind.APPROVAL: "a second person to approve the change",
    WaitKind.HOLD: "the end of a hold",
    WaitKind.BREAKER: "a circuit breaker to close",
}


def preview_context(graph: StepGraph, foresee: Callable[[], Preview]) -> dict[str, Any]:
    """Returns the context of `orders/preview.html`."""
    try:
        preview = foresee()
    except Refusal as refusal:
        return {"refusal": refusal}
    nodes = graph.nodes
    return {
        "preview": preview,
        "steps": [
            (name_of(nodes[key]), preview.branches.get(key, []), key in preview.uncertain) for key in preview.steps
        ],
        "waits": [WAITS[kind] for kind in preview.waits if kind in WAITS],
        "needs_units": not {WaitKind.UNITS, WaitKind.PARENTS_UNITS}.isdisjoint(preview.waits),
        "conditions": [(name_of(nodes[key]), missing) for key, missing in preview.conditions.items()][
            :MOST_WAITS_NAMED
        ],
        "undecided": [_as_written(nodes[key]) for key in preview.undecided],
        "possible": [name_of(nodes[key]) for key in preview.possible],
    }


def _as_written(node: Node) -> str:
    return f"if {node.step.condition}" if isinstance(node.step, If) else name_of(node)


class RunForm(ActionForm):
    """The form of Confirm and of Rerun."""

    template = "actions/run.html"

    def extra_context(self) -> dict[str, Any]:
        run = self.subjects[0].row
        foresee = runs.preview_confirm if self.action.name == "confirm" else runs.preview_rerun
        return preview_context(run.order.graph, lambda: foresee(run))
