"""What an order does about `serial`, `max_parallel` and `deadline` once it is under way."""

from collections.abc import Mapping

from orchestration.language import Workflow

from .effects import DEADLINE, DropTimer, LeaveLine, StartTimer
from .graph import StepGraph
from .state import Admission, Order, StepStatus
from .transition import Transition


def mind_place(transition: Transition) -> None:
    """Gives up a place that the order has no use for, and queues for one that it lacks.

    It lacks one when a lost run has come back or a child has been resumed. That child waits in turn for this order.
    """
    state, children = transition.state, transition.state.children
    if state.runs or (children and children.moving):
        if state.admission is Admission.FREE and not state.cancelled:
            state.admission = Admission.QUEUED
    elif state.admission >= Admission.QUEUED:
        about_to_start = (
            state.parked or state.step_status is StepStatus.BEFORE or (children and children.spawned < children.total)
        )
        if transition.halted or not about_to_start:
            state.admission = Admission.FREE


def changes_line(order: Order, graph: StepGraph, variables: Mapping[str, str] | None) -> bool:
    """Whether a resume's version and variables put it in another serial line. A pending order has yet to join one."""
    if variables is None or order.state.home or order.state.pending:
        return False
    return line_of(order.graph.workflow, order.variables) != line_of(graph.workflow, variables)


def line_of(workflow: Workflow, variables: Mapping[str, str]) -> str | None:
    if isinstance(workflow.serial, str):
        return variables.get(workflow.serial, "")
    return "" if workflow.serial else None


def join_new_line(transition: Transition) -> None:
    transition.emit(LeaveLine())
    transition.state.admission = Admission.BEHIND if transition.order.graph.workflow.serial else Admission.FREE


def adopt_limits(transition: Transition, new: Workflow, age: float) -> None:
    """Puts an order under a new version's `max_parallel` and `deadline`. A deadline is not missed twice at once."""
    transition.state.places, old = new.max_parallel or 0, transition.order.graph.workflow
    if new.deadline == old.deadline:
        return
    if not new.deadline:
        transition.emit(DropTimer(DEADLINE))
    elif not old.deadline or age < max(old.deadline, new.deadline):
        transition.emit(StartTimer(DEADLINE, max(new.deadline - age, 0)))
