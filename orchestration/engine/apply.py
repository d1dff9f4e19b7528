"""The engine's one entrance."""

from collections.abc import Callable
from typing import Any

from orchestration.language import Stream, show_duration
from orchestration.refusals import WrongState

from . import admission, events, forks, interventions, jobs, streams
from .effects import DEADLINE, DEFER, RETRY, SPAWN, START, Effect, ListFailures, Raise, StartTimer, StopRuns
from .resume import resume
from .state import Admission, Order, Stage, Start
from .states import OrderState, Outcome, objection
from .steps import advance, job_step
from .targets import labelled
from .transition import Transition

ACTIONS: dict[type[events.Event], str] = {events.Resume: "resume", events.Suspend: "suspend", events.Cancel: "cancel"}


def apply(order: Order, event: events.Event) -> list[Effect]:
    """Moves `order` on by one event. A refusal is raised before anything has changed."""
    transition, state = Transition(order), order.state
    if (action := ACTIONS.get(type(event))) and (cause := objection(action, state.shown)):
        raise WrongState(cause)
    if state.outcome and not isinstance(event, events.Confirm | events.Rerun | events.RunReturned):
        return []
    HANDLERS[type(event)](transition, event)
    if not state.cancelled:
        advance(transition)
    elif not state.runs and not (state.children and state.children.open):
        transition.leave(Outcome.FAILED)
    if state.places:
        admission.mind_place(transition)
    if state.shown is OrderState.FAILED and not transition.listed and state.failure:
        several = isinstance(transition.node.step, Stream)
        transition.emit(ListFailures(streams.failures(order, transition.node) if several else [state.failure]))
    return transition.effects


def _created(transition: Transition, event: events.Created) -> None:
    workflow, state = transition.order.graph.workflow, transition.state
    if state.home:
        return
    first = labelled(transition.order.graph, event.at) if event.at else transition.order.graph.steps[0]
    state.at, state.places = first.key, workflow.max_parallel or 0
    if event.wait > 0:
        state.pending = True
        transition.emit(StartTimer(START, event.wait))
    elif workflow.serial:
        state.admission = Admission.BEHIND
    if workflow.deadline:
        transition.emit(StartTimer(DEADLINE, max(event.wait, 0) + workflow.deadline))
    if first.stream:
        streams.resume_at(transition, first, inside=False)


def _run_ended(transition: Transition, event: events.RunEnded) -> None:
    with job_step(transition, event.step) as (node, step_state):
        jobs.run_ended(transition, node, step_state, event)


def _run_withdrawn(transition: Transition, event: events.RunWithdrawn) -> None:
    transition.state.runs -= 1
    with job_step(transition, event.step) as (node, step_state):
        jobs.launch(transition, node, step_state)


def _timer_due(transition: Transition, event: events.TimerDue) -> None:
    state, workflow = transition.state, transition.order.graph.workflow
    if event.key == START:
        state.pending = False
        if workflow.serial:
            state.admission = Admission.BEHIND
    elif event.key == DEFER:
        state.pending = False
    elif event.key == DEADLINE:
        text = f"Not finished within its deadline of {show_duration(workflow.deadline or 0)}"
        transition.note(f"{text}.")
        transition.emit(Raise("error", text, final=True))
    elif event.key == RETRY:
        transition.try_again()
    elif event.key == SPAWN:
        forks.spawn(transition, transition.node)
    else:
        with job_step(transition, event.key) as (node, step_state):
            assert step_state.stage is Stage.DELAY
            jobs.launch(transition, node, step_state)


def _defer(transition: Transition, _: events.Defer) -> None:
    transition.state.pending = True
    transition.emit(StartTimer(DEFER, 0))


def _admitted(transition: Transition, _: events.Admitted) -> None:
    transition.state.admission = {Admission.BEHIND: Admission.FREE, Admission.QUEUED: Admission.PLACED}.get(
        transition.state.admission, transition.state.admission
    )


def _hold(transition: Transition, event: events.Hold) -> None:
    if transition.state.start is not Start.DONE:
        transition.state.start = Start.HELD if event.held else Start.NOT_YET
        if event.held and transition.state.runs:
            transition.emit(StopRuns(kill=False))


def _parent_resumed(transition: Transition, event: events.ParentResumed) -> None:
    if transition.state.shown is OrderState.SUSPENDED:
        resume(transition, events.Resume(fresh=event.fresh))
    else:
        transition.state.suspended = False
        forks.resume_children(transition, event.fresh)


HANDLERS: dict[type[events.Event], Callable[[Transition, Any], None]] = {
    events.Created: _created,
    events.RunEnded: _run_ended,
    events.RunWithdrawn: _run_withdrawn,
    events.RunReturned: interventions.take_back,
    events.TimerDue: _timer_due,
    events.Defer: _defer,
    events.Admitted: _admitted,
    events.Hold: _hold,
    events.ChildChanged: forks.child_changed,
    events.Suspend: interventions.suspend,
    events.Cancel: interventions.cancel,
    events.Resume: resume,
    events.ParentResumed: _parent_resumed,
    events.Confirm: interventions.confirm,
    events.Rerun: interventions.rerun,
}
