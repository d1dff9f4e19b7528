"""Everything that an order can wait for.

Each wait is stored as one row with a kind. That row is what wakes the order, and what the console explains it by.
The engine starts a wait with `Transition.start_wait`, and hears of its end through the event `WaitOver`.
"""

from enum import StrEnum
from typing import NamedTuple

from orchestration.language import (
    CommandCondition,
    Condition,
    EventCondition,
    FileCondition,
    TimeCondition,
    WorkflowCondition,
)

from .graph import StepGraph


class WaitKind(StrEnum):
    # These end at a due time.
    START_TIME = "start_time"
    RETRY_DELAY = "retry_delay"
    RERUN_DELAY = "rerun_delay"  # This one belongs to a step, so several jobs of a stream can each have one.
    DEADLINE = "deadline"  # The order goes on meanwhile.
    TIME_LIMIT = "time_limit"  # This is the next `latest_start` or `finish_by`. The order goes on meanwhile.
    REPEAT = "repeat"  # A stream's job waits for its next run under `repeat_every`.

    # A stream's job waits for this until fewer than the stream's `max_parallel` run. The engine ends it by itself.
    STREAM_LIMIT = "stream_limit"

    # These end when another order makes room, or an operator enables the workflow.
    SERIAL_LINE = "serial_line"
    PLACE = "place"  # under max_parallel
    DISABLED_WORKFLOW = "disabled_workflow"
    UNITS = "units"  # These are of resources. A job's wait belongs to its step, and a block's to the whole order.
    PARENTS_UNITS = "parents_units"  # A child that was resumed waits until its parent has its block's units again.

    # A job step waits for these before it gets its run. They end when the hold is over, or the breaker has closed.
    HOLD = "hold"
    BREAKER = "breaker"

    # These are the conditions of a step's `wait`. Each has a `condition_key` in place of the step's key.
    WORKFLOW = "workflow"
    FILE = "file"
    EVENT = "event"
    TIME = "time"
    COMMAND = "command"
    # These limit a step's `wait`, and end at a due time.
    WAIT_DEADLINE = "wait_deadline"
    WAIT_TIMEOUT = "wait_timeout"

    # A person ends this. Its due time is its timeout. It belongs to a step, or to the whole order if it is asked again.
    APPROVAL = "approval"

    # These are work that did not fit into its transaction. They end as soon as a worker gets to them.
    DEFERRED = "deferred"
    MORE_CHILDREN = "more_children"
    STOP_CHILDREN = "stop_children"
    RESUME_CHILDREN = "resume_children"


class HeldBy(NamedTuple):
    """The hold or circuit breaker that keeps a job from starting."""

    kind: WaitKind
    resource: str  # All who wait for it have this in their row.
    id: int
    label: str  # This is the hold's reason, or the rule's name.


# An order with one of these is shown as pending.
PENDING = frozenset({WaitKind.START_TIME, WaitKind.DEFERRED})
# An order with one of these starts nothing.
HALTING = PENDING | {WaitKind.SERIAL_LINE, WaitKind.DISABLED_WORKFLOW}
# Stopping comes first, so that a cancel ends a family's growth.
BACKLOG = (WaitKind.STOP_CHILDREN, WaitKind.RESUME_CHILDREN, WaitKind.MORE_CHILDREN, WaitKind.DEFERRED)

KIND_OF_CONDITION: dict[type[Condition], WaitKind] = {
    WorkflowCondition: WaitKind.WORKFLOW,
    FileCondition: WaitKind.FILE,
    EventCondition: WaitKind.EVENT,
    TimeCondition: WaitKind.TIME,
    CommandCondition: WaitKind.COMMAND,
}
CONDITIONS = frozenset(KIND_OF_CONDITION.values())
WAIT_LIMITS = frozenset({WaitKind.WAIT_DEADLINE, WaitKind.WAIT_TIMEOUT})


def condition_key(step: str, index: int) -> str:
    return f"{step}/{index}"


def split_condition_key(key: str) -> tuple[str, int]:
    step, _, index = key.rpartition("/")
    return step, int(index)


def condition_at(graph: StepGraph, key: str) -> Condition:
    step, index = split_condition_key(key)
    wait = graph.nodes[step].wait
    assert wait
    return wait.conditions[index]
