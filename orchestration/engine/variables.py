"""Which variables an order may have, and what they may hold."""

from collections.abc import Collection, Mapping

from orchestration.hidden_text import MASK, hidden_parts, masked
from orchestration.language import ForEach, Workflow
from orchestration.refusals import Invalid, TooLarge, hint

from .graph import Node, StepGraph
from .state import Order

LONGEST_VALUE = 5_000_000


def check_text(what: str, text: str, longest: int = LONGEST_VALUE) -> None:
    """Refuses text that a database or a process's environment cannot hold."""
    if len(text) > longest:
        raise TooLarge(f"{what} has {len(text):,} characters; the limit is {longest:,}.")
    if "\0" in text:
        raise Invalid(f"{what} holds a NUL character.")
    try:
        text.encode()
    except UnicodeEncodeError:
        raise Invalid(f"{what} is not valid Unicode.") from None


def check_variables(workflow: str, given: Mapping[str, str], known: Collection[str]) -> None:
    for name, value in given.items():
        if name not in known:
            raise Invalid(f"The workflow {workflow} declares no variable {name[:100]!r}.{hint(name, known)}")
        check_text(f"The variable {name}", value)


def check_not_blank(workflow: Workflow, given: Mapping[str, str]) -> None:
    """White space is no value for a required variable, unless one of the workflow's own schedules gives just that."""
    for name, value in given.items():
        is_blank = name in workflow.variables and workflow.variables[name].required and not value.strip()
        if is_blank and all(schedule.variables.get(name) != value for schedule in workflow.schedule):
            raise Invalid(f"The workflow {workflow.name} requires the variable '{name}', and its value is blank.")


def with_defaults(workflow: Workflow, given: Mapping[str, str]) -> dict[str, str]:
    for name, variable in workflow.variables.items():
        if variable.required and name not in given:
            raise Invalid(f"The workflow {workflow.name} requires the variable '{name}'.")
    return {name: variable.default for name, variable in workflow.variables.items()} | dict(given)


def after_resume(
    order: Order, graph: StepGraph, target: Node | None, given: Mapping[str, str]
) -> dict[str, str] | None:
    """Returns the variables of an order that goes on at a step of `graph`, or None if they stay as they are."""
    if not given and graph is order.graph:
        return None
    check_variables(graph.workflow.name, given, settable(graph, target))
    check_not_blank(graph.workflow, given)
    variables = dict(order.variables)
    for name, value in given.items():
        variables[name] = without_the_mask(name, value, variables.get(name, ""))
    if order.state.branch_key:  # A child lacks the lists that it came from, and must not get their defaults.
        added = graph.workflow.variables.keys() - order.graph.workflow.variables.keys()
        known = dict.fromkeys(order.graph.workflow.variables, "") | variables
        filled = with_defaults(graph.workflow, known)
        return {name: filled[name] for name in added} | variables
    return with_defaults(graph.workflow, variables)


def without_the_mask(name: str, given: str, current: str) -> str:
    """People and programs see a masked value, and may send it back. The stars must not replace the secret."""
    if MASK not in given or not hidden_parts(current):
        return given
    if given == masked(current):
        return current
    raise Invalid(f"The variable {name} holds a secret, shown as {MASK}. Leave it as it is, or give its whole value.")


def settable(graph: StepGraph, node: Node | None) -> set[str]:
    """Returns the declared variables, and those of each for_each around `node`."""
    names = set(graph.workflow.variables)
    while node and (node := node.parent):
        if isinstance(node.step, ForEach):
            names.add(node.step.name)
    return names
