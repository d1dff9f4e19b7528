"""What ends a step's wait: its conditions are met, an operator releases it, it times out, or a command is broken."""

from orchestration.hidden_text import masked
from orchestration.language import FileCondition
from orchestration.language.conditions import show_limit
from orchestration.refusals import Invalid, WrongState

from . import history, jobs, waiting
from .effects import Raise, Record
from .events import ConditionBroken, ConditionMet, Release
from .graph import Node
from .state import Failure, Order, Stage, State, StepState, StepStatus
from .states import Phase, RunState
from .steps import job_step
from .transition import Transition
from .waits import KIND_OF_CONDITION, split_condition_key

MOST_NAMED = 5


def met(transition: Transition, event: ConditionMet) -> None:
    key, index = split_condition_key(event.key)
    if index not in _still_missing(transition.order, key):
        return
    with job_step(transition, key) as (node, step_state):
        assert node.wait
        assert step_state.wait
        condition = node.wait.conditions[index]
        transition.end_wait(KIND_OF_CONDITION[type(condition)], event.key)
        step_state.wait.missing.remove(index)
        found = masked(event.found)[: history.LONGEST_FINDING]
        transition.record(
            history.ConditionMet(key, condition.summary, event.by_order, found, not step_state.wait.missing)
        )
        if isinstance(condition, FileCondition) and condition.variable:
            transition.set_variables({condition.variable: event.found})
        if not step_state.wait.missing:
            _go_past(transition, node, step_state)


def broken(transition: Transition, event: ConditionBroken) -> None:
    key, index = split_condition_key(event.key)
    if index in _still_missing(transition.order, key):
        with job_step(transition, key) as (node, step_state):
            _fail(transition, node, step_state, event.text)


def deadline_passed(transition: Transition, key: str) -> None:
    if _still_missing(transition.order, key):
        node = transition.order.graph.nodes[key]
        step_state = transition.order.step_state(node)
        assert node.wait
        assert step_state.wait
        step_state.wait.overdue, missing = True, describe_missing(node, step_state)
        missed = history.WaitOverdue(key, missing, show_limit(node.wait.deadline))
        transition.record(missed)
        transition.emit(Raise("error", missed.sentence().removesuffix("."), final=True))


def timed_out(transition: Transition, key: str) -> None:
    if _still_missing(transition.order, key):
        with job_step(transition, key) as (node, step_state):
            assert node.wait
            assert step_state.wait
            step_state.wait.timed_out, limit = True, show_limit(node.wait.timeout)
            text = f"Timed out ({limit}) waiting for {describe_missing(node, step_state)}"
            _fail(transition, node, step_state, text)


def why_not_releasable(state: State) -> str:
    """Returns "" if the order stands at a wait that it can be released from."""
    if state.cancelled:
        return "It is being cancelled."
    if state.step_status is StepStatus.RETRYING:
        return "It waits for its next try, and not at a `wait`."
    return "" if state.held_by_wait else "It does not stand at a `wait`."


def release(transition: Transition, event: Release) -> None:
    """Only the waits that hold the order now are passed, and none that it reaches because of that."""
    order, state = transition.order, transition.state
    if cause := why_not_releasable(state):
        raise WrongState(cause)
    keys = sorted(state.held_by_wait)
    if event.step:
        if not (chosen := order.graph.find(event.step)):
            raise Invalid(f"No step has the label {event.step[:100]!r}.")
        if chosen.key not in keys:
            raise WrongState(f"It does not wait at {event.step}, but at {_listed(keys)}.")
        keys = [chosen.key]
    transition.reopen()
    for key in keys:
        if key in state.held_by_wait:  # Releasing a member that had timed out makes its followers' verdicts open again.
            with job_step(transition, key) as (node, step_state):
                missing = describe_missing(node, step_state)
                transition.emit(Record(history.WaitReleased(key, missing, event.reason), event.actor))
                _go_past(transition, node, step_state)


def describe_missing(node: Node, step_state: StepState) -> str:
    return _listed([condition.summary for condition in waiting.missing_conditions(node, step_state).values()])


def _listed(words: list[str]) -> str:
    *first, last = words if len(words) <= MOST_NAMED else [*words[:MOST_NAMED], f"{len(words) - MOST_NAMED} more"]
    return f"{', '.join(first)} and {last}" if first else last


def _still_missing(order: Order, key: str) -> list[int]:
    """It is empty if the step no longer waits. Several of its waits can come due together, and the first decides."""
    if key not in order.state.held_by_wait:
        return []
    step_state = order.step_state(order.graph.nodes[key])
    return step_state.wait.missing if step_state.wait and step_state.stage is Stage.AT_WAIT else []


def _go_past(transition: Transition, node: Node, step_state: StepState) -> None:
    assert step_state.wait
    tentative = step_state.tentative
    jobs.clear(transition, node, step_state)
    step_state.wait.missing, step_state.tentative = [], tentative
    if node.job:
        jobs.launch(transition, node, step_state)
    else:
        step_state.stage = Stage.DONE
        del transition.state.step_states[node.key]


def _fail(transition: Transition, node: Node, step_state: StepState, text: str) -> None:
    waiting.stop(transition, node, step_state)
    failure = step_state.failure = Failure(node.key, Phase.WORKFLOW, text)
    # To its followers in a stream, this is a job that could not start.
    step_state.stage, step_state.result, step_state.tentative = Stage.FAILED, RunState.FAIL, False
    transition.emit(Raise("error", text, final=transition.is_final(node, failure), failure=failure))
