"""What ends the wait for an approval: a yes, a no, or its timeout."""

from orchestration.language import ClockTime, Stream
from orchestration.language.conditions import show_limit
from orchestration.refusals import WrongState

from . import approvals, history, jobs, streams
from .effects import Raise, Record
from .events import Approve, Reject
from .questions import AGAIN, Question
from .resume import drop_next_runs
from .state import Failure, Stage, State, StepStatus
from .states import Outcome, Phase
from .steps import job_step
from .transition import Transition


def why_not_answerable(state: State) -> str:
    """Returns "" if the order waits for an approval."""
    return "" if state.approvals and state.approvals.asked else "It does not wait for an approval."


def approve(transition: Transition, event: Approve) -> None:
    question = _take_question(transition, event.step)
    text = approvals.text_of(question, transition.order)
    transition.emit(Record(history.Approved(question.step, text, event.reason), event.actor))
    if event.step == AGAIN:
        assert transition.state.approvals
        del transition.state.approvals.again[0]
        return
    with job_step(transition, event.step) as (node, step_state):
        step_state.waits_for = None
        if node.job:
            step_state.approved = True
            jobs.launch(transition, node, step_state)
        else:
            step_state.stage = Stage.DONE
            del transition.state.step_states[node.key]


def reject(transition: Transition, event: Reject) -> None:
    question = _take_question(transition, event.step)
    text = approvals.text_of(question, transition.order)
    transition.emit(Record(history.Rejected(question.step, text, event.reason), event.actor))
    _fail(transition, event.step, f"Rejected by {event.actor}" + (f": {event.reason}" if event.reason else ""))


def timed_out(transition: Transition, key: str) -> None:
    state = transition.state
    if not (state.approvals and key in state.approvals.asked):
        return  # Another wait that came due at the same time has ended this one.
    timeout: float | ClockTime | None = _take_question(transition, key).timeout
    if key != AGAIN and (approval := transition.order.graph.nodes[key].approval):
        timeout = approval.timeout
    if isinstance(timeout, ClockTime):
        state.approvals.timed_out.append(key)
    _fail(transition, key, f"Timed out ({show_limit(timeout)}) waiting for an approval")


def _take_question(transition: Transition, key: str) -> Question:
    question = approvals.open_questions(transition.order.graph, transition.state).get(key)
    if question is None:
        raise WrongState(why_not_answerable(transition.state) or f"It does not wait for an approval at {key}.")
    approvals.withdraw(transition, key)
    return question


def _fail(transition: Transition, key: str, text: str) -> None:
    if key == AGAIN:
        _fail_where_it_stands(transition, text)
        return
    with job_step(transition, key) as (node, step_state):
        failure = Failure(key, Phase.WORKFLOW, text)
        step_state.stage, step_state.failure = Stage.FAILED, failure
        step_state.waits_for, step_state.tentative = None, False
        transition.emit(Raise("error", text, final=transition.is_final(node, failure), failure=failure))


def _fail_where_it_stands(transition: Transition, text: str) -> None:
    """No `try` or `retry` handles this failure, since their jobs would run with the values that were turned down."""
    state = transition.state
    failure, here = Failure(state.at, Phase.WORKFLOW, text), transition.order.graph.nodes.get(state.at)
    transition.emit(Raise("error", text, final=True, failure=failure))
    transition.record(history.Failed(failure))
    if here is None:
        state.failure = failure
        transition.leave(Outcome.FAILED)
        return
    if state.step_status is not StepStatus.BEFORE:
        drop_next_runs(transition, here)
    elif isinstance(here.step, Stream):
        streams.clear(transition, here)  # A resume must not find what its jobs did in an earlier pass.
        state.failed_members = 0
    elif here.wait:
        state.step_states.pop(here.key, None)
    state.step_status, state.failure, state.busy_members = StepStatus.FAILED, failure, 0
