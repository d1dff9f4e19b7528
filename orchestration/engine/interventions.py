"""Suspend, cancel, confirm and rerun; and a lost run that comes back."""

from orchestration.refusals import WrongState

from . import forks, jobs
from .effects import DropTimer, StopRuns, TellChildren
from .events import Cancel, Confirm, Rerun, RunReturned, Suspend
from .move import Move
from .state import Order, Stage, Stand, Track
from .states import FAILED_RUN
from .steps import job_step


def suspend(move: Move, event: Suspend) -> None:
    state = move.state
    if state.cancelled:
        raise WrongState("It is being cancelled.")
    state.suspended, state.kill = True, event.kill
    move.unlist()
    _stop_work(move, event)
    forks.pause(move)


def cancel(move: Move, event: Cancel) -> None:
    state = move.state
    state.cancelled, state.kill, state.pending = True, event.kill, False
    move.unlist()
    move.emit(DropTimer(None))
    _stop_work(move, event)


def _stop_work(move: Move, event: Suspend | Cancel) -> None:
    if move.state.runs:
        move.emit(StopRuns(event.kill))
    if move.state.fan and move.state.fan.open:
        move.emit(TellChildren(event))


def _current_track(order: Order, step: str) -> Track | None:
    """The step's track, if the order stands in that step."""
    state, node = order.state, order.plan.nodes.get(step)
    if state.outcome or state.cancelled or state.stand is Stand.BEFORE:
        return None
    return order.track(node) if node and node.job and (node.stream or node).key == state.at else None


def holds_order(order: Order, step: str, run: int) -> bool:
    """Whether this run's failure holds its order or stream, so that it can be confirmed or rerun."""
    track = _current_track(order, step)
    held = (Stage.FAILED, Stage.DELAY, Stage.PARKED)
    return bool(track and track.run == run and track.result in FAILED_RUN and track.stage in held)


def awaiting_return(order: Order, step: str, run: int) -> Track | None:
    """The track of a lost run, if the order has not gone past it. A replacement may be on the queue."""
    track = _current_track(order, step)
    return track if track and track.loss and track.loss.run == run and track.stage is not Stage.DONE else None


def _check_held(move: Move, event: Confirm | Rerun) -> None:
    if not holds_order(move.order, event.step, event.run):
        raise WrongState("Only a failed run that still holds up its order can be confirmed or rerun.")


def confirm(move: Move, event: Confirm) -> None:
    _check_held(move, event)
    move.reopen()
    with job_step(move, event.step) as (node, track):
        jobs.pass_over(move, node, track)


def rerun(move: Move, event: Rerun) -> None:
    _check_held(move, event)
    if move.state.stand is Stand.FAILED:
        move.state.tries.clear()
    move.reopen()
    with job_step(move, event.step) as (node, track):
        jobs.begin(move, node, track)


def take_back(move: Move, event: RunReturned) -> None:
    if not awaiting_return(move.order, event.step, event.run):
        raise WrongState("The order has gone on without this run.")
    move.reopen()
    with job_step(move, event.step) as (node, track):
        assert track.loss
        jobs.call_off(move, node, track)
        move.state.runs += track.stage is not Stage.RUN
        track.stage, track.launch, track.reruns = Stage.RUN, track.loss.launch, track.loss.reruns
        track.failure = track.loss = None
    if move.state.suspended and move.state.kill:
        move.emit(StopRuns(kill=True))
