"""The engine's one entrance."""

from collections.abc import Callable
from typing import Any

from orchestration.language import Stream, show_duration
from orchestration.refusals import WrongState

from . import events, forks, interventions, jobs, streams, turns
from .effects import DEADLINE, DEFER, RETRY, SPAWN, START, Effect, ListFailures, Raise, StartTimer, StopRuns
from .move import Move
from .resume import resume
from .state import Order, Stage, Start, Turn
from .states import OrderState, Outcome, objection
from .steps import advance, job_step
from .targets import labelled

ACTIONS: dict[type[events.Event], str] = {events.Resume: "resume", events.Suspend: "suspend", events.Cancel: "cancel"}


def apply(order: Order, event: events.Event) -> list[Effect]:
    """Moves `order` on by one event. A refusal is raised before anything has changed."""
    move, state = Move(order), order.state
    if (action := ACTIONS.get(type(event))) and (cause := objection(action, state.shown)):
        raise WrongState(cause)
    if state.outcome and not isinstance(event, events.Confirm | events.Rerun | events.RunReturned):
        return []
    HANDLERS[type(event)](move, event)
    if not state.cancelled:
        advance(move)
    elif not state.runs and not (state.fan and state.fan.open):
        move.leave(Outcome.FAILED)
    if state.places:
        turns.mind_place(move)
    if state.shown is OrderState.FAILED and not move.listed and state.failure:
        several = isinstance(move.node.step, Stream)
        move.emit(ListFailures(streams.failures(order, move.node) if several else [state.failure]))
    return move.effects


def _created(move: Move, event: events.Created) -> None:
    workflow, state = move.order.plan.workflow, move.state
    if state.home:
        return
    first = labelled(move.order.plan, event.at) if event.at else move.order.plan.steps[0]
    state.at, state.places = first.key, workflow.max_parallel or 0
    if event.wait > 0:
        state.pending = True
        move.emit(StartTimer(START, event.wait))
    elif workflow.serial:
        state.turn = Turn.BEHIND
    if workflow.deadline:
        move.emit(StartTimer(DEADLINE, max(event.wait, 0) + workflow.deadline))
    if first.stream:
        streams.resume_at(move, first, inside=False)


def _run_ended(move: Move, event: events.RunEnded) -> None:
    with job_step(move, event.step) as (node, track):
        jobs.run_ended(move, node, track, event)


def _run_withdrawn(move: Move, event: events.RunWithdrawn) -> None:
    move.state.runs -= 1
    with job_step(move, event.step) as (node, track):
        jobs.launch(move, node, track)


def _timer_due(move: Move, event: events.TimerDue) -> None:
    state, workflow = move.state, move.order.plan.workflow
    if event.key == START:
        state.pending = False
        if workflow.serial:
            state.turn = Turn.BEHIND
    elif event.key == DEFER:
        state.pending = False
    elif event.key == DEADLINE:
        text = f"Not finished within its deadline of {show_duration(workflow.deadline or 0)}"
        move.note(f"{text}.")
        move.emit(Raise("error", text, final=True))
    elif event.key == RETRY:
        move.try_again()
    elif event.key == SPAWN:
        forks.spawn(move, move.node)
    else:
        with job_step(move, event.key) as (node, track):
            assert track.stage is Stage.DELAY
            jobs.launch(move, node, track)


def _defer(move: Move, _: events.Defer) -> None:
    move.state.pending = True
    move.emit(StartTimer(DEFER, 0))


def _turn_came(move: Move, _: events.TurnCame) -> None:
    move.state.turn = {Turn.BEHIND: Turn.FREE, Turn.QUEUED: Turn.PLACED}.get(move.state.turn, move.state.turn)


def _hold(move: Move, event: events.Hold) -> None:
    if move.state.start is not Start.DONE:
        move.state.start = Start.HELD if event.held else Start.NOT_YET
        if event.held and move.state.runs:
            move.emit(StopRuns(kill=False))


def _parent_resumed(move: Move, event: events.ParentResumed) -> None:
    if move.state.shown is OrderState.SUSPENDED:
        resume(move, events.Resume(fresh=event.fresh))
    else:
        move.state.suspended = False
        forks.resume_children(move, event.fresh)


HANDLERS: dict[type[events.Event], Callable[[Move, Any], None]] = {
    events.Created: _created,
    events.RunEnded: _run_ended,
    events.RunWithdrawn: _run_withdrawn,
    events.RunReturned: interventions.take_back,
    events.TimerDue: _timer_due,
    events.Defer: _defer,
    events.TurnCame: _turn_came,
    events.Hold: _hold,
    events.ChildChanged: forks.child_changed,
    events.Suspend: interventions.suspend,
    events.Cancel: interventions.cancel,
    events.Resume: resume,
    events.ParentResumed: _parent_resumed,
    events.Confirm: interventions.confirm,
    events.Rerun: interventions.rerun,
}
