"""Takes an order from step to step until it has something to wait for."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import assert_never

from orchestration.hidden_text import all_revealed, hidden_parts
from orchestration.language import (
    ExpressionError,
    Fail,
    Finish,
    ForEach,
    Fork,
    If,
    JobStep,
    Post,
    Retry,
    Stream,
    Try,
    WaitStep,
    evaluate,
)
from orchestration.language.expressions import names_in
from orchestration.language.steps import Approve, Call, NeedsBlock

from . import approvals, forks, history, jobs, latest_starts, stream_limits, streams, waiting
from .effects import PostEvent, Raise, RunContext
from .graph import END, Node
from .state import Failure, Stage, StepState, StepStatus
from .states import Outcome, Phase
from .transition import Transition, values_for


def advance(transition: Transition) -> None:
    _go_on(transition)
    while transition.too_late or stream_limits.next_to_go(transition):
        latest_starts.leave_out_refused_steps(transition)
        while node := stream_limits.next_to_go(transition):
            step_state = transition.order.step_state(node)
            stream_limits.leave_queue(transition, node, step_state)
            jobs.launch(transition, node, step_state, has_place=True)
        if not transition.too_late:
            _go_on(transition)


def _go_on(transition: Transition) -> None:
    state = transition.state
    if state.blocked and transition.ask_to_start():
        _start_blocked_steps(transition)
    while state.step_status is StepStatus.BEFORE and not state.outcome and not transition.halted:
        if state.time_limits and (state.time_limits.is_cut_short or latest_starts.is_too_late_for_step(transition)):
            latest_starts.give_up(transition)
        elif state.at == END:
            transition.leave(Outcome.SUCCESSFUL)
        elif transition.ask_to_start():
            state.step_status = StepStatus.INSIDE
            _enter(transition, transition.node)
        else:
            break


@contextmanager
def job_step(transition: Transition, key: str) -> Iterator[tuple[Node, StepState]]:
    """Yields a job step for the body to change. If it is then done or has failed, the order moves on accordingly."""
    node = transition.order.graph.nodes[key]
    step_state = transition.order.step_state(node)
    if node.stream:
        with streams.changing(transition, node, step_state):
            yield node, step_state
        return
    yield node, step_state
    if transition.state.cancelled:
        return
    if step_state.stage is Stage.DONE:
        transition.go_to(node.after)
    elif step_state.stage is Stage.FAILED and step_state.failure:
        transition.fail(step_state.failure)


def _start_blocked_steps(transition: Transition) -> None:
    nodes = [transition.order.graph.nodes[key] for key in transition.state.blocked]
    transition.state.blocked = []
    transition.order.parts([node.key for node in nodes if node.stream])
    for node in nodes:
        if node.job:
            jobs.launch(transition, node, transition.order.step_state(node))
        else:
            forks.spawn(transition, node)


def _enter(transition: Transition, node: Node) -> None:
    if rehearsal := transition.order.rehearsal:
        rehearsal.entered.append(node)
    match step := node.step:
        case JobStep() if node.stream:
            streams.resume_at(transition, node, inside=False)  # The order was submitted to start at this job.
        case JobStep():
            jobs.begin(transition, node, transition.order.step_state(node))
        case Retry() | Try():
            transition.state.tries.pop(node.key, None)
            transition.go_into(node, "steps")
        case NeedsBlock():
            transition.go_into(node, "steps")  # The order asks for the units when it is about to start the first.
        case If() if rehearsal and node.key in rehearsal.assumed:
            transition.go_into(node, "then" if rehearsal.assumed[node.key] else "else")
        case If():
            _choose(transition, node, step)
        case Finish():
            _finish(transition, node, step)
        case Fail():
            transition.fail_with(step.message)
        case Fork() | ForEach() | Call():
            forks.enter(transition, node)
        case Stream():
            streams.enter(transition, node)
        case WaitStep():
            step_state = transition.state.step_states[node.key] = StepState()
            waiting.start(transition, node, step_state)
        case Approve():
            step_state = transition.state.step_states[node.key] = StepState()
            approvals.ask(transition, node, step_state)
        case Post():
            transition.emit(PostEvent(step.event))
            transition.record(history.Posted(node.key, step.event))
            transition.go_to(node.after)
        case _:
            assert_never(step)


def _choose(transition: Transition, node: Node, step: If) -> None:
    context = RunContext(transition.order.date, transition.tries_at(node), transition.state.return_code)
    variables = transition.order.variables
    try:
        holds = evaluate(step.condition, values_for(context, all_revealed(variables)))
    except ExpressionError as error:
        # The error would quote the value.
        secret = [name for name in names_in(step.condition) if hidden_parts(variables.get(name, ""))]
        why = f"a value does not fit, and is not shown since {secret[0]} holds a secret" if secret else error
        transition.fail_with(f"'{step.condition}' cannot be worked out: {why}")
    else:
        transition.go_into(node, "then" if holds else "else")


def _finish(transition: Transition, node: Node, step: Finish) -> None:
    outcome = Outcome(step.outcome)
    if outcome is Outcome.FAILED and not any(arm == "catch" for _, arm in node.blocks()):
        failure = Failure(node.key, Phase.WORKFLOW, step.message or "Finished as failed")
        # In a child, the parent's step fails next and says whether that is final.
        transition.emit(Raise("error", failure.text, final=not transition.state.part, failure=failure))
    transition.state.message = step.message
    transition.leave(outcome)
