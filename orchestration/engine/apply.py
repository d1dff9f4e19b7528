"""The engine's entry point: it applies one event to one order."""

from typing import assert_never

from orchestration.language import ClockTime, Stream
from orchestration.language.clock_times import period_or_clock_time
from orchestration.language.conditions import show_limit
from orchestration.refusals import WrongState

from . import (
    admission,
    answers,
    approvals,
    calls,
    conditions,
    events,
    forks,
    guards,
    history,
    holds,
    interventions,
    jobs,
    latest_starts,
    repeats,
    stream_limits,
    streams,
    units,
)
from .effects import Effect, ListFailures, OfferUnits, Raise, StopRuns
from .resume import resume
from .state import Order, Stage
from .states import OrderState, Outcome, objection
from .steps import advance, job_step
from .targets import labelled
from .transition import Transition
from .waits import WaitKind

ACTIONS: dict[type[events.Event], str] = {events.Resume: "resume", events.Suspend: "suspend", events.Cancel: "cancel"}


def apply(order: Order, event: events.Event) -> list[Effect]:
    """Moves `order` on by one event. A refusal is raised before anything has changed."""
    transition, state = Transition(order), order.state
    if (action := ACTIONS.get(type(event))) and (cause := objection(action, state.shown)):
        raise WrongState(cause)
    if state.outcome and not isinstance(event, events.Release | events.Confirm | events.Rerun | events.RunReturned):
        return []
    was_complete = bool(state.units) and units.is_complete(state)
    _handle(transition, event)
    if not state.cancelled:
        advance(transition)
    elif not state.runs and not state.has_open_children and not (state.units and state.units.lost_runs):
        transition.leave(Outcome.FAILED)
    if state.approvals:
        approvals.update(transition)
    if state.units:
        units.update(transition, was_complete)
    if state.places:
        admission.update_place(transition)
    if state.shown is OrderState.FAILED and not transition.listed and state.failure:
        several = streams.failures(order, transition.node) if isinstance(transition.node.step, Stream) else []
        transition.emit(ListFailures(several or [state.failure]))
    return transition.effects


def _handle(transition: Transition, event: events.Event) -> None:
    match event:
        case events.RunEnded():
            with job_step(transition, event.step) as (node, step_state):
                jobs.run_ended(transition, node, step_state, event)
        case events.Created():
            _created(transition, event)
        case events.WaitOver():
            _wait_over(transition, event)
        case events.ConditionMet():
            conditions.met(transition, event)
        case events.ConditionBroken():
            conditions.broken(transition, event)
        case events.Release():
            conditions.release(transition, event)
        case events.Approve():
            answers.approve(transition, event)
        case events.Reject():
            answers.reject(transition, event)
        case events.ChildChanged():
            forks.child_changed(transition, event)
        case events.CallRefused():
            calls.refused(transition, event)
        case events.RunWithdrawn():
            transition.state.runs -= 1
            units.give_back_for_job(transition, event.step)
            with job_step(transition, event.step) as (node, step_state):
                jobs.launch(transition, node, step_state)
        case events.RunReturned():
            interventions.take_back(transition, event)
        case events.StartTrial():
            holds.let_past_breakers(transition, events.BreakerPass.ALL)
            _wait_over(transition, events.WaitOver(WaitKind.BREAKER, event.step))
        case events.RunKnownDead():
            step_state = transition.order.step_state(transition.order.graph.nodes[event.step])
            units.forget_lost_run(transition, event.step, has_run=step_state.stage is Stage.RUN)
        case events.PriorityChanged():
            transition.state.priority = event.priority
            if transition.state.units:
                transition.emit(OfferUnits())
        case events.Defer():
            units.begin_to_track(transition.order)  # For a new child, this event takes the place of `Created`.
            transition.start_wait(WaitKind.DEFERRED)
        case events.WorkflowDisabled():
            _hold_unless_started(transition)
        case events.Suspend():
            interventions.suspend(transition, event)
        case events.Cancel():
            interventions.cancel(transition, event)
        case events.Resume():
            resume(transition, event)
        case events.ParentResumed():
            _parent_resumed(transition, event)
        case events.Confirm():
            interventions.confirm(transition, event)
        case events.Rerun():
            interventions.rerun(transition, event)
        case _:
            assert_never(event)


def _created(transition: Transition, event: events.Created) -> None:
    graph, state = transition.order.graph, transition.state
    units.begin_to_track(transition.order)
    if state.branch_key:
        return  # The child for a branch gets its position from its parent.
    first = labelled(graph, event.at) if event.at else graph.steps[0]
    if event.at:
        guards.check_start(first)
    state.at = first.key
    if not state.part:
        state.priority = graph.workflow.priority if event.priority is None else event.priority
    admission.set_limit(state, graph.workflow)
    if event.held:
        transition.record(history.Held())
        transition.start_wait(WaitKind.DISABLED_WORKFLOW)
    if event.wait > 0:
        transition.start_wait(WaitKind.START_TIME, event.wait)
    elif graph.workflow.serial:
        transition.start_wait(WaitKind.SERIAL_LINE)
    elif event.deferred:
        transition.start_wait(WaitKind.DEFERRED)
    if graph.has_time_limits:
        latest_starts.order_created(transition, event)
    if (deadline := graph.workflow.deadline_for(event.schedule)) and not event.past_deadline:
        if deadline != graph.workflow.deadline:
            state.schedule_deadline = show_limit(deadline)
        due = deadline if isinstance(deadline, ClockTime) else max(event.wait, 0) + deadline
        transition.start_wait(WaitKind.DEADLINE, due)


def _wait_over(transition: Transition, event: events.WaitOver) -> None:
    workflow = transition.order.graph.workflow
    transition.end_wait(event.kind, event.step)
    match event.kind:
        case WaitKind.START_TIME:
            if workflow.serial:
                transition.start_wait(WaitKind.SERIAL_LINE)
        case WaitKind.RETRY_DELAY:
            transition.try_again()
        case WaitKind.RERUN_DELAY:
            with job_step(transition, event.step) as (node, step_state):
                assert step_state.stage is Stage.DELAY
                jobs.launch(transition, node, step_state)
        case WaitKind.HOLD | WaitKind.BREAKER:
            with job_step(transition, event.step) as (node, step_state):
                assert step_state.waits_for is event.kind
                jobs.launch(transition, node, step_state)
        case WaitKind.REPEAT:
            with job_step(transition, event.step) as (node, step_state):
                repeats.time_has_come(transition, node, step_state)
        case WaitKind.STREAM_LIMIT:  # Only a preview ends this wait from outside.
            with job_step(transition, event.step) as (node, step_state):
                stream_limits.leave_queue(transition, node, step_state)
                jobs.launch(transition, node, step_state, has_place=True)
        case WaitKind.TIME_LIMIT:
            latest_starts.time_has_come(transition)
        case WaitKind.DEADLINE:
            own = transition.state.schedule_deadline
            missed = history.DeadlineMissed.of(period_or_clock_time(own) if own else workflow.deadline or 0)
            transition.record(missed)
            transition.emit(Raise("error", missed.sentence().removesuffix("."), final=True, missed_deadline=True))
        case WaitKind.WORKFLOW | WaitKind.FILE | WaitKind.EVENT | WaitKind.TIME | WaitKind.COMMAND:
            conditions.met(transition, events.ConditionMet(event.step))
        case WaitKind.WAIT_DEADLINE:
            conditions.deadline_passed(transition, event.step)
        case WaitKind.WAIT_TIMEOUT:
            conditions.timed_out(transition, event.step)
        case WaitKind.APPROVAL:
            answers.timed_out(transition, event.step)
        case WaitKind.PLACE:
            admission.take_place(transition.state)
        case WaitKind.UNITS if event.step:
            with job_step(transition, event.step) as (node, step_state):
                jobs.launch_with_units(transition, node, step_state)
        case WaitKind.UNITS:
            units.take_for_block(transition)
        case WaitKind.PARENTS_UNITS:
            transition.units.left_parents = False
        case WaitKind.MORE_CHILDREN:
            forks.spawn(transition, transition.node)
        case WaitKind.SERIAL_LINE | WaitKind.DISABLED_WORKFLOW | WaitKind.DEFERRED:
            pass  # Without the wait, the order simply goes on.
        case WaitKind.STOP_CHILDREN | WaitKind.RESUME_CHILDREN:
            pass  # The store tells the children, and the parent hears from each of them.
        case _:
            assert_never(event.kind)


def _hold_unless_started(transition: Transition) -> None:
    if not transition.state.started:
        transition.start_wait(WaitKind.DISABLED_WORKFLOW)
        if transition.state.runs:
            transition.emit(StopRuns(kill=False))


def _parent_resumed(transition: Transition, event: events.ParentResumed) -> None:
    if transition.state.shown is OrderState.SUSPENDED:
        resume(transition, events.Resume(fresh=event.fresh))
    else:
        transition.state.suspended = False
        forks.resume_children(transition, event.fresh)
