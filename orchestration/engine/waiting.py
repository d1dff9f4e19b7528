"""Starts and stops the waits of a `wait` step, or of a stream's job that has `wait`.

Each condition that is missing has a wait of its own, and so have the deadline and the timeout. `conditions` handles
their ends.
"""

from orchestration.language import ClockTime, Condition, TimeCondition

from .graph import Node
from .state import Stage, StepState, WaitProgress
from .transition import Transition
from .waits import KIND_OF_CONDITION, WaitKind, condition_key


def must_wait(node: Node, step_state: StepState) -> bool:
    return bool(node.wait and (step_state.wait is None or step_state.wait.missing))


def same_conditions(old: Node, new: Node) -> bool:
    return (old.wait and old.wait.conditions) == (new.wait and new.wait.conditions)


def is_held_by_wait(step_state: StepState) -> bool:
    """Returns whether the step waits, or has failed while it waited."""
    return bool(step_state.wait and step_state.wait.missing) and step_state.stage in (Stage.AT_WAIT, Stage.FAILED)


def missing_conditions(node: Node, step_state: StepState) -> dict[int, Condition]:
    assert node.wait
    return {index: node.wait.conditions[index] for index in step_state.wait.missing} if step_state.wait else {}


def hold(transition: Transition, node: Node, step_state: StepState) -> None:
    """Notes that the step's conditions stand in its way, so that an operator can release it."""
    assert node.wait
    step_state.wait = step_state.wait or WaitProgress(list(range(len(node.wait.conditions))))
    transition.state.held_by_wait.add(node.key)


def start(transition: Transition, node: Node, step_state: StepState) -> None:
    """A condition that was met before a resume stays met."""
    hold(transition, node, step_state)
    assert node.wait
    assert step_state.wait
    step_state.stage = Stage.AT_WAIT
    for index, condition in missing_conditions(node, step_state).items():
        due = condition.time if isinstance(condition, TimeCondition) else None
        transition.start_wait(KIND_OF_CONDITION[type(condition)], due, condition_key(node.key, index))
    # After a resume a duration counts afresh, but a clock time that has struck does not strike again.
    if node.wait.deadline and not (step_state.wait.overdue and isinstance(node.wait.deadline, ClockTime)):
        transition.start_wait(WaitKind.WAIT_DEADLINE, node.wait.deadline, node.key)
    if node.wait.timeout and not (step_state.wait.timed_out and isinstance(node.wait.timeout, ClockTime)):
        transition.start_wait(WaitKind.WAIT_TIMEOUT, node.wait.timeout, node.key)


def stop(transition: Transition, node: Node, step_state: StepState) -> None:
    assert node.wait
    for index, condition in missing_conditions(node, step_state).items():
        transition.end_wait(KIND_OF_CONDITION[type(condition)], condition_key(node.key, index))
    if node.wait.deadline:
        transition.end_wait(WaitKind.WAIT_DEADLINE, node.key)
    if node.wait.timeout:
        transition.end_wait(WaitKind.WAIT_TIMEOUT, node.key)
