"""Finds the step at which an order is to start or go on."""

from orchestration.refusals import Invalid, hint

from .events import Resume
from .graph import END, Node, StepGraph
from .state import Order


def labelled(graph: StepGraph, label: str, branch_key: str = "") -> Node:
    """Returns the step that a label names. Refuses one that is outside the order's own branch."""
    node = graph.find(label)
    if node is None:
        raise Invalid(f"No step has the label {label[:100]!r}.{hint(label, graph.nodes)}")
    if node.branch_key != branch_key:
        where = "outside this order's branch" if branch_key else "inside a branch"
        raise Invalid(f"The step '{label}' is {where}, and an order never crosses a branch's edge.")
    return node


def resume_target(order: Order, graph: StepGraph, event: Resume) -> Node | None:
    """Returns a step of `graph`, or None if the order is past the last one."""
    state = order.state
    if event.at and event.skip:
        raise Invalid("Give either `at` or `skip`, not both.")
    if event.at:
        return labelled(graph, event.at, state.branch_key)
    if state.at == END:
        if event.skip:
            raise Invalid("It is past its last step, so there is none to skip.")
        if state.branch_key and graph is not order.graph:
            raise Invalid("It is past its last step, so it has no use for the newest version.")
        return None
    # A step without a label is known by its number, which shifts when steps like it come or go.
    word, numbered, _ = state.at.partition("#")
    node = graph.nodes.get(state.at)
    if node is None or node.branch_key != state.branch_key or (numbered and graph.uses[word] != order.graph.uses[word]):
        raise Invalid(f"The newest version has no step that is clearly '{state.at}'. Say at which step to go on.")
    return node
