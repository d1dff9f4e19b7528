"""Finds out what would run after an action. It asks the engine itself, lets every job succeed, and stores nothing."""

from collections import deque
from dataclasses import dataclass, field

from orchestration.hidden_text import masked
from orchestration.language import Stream

from .apply import apply
from .effects import Effect, Spawn, StartRun
from .events import ChildChanged, Event, RunEnded, WaitOver
from .state import ChildCounts, Order, Stage, StepStatus
from .states import OrderState, Outcome, RunState
from .waits import WaitKind

LONGEST = 200
MOST_WAITS = 1000  # A retry around a `fail` step would go round for ever.


@dataclass
class Preview:
    steps: list[str] = field(default_factory=list)  # These jobs and forks would run.
    branches: dict[str, list[str]] = field(default_factory=dict)  # Each fork would make these branches.
    restart: bool = False  # The first job would run as a restart.
    checkpoint: str | None = None  # It would start from this checkpoint.
    cut: bool = False  # More would run than is listed.
    failure: str = ""  # The order would stop as failed even so, as at a `fail` step.


def preview(order: Order, action: Event) -> Preview:
    """Changes `order`, which must be a copy. Raises the refusal that the action itself would meet."""
    seen, events = Preview(), deque([action])
    for _ in range(MOST_WAITS):
        while events and len(seen.steps) <= LONGEST:
            events += filter(None, (_answer(effect, seen) for effect in apply(order, events.popleft())))
        if events or not (awaited := _awaited(order, seen)):
            break
        events.append(awaited)
    seen.cut = bool(events) or len(seen.steps) > LONGEST
    if order.state.step_status is StepStatus.FAILED and order.state.failure:
        seen.failure = order.state.failure.text
    del seen.steps[LONGEST:]
    return seen


def _answer(effect: Effect, seen: Preview) -> Event | None:
    if isinstance(effect, StartRun):
        if not seen.steps and effect.context.restart:
            checkpoint = effect.context.restart.checkpoint
            seen.restart, seen.checkpoint = True, checkpoint and masked(checkpoint)
        if not effect.recovery:
            seen.steps.append(effect.step)
        return RunEnded(effect.step, 0, RunState.SUCC, code=0)
    if isinstance(effect, Spawn):
        _branches_of(effect.state.branch_key.partition("/")[0], seen).append(effect.branch)
        return _child_succeeded(effect.state.part)
    return None


def _awaited(order: Order, seen: Preview) -> Event | None:
    """Returns the event that would get the order going again without an operator."""
    state = order.state
    if state.outcome or state.step_status is StepStatus.FAILED:
        return None
    if waits := state.waits - {WaitKind.DEADLINE, WaitKind.MORE_CHILDREN}:
        return WaitOver(min(waits))
    if state.children:
        _branches_of(state.at, seen)
        return _for_children(state.children)
    node = order.graph.nodes[state.at]
    step_states = order.members(node) if isinstance(node.step, Stream) else [(node, order.step_state(node))]
    delayed = (each.key for each, step_state in step_states if step_state.stage is Stage.DELAY)
    return next((WaitOver(WaitKind.RERUN_DELAY, key) for key in delayed), None)


def _for_children(children: ChildCounts) -> Event:
    if not children.open:
        return WaitOver(WaitKind.MORE_CHILDREN)
    children.moving, children.failed, children.suspended = 1, 0, 0  # The children that exist succeed as one.
    return _child_succeeded("")


def _child_succeeded(part: str) -> ChildChanged:
    return ChildChanged(part, "", OrderState.WAITING, OrderState.FINISHED, Outcome.SUCCESSFUL, cancelled=False)


def _branches_of(fork: str, seen: Preview) -> list[str]:
    if fork not in seen.branches:
        seen.steps.append(fork)
    return seen.branches.setdefault(fork, [])
