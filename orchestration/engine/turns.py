"""What an order does about `serial`, `max_parallel` and `deadline` once it is under way."""

from collections.abc import Mapping

from orchestration.language import Workflow

from .effects import DEADLINE, DropTimer, LeaveLine, StartTimer
from .move import Move
from .plan import Plan
from .state import Order, Stand, Turn


def mind_place(move: Move) -> None:
    """Gives up a place that the order has no use for, and queues for one that it lacks.

    It lacks one when a lost run has come back or a child has been resumed. That child waits in turn for this order.
    """
    state, fan = move.state, move.state.fan
    if state.runs or (fan and fan.moving):
        if state.turn is Turn.FREE and not state.cancelled:
            state.turn = Turn.QUEUED
    elif state.turn >= Turn.QUEUED:
        about_to_start = state.parked or state.stand is Stand.BEFORE or (fan and fan.spawned < fan.total)
        if move.halted or not about_to_start:
            state.turn = Turn.FREE


def changes_line(order: Order, plan: Plan, variables: Mapping[str, str] | None) -> bool:
    """Whether a resume's version and variables put it in another serial line. A pending order has yet to join one."""
    if variables is None or order.state.home or order.state.pending:
        return False
    return line_of(order.plan.workflow, order.variables) != line_of(plan.workflow, variables)


def line_of(workflow: Workflow, variables: Mapping[str, str]) -> str | None:
    if isinstance(workflow.serial, str):
        return variables.get(workflow.serial, "")
    return "" if workflow.serial else None


def join_new_line(move: Move) -> None:
    move.emit(LeaveLine())
    move.state.turn = Turn.BEHIND if move.order.plan.workflow.serial else Turn.FREE


def adopt_limits(move: Move, new: Workflow, age: float) -> None:
    """Puts an order under a new version's `max_parallel` and `deadline`. A deadline is not missed twice at once."""
    move.state.places, old = new.max_parallel or 0, move.order.plan.workflow
    if new.deadline == old.deadline:
        return
    if not new.deadline:
        move.emit(DropTimer(DEADLINE))
    elif not old.deadline or age < max(old.deadline, new.deadline):
        move.emit(StartTimer(DEADLINE, max(new.deadline - age, 0)))
