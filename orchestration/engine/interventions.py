"""Handles suspend, cancel, confirm and rerun, and a lost run that comes back."""

from orchestration.refusals import WrongState

from . import forks, holds, jobs, units
from .effects import StopRuns, TellChildren
from .events import BreakerPass, Cancel, Confirm, Rerun, RunReturned, Suspend
from .state import Order, Stage, StepState, StepStatus
from .states import FAILED_RUN
from .steps import job_step
from .transition import Transition


def suspend(transition: Transition, event: Suspend) -> None:
    state = transition.state
    if state.cancelled:
        raise WrongState("It is being cancelled.")
    state.suspended, state.kill = True, event.kill
    transition.unlist()
    _stop_work(transition, event)
    forks.pause(transition)


def cancel(transition: Transition, event: Cancel) -> None:
    state = transition.state
    state.cancelled, state.kill = True, event.kill
    transition.unlist()
    if state.units:
        units.cancel(transition)
    transition.end_all_waits()
    _stop_work(transition, event)


def _stop_work(transition: Transition, event: Suspend | Cancel) -> None:
    if transition.state.runs:
        transition.emit(StopRuns(event.kill))
    if transition.state.has_open_children:
        transition.emit(TellChildren(event))


def _current_step_state(order: Order, step: str) -> StepState | None:
    """Returns the step's state, if the order stands in that step."""
    state, node = order.state, order.graph.nodes.get(step)
    if state.outcome or state.cancelled or state.step_status is StepStatus.BEFORE:
        return None
    return order.step_state(node) if node and node.job and (node.stream or node).key == state.at else None


def holds_order(order: Order, step: str, run: int) -> bool:
    """Returns whether this run's failure holds up its order or stream, so that it can be confirmed or rerun."""
    step_state = _current_step_state(order, step)
    held = (Stage.FAILED, Stage.DELAY, Stage.BLOCKED, Stage.WAITING)
    return bool(step_state and step_state.run == run and step_state.result in FAILED_RUN and step_state.stage in held)


def awaiting_return(order: Order, step: str, run: int) -> StepState | None:
    """Returns the state of a lost run's step, unless the order has gone past it. A replacement may be queued."""
    step_state = _current_step_state(order, step)
    return (
        step_state
        if step_state and step_state.lost_run and step_state.lost_run.run == run and step_state.stage is not Stage.DONE
        else None
    )


def _check_held(transition: Transition, event: Confirm | Rerun) -> None:
    if not holds_order(transition.order, event.step, event.run):
        raise WrongState("Only a failed run that still holds up its order can be confirmed or rerun.")


def confirm(transition: Transition, event: Confirm) -> None:
    _check_held(transition, event)
    transition.reopen()
    with job_step(transition, event.step) as (node, step_state):
        jobs.count_as_succeeded(transition, node, step_state)


def rerun(transition: Transition, event: Rerun) -> None:
    _check_held(transition, event)
    if transition.state.step_status is StepStatus.FAILED:
        transition.state.tries.clear()
    holds.let_past_breakers(transition, BreakerPass.OPEN_ONES)
    transition.reopen()
    with job_step(transition, event.step) as (node, step_state):
        jobs.begin(transition, node, step_state)


def take_back(transition: Transition, event: RunReturned) -> None:
    if not awaiting_return(transition.order, event.step, event.run):
        raise WrongState("The order has gone on without this run.")
    transition.reopen()
    with job_step(transition, event.step) as (node, step_state):
        assert step_state.lost_run
        jobs.drop_next_run(transition, node, step_state)
        units.forget_lost_run(transition, node.key, has_run=True)
        transition.state.runs += step_state.stage is not Stage.RUN
        step_state.stage, step_state.next_run, step_state.reruns = (
            Stage.RUN,
            step_state.lost_run.next_run,
            step_state.lost_run.reruns,
        )
        step_state.failure = step_state.lost_run = None
    if transition.state.suspended and transition.state.kill:
        transition.emit(StopRuns(kill=True))
