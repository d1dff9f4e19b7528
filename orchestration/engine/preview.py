"""Finds out what would run after an action. It asks the engine itself, lets every job succeed, and stores nothing.

A job may set variables, so an `if` that comes after one is not decided yet. The engine is then asked again, once for
each way that the `if` can go.
"""

from collections import deque
from dataclasses import dataclass, field

from orchestration.hidden_text import masked
from orchestration.language import FileCondition, ForEach, Fork, If, Stream
from orchestration.language.expressions import names_in
from orchestration.language.scope import BUILT_IN
from orchestration.language.steps import Call

from . import conditions
from .apply import apply
from .effects import Effect, Spawn, StartCall, StartRun
from .events import Approve, ChildChanged, Event, Release, RunEnded, WaitOver
from .graph import Node
from .questions import AGAIN
from .state import ChildCounts, Order, Rehearsal, Stage, StepStatus
from .states import OrderState, Outcome, RunState
from .waits import WaitKind

LONGEST = 200
MOST_WAITS = 1000  # A retry around a `fail` step would go round for ever.
MOST_UNDECIDED = 25  # Both ways are tried for so many `if` steps.


@dataclass
class Preview:
    steps: list[str] = field(default_factory=list)  # These steps would run, if no job changed a variable.
    branches: dict[str, list[str]] = field(default_factory=dict)  # Each fork would make these branches.
    restart: bool = False  # The first job would run as a restart.
    checkpoint: str | None = None  # It would start from this checkpoint.
    kept_values: list[str] = field(default_factory=list)  # A restart would not take these active variables anew.
    waits: list[WaitKind] = field(default_factory=list)  # The order would wait for these before its first step.
    # It would come to these `wait`s, and they are taken to end. Each step has what is missing there, in words.
    conditions: dict[str, str] = field(default_factory=dict)
    cut: bool = False  # More would run than is listed.

    failure: str = ""  # The order would stop as failed even so, as at a `fail` step.
    outcome: Outcome | None = None  # The order would end with this outcome.
    message: str = ""  # A `finish` step would give this message.
    suspended: bool = False  # The order would stay suspended.

    undecided: list[str] = field(default_factory=list)  # These `if` and `for_each` steps depend on an earlier job.
    possible: list[str] = field(default_factory=list)  # Depending on those, these steps may run besides `steps`.
    uncertain: list[str] = field(default_factory=list)  # Depending on those, these among `steps` may not run.
    may_fail: bool = False  # Depending on those, the order may fail or end with a failed outcome.


def preview(order: Order, action: Event) -> Preview:
    """Leaves `order` as it is. Raises the refusal that the action itself would meet."""
    main = _Path(order, action, {})
    seen, paths, tried = main.seen, [main], set[str]()
    for path in paths:  # The list grows as other ways are found.
        for node in path.undecided:
            if isinstance(node.step, If) and node.key not in tried:
                tried.add(node.key)
                if len(tried) > MOST_UNDECIDED:
                    seen.cut = True
                else:
                    paths += [_Path(order, action, path.assumed | {node.key: holds}) for holds in (True, False)]
    undecided = dict.fromkeys(node for path in paths for node in path.undecided)
    loops = [node.key for node in undecided if isinstance(node.step, ForEach)]  # A job may fill or empty their lists.
    others = dict.fromkeys([*(key for path in paths for key in path.seen.steps), *loops])
    certain = set(seen.steps).intersection(*(path.seen.steps for path in paths)).difference(loops)
    seen.undecided = [node.key for node in undecided]
    seen.possible = [key for key in others if key not in seen.steps][:LONGEST]
    seen.uncertain = [key for key in dict.fromkeys(seen.steps) if key not in certain]
    seen.may_fail = any(path.seen.failure or path.seen.outcome is Outcome.FAILED for path in paths[1:])
    seen.cut = any(path.seen.cut for path in paths)
    return seen


class _Path:
    """One way through the steps. `assumed` says whether the conditions of some `if` steps hold."""

    def __init__(self, order: Order, action: Event, assumed: dict[str, bool]) -> None:
        self.assumed, self.seen = assumed, Preview()
        self.undecided: list[Node] = []
        self._rehearsal = Rehearsal(assumed)
        self._order = order.copy_for(self._rehearsal)
        self._a_job_has_ended = self._return_code_is_unknown = False
        self._play(action)
        self._note_the_end()

    def _play(self, action: Event) -> None:
        seen, events = self.seen, deque([action])
        for _ in range(MOST_WAITS):
            while events and len(seen.steps) <= LONGEST:
                events += filter(None, (_answer(effect, seen) for effect in self._apply(events.popleft())))
            if events or not (awaited := _awaited(self._order, seen)):
                break
            if isinstance(awaited, WaitOver) and not seen.steps and awaited.kind not in seen.waits:
                seen.waits.append(awaited.kind)
            events.append(awaited)
        seen.cut = bool(events) or len(seen.steps) > LONGEST
        del seen.steps[LONGEST:]

    def _apply(self, event: Event) -> list[Effect]:
        if isinstance(event, RunEnded):
            graph = self._order.graph
            codes = graph.workflow.jobs[graph.nodes[event.step].job].return_codes
            self._a_job_has_ended = True
            self._return_code_is_unknown |= codes.success | codes.warning != {0}
        elif isinstance(event, ChildChanged):
            step = self._order.graph.nodes[self._order.state.at].step
            self._a_job_has_ended |= isinstance(step, Fork | ForEach | Call) and bool(step.returns)
        elif isinstance(event, WaitOver) and event.kind in (WaitKind.HOLD, WaitKind.BREAKER):
            self._rehearsal.holds_are_over = True
        if isinstance(event, Release):  # A file's condition may set a variable, as a job may.
            self._a_job_has_ended |= any(map(self._sets_a_variable, self._order.state.held_by_wait))
        effects = apply(self._order, event)
        self.undecided += filter(self._depends_on_a_job, self._rehearsal.entered)
        self._rehearsal.entered.clear()
        return effects

    def _sets_a_variable(self, step: str) -> bool:
        wait = self._order.graph.nodes[step].wait
        return any(isinstance(each, FileCondition) and each.variable for each in (wait.conditions if wait else ()))

    def _depends_on_a_job(self, node: Node) -> bool:
        if not self._a_job_has_ended:
            return False
        if isinstance(node.step, If):
            names = set(names_in(node.step.condition))
            return bool(names.difference(BUILT_IN)) or ("return_code" in names and self._return_code_is_unknown)
        return isinstance(node.step, ForEach)

    def _note_the_end(self) -> None:
        seen, state = self.seen, self._order.state
        if state.step_status is StepStatus.FAILED and state.failure:
            seen.failure = state.failure.text
        seen.outcome, seen.message, seen.suspended = state.outcome, state.message, state.suspended


def _answer(effect: Effect, seen: Preview) -> Event | None:
    """Returns the event that would follow from an effect if all went well."""
    if isinstance(effect, StartRun):
        if restart := effect.context.restart:
            seen.kept_values += [name for name in restart.active if name not in seen.kept_values]
            if not seen.steps:
                seen.restart, seen.checkpoint = True, restart.checkpoint and masked(restart.checkpoint)
        if not effect.recovery:
            seen.steps.append(effect.step)
        return RunEnded(effect.step, 0, RunState.SUCC, code=0)
    if isinstance(effect, Spawn):
        _branches_of(effect.state.branch_key.partition("/")[0], seen).append(effect.branch)
        return _child_succeeded(effect.state.part)
    if isinstance(effect, StartCall):
        _branches_of(effect.state.part.partition("/")[0], seen).append(effect.workflow)
        return _child_succeeded(effect.state.part)
    return None


def _awaited(order: Order, seen: Preview) -> Event | None:
    """Returns the event that would get the order going again without an operator."""
    state = order.state
    if state.outcome or state.step_status is StepStatus.FAILED or state.shown is OrderState.SUSPENDED:
        return None
    if state.approvals and state.approvals.asked:
        key = state.approvals.asked[0]
        if key == AGAIN:
            seen.waits += [WaitKind.APPROVAL] * (WaitKind.APPROVAL not in seen.waits)
        else:
            seen.conditions[key] = " and ".join(filter(None, [seen.conditions.get(key), "an approval"]))
        return Approve(key)
    if waits := state.waits - {WaitKind.DEADLINE, WaitKind.TIME_LIMIT, WaitKind.MORE_CHILDREN}:
        return WaitOver(min(waits))
    if state.children:
        _branches_of(state.at, seen)
        return _for_children(state.children)
    node = order.graph.nodes[state.at]
    step_states = order.members(node) if isinstance(node.step, Stream) else [(node, order.step_state(node))]
    for each, step_state in step_states:
        if step_state.stage is Stage.RUN:  # It was under way before the action, as a stream's other jobs can be.
            return RunEnded(each.key, 0, RunState.SUCC, code=0)
        if step_state.stage is Stage.DELAY:
            return WaitOver(WaitKind.RERUN_DELAY, each.key)
        if step_state.stage is Stage.AT_WAIT:
            seen.conditions.setdefault(each.key, conditions.describe_missing(each, step_state))
            return Release(each.key)
        if step_state.waits_for:
            return WaitOver(step_state.waits_for, each.key)
    return None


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
