"""What an order does about `serial`, `max_parallel` and `deadline` once it is under way."""

from collections.abc import Mapping

from orchestration.hidden_text import revealed
from orchestration.language import ClockTime, Workflow

from .effects import LeaveLine
from .graph import StepGraph
from .state import UNLIMITED, Order, State, StepStatus
from .transition import Transition
from .waits import WaitKind

BEFORE_A_PLACE = (WaitKind.SERIAL_LINE, WaitKind.PARENTS_UNITS)


def update_place(transition: Transition) -> None:
    """Gives up a place under `max_parallel` that the order has no use for, and waits for one that it lacks.

    A working order lacks one when a lost run has come back, or when one of its children has been resumed alone.
    """
    state = transition.state
    if state.runs or (state.children and state.children.moving):
        if not (state.has_place or state.cancelled or not state.waits.isdisjoint(BEFORE_A_PLACE)):
            transition.wait_for_place()
    elif (transition.halted or not _is_about_to_start(state)) and not _keeps_units(state):
        _give_up_place(transition)


def _keeps_units(state: State) -> bool:
    """Such an order keeps its place too, or all places could go to orders that wait for its units."""
    return state.has_place and (state.stalled or bool(state.units and (state.units.held or state.units.jobs)))


def _is_about_to_start(state: State) -> bool:
    if state.units and state.units.waiting_jobs:
        return True
    has_children_to_make = bool(state.children and state.children.spawned < state.children.total)
    return bool(state.blocked) or state.step_status is StepStatus.BEFORE or has_children_to_make


def _give_up_place(transition: Transition) -> None:
    state = transition.state
    state.has_place = False
    state.awaits_caller = state.under_callers_limit and state.places != UNLIMITED
    transition.end_wait(WaitKind.PLACE)


def set_limit(state: State, workflow: Workflow) -> None:
    """Puts an order that has no place under its workflow's `max_parallel`.

    A callee also needs its caller to have a place. Without a limit of its own, that is all that it needs. A serial
    callee must not wait for its caller, since the callers that have the places may be behind it in its line.
    """
    state.under_callers_limit &= not workflow.serial
    state.places = workflow.max_parallel or (UNLIMITED if state.under_callers_limit else 0)
    state.awaits_caller = state.under_callers_limit and state.places != UNLIMITED


def take_place(state: State) -> None:
    if state.awaits_caller:
        state.awaits_caller = False  # Next it waits for a place of its own workflow.
    else:
        state.has_place = True


def changes_line(order: Order, graph: StepGraph, variables: Mapping[str, str] | None) -> bool:
    """Returns whether a resume's version and variables put the order into another serial line."""
    has_yet_to_join = WaitKind.START_TIME in order.state.waits
    if variables is None or order.state.branch_key or has_yet_to_join:
        return False
    return line_of(order.graph.workflow, order.variables) != line_of(graph.workflow, variables)


def line_of(workflow: Workflow, variables: Mapping[str, str]) -> str | None:
    """Returns the value that tells this order's serial line from the workflow's others, or None without `serial`."""
    if isinstance(workflow.serial, str):
        return revealed(variables.get(workflow.serial, ""))
    return "" if workflow.serial else None


def join_new_line(transition: Transition) -> None:
    transition.emit(LeaveLine())
    _give_up_place(transition)
    if transition.order.graph.workflow.serial:
        transition.start_wait(WaitKind.SERIAL_LINE)
    else:
        transition.end_wait(WaitKind.SERIAL_LINE)


def adopt_limits(transition: Transition, new: Workflow, age: float) -> None:
    """Puts an order under a new version's `max_parallel` and `deadline`. `age` is the time since its start."""
    set_limit(transition.state, new)
    old = transition.order.graph.workflow
    if new.deadline == old.deadline or transition.state.schedule_deadline:
        return
    if not new.deadline:
        transition.end_wait(WaitKind.DEADLINE)
    elif isinstance(new.deadline, ClockTime) or isinstance(old.deadline, ClockTime):
        # The engine cannot compare a clock time with the present, so an order that was late stays announced.
        if not old.deadline or WaitKind.DEADLINE in transition.state.waits:
            due = new.deadline if isinstance(new.deadline, ClockTime) else max(new.deadline - age, 0)
            transition.start_wait(WaitKind.DEADLINE, due)
    elif not old.deadline or age < max(old.deadline, new.deadline):
        # An order that is past both deadlines has been announced already.
        transition.start_wait(WaitKind.DEADLINE, max(new.deadline - age, 0))
