"""Runs `fork`, `for_each` and `call`: makes a child order for each branch, and goes on when all have ended."""

from collections.abc import Mapping

from orchestration.hidden_text import masked, revealed
from orchestration.language import ForEach, Fork
from orchestration.language.steps import Call

from . import approvals, calls, checkpoints, holds, time_limits, units
from .effects import Spawn, TellChildren
from .events import ChildChanged, ParentResumed
from .graph import Node
from .state import UNLIMITED, ChildCounts, Order, Stage, State
from .states import FINAL, OrderState, Outcome
from .transition import Transition
from .variables import LONGEST_VALUE
from .waits import WaitKind

MOST_CHILDREN = 10_000
CHUNK = 500  # One event makes at most this many children.
COUNTED_AS = {OrderState.FAILED: "failed", OrderState.SUSPENDED: "suspended"} | dict.fromkeys(FINAL, "")


def counted_as(state: OrderState) -> str:
    """Returns the field of the parent's `ChildCounts` that counts a child in this state. A final child has none."""
    return COUNTED_AS.get(state, "moving")


def report(
    child: Order, branch: str, before: OrderState, was_stalled: bool = False, was_resting: bool = False
) -> ChildChanged | None:
    """Returns the event that tells a child's parent of its new state, or None if the parent need not know."""
    state = child.state
    stalled, resting = state.stalled - was_stalled, state.resting - was_resting
    if not state.part or (counted_as(before) == counted_as(state.shown) and not (stalled or resting)):
        return None
    succeeded = state.outcome is Outcome.SUCCESSFUL
    returned = {name: child.variables.get(name, "") for name in state.returned} if succeeded else {}
    cause = "it was cancelled" if state.cancelled else state.failure.text if state.failure else state.message
    cancelled = state.cancelled or state.child_cancelled
    changed_by = state.submitters if succeeded and state.changed_by_hand else []
    return ChildChanged(
        state.part, branch, before, state.shown, state.outcome, cancelled, returned, cause, stalled, resting, changed_by
    )


def enter(transition: Transition, node: Node, kept: int = 0) -> None:
    total = len(_branches_of(transition.order, node))
    if total > MOST_CHILDREN:
        transition.state.children = None
        transition.fail_with(f"The list has {total:,} lines, and for_each takes at most {MOST_CHILDREN:,}")
    else:
        transition.state.children = ChildCounts(total, kept=kept)
        spawn(transition, node)


def same_list(order: Order, old: Node, new: Node, variables: Mapping[str, str] | None) -> bool:
    """Returns whether a for_each that has begun has the same children with a resume's new version and variables."""
    if variables is None or not (isinstance(old.step, ForEach) and isinstance(new.step, ForEach)):
        return True
    return [*map(revealed, _lines(order.variables, old.step))] == [*map(revealed, _lines(variables, new.step))]


def pause(transition: Transition) -> None:
    """Makes no more children, until the order goes on."""
    state = transition.state
    if state.children and state.children.spawned < state.children.total:
        state.blocked = [state.at]
        transition.end_wait(WaitKind.MORE_CHILDREN)


def resume_children(transition: Transition, fresh: bool) -> None:
    if (children := transition.state.children) and children.open:
        children.fresh = fresh
        transition.emit(TellChildren(ParentResumed(fresh)))


def spawn(transition: Transition, node: Node) -> None:
    """Makes the next chunk of children."""
    children, step = transition.state.children, node.step
    assert children
    assert isinstance(step, Fork | ForEach | Call)
    if children.spawned < children.total:
        if not transition.ask_to_start():
            transition.state.blocked = [node.key]
            return
        transition.mark_started()
        checkpoints.step_ran(transition.order, node)
        branches = _branches_of(transition.order, node)[children.spawned : children.spawned + CHUNK]
        keys = _part_keys(node, children.spawned, children.spawned + len(branches))
        for branch, key, step_state in zip(branches, keys, transition.order.parts(keys), strict=True):
            children.spawned += 1
            if children.spawned > children.kept or step_state.stage is not Stage.DONE:
                step_state.stage, step_state.returned = Stage.IDLE, {}
                children.moving += 1
                if isinstance(step, Call):
                    transition.emit(calls.start(transition, node, step, key))
                else:
                    transition.emit(_child(transition, node, step, branch, key))
        if children.spawned < children.total:
            transition.start_wait(WaitKind.MORE_CHILDREN)
    _join(transition, node, children)


def child_changed(transition: Transition, changed: ChildChanged) -> None:
    children = transition.state.children
    assert children
    children.stalled += changed.stalled
    children.resting += changed.resting
    for state, step in ((changed.before, -1), (changed.after, 1)):
        if name := counted_as(state):
            setattr(children, name, getattr(children, name) + step)
    if changed.outcome is Outcome.SUCCESSFUL:
        (step_state,) = transition.order.parts([changed.part])
        step_state.stage, step_state.returned = Stage.DONE, changed.returned
        step_state.changed_by_hand = bool(changed.changed_by)
        if changed.changed_by:
            approvals.note_change_by(transition.state, changed.changed_by)
        holds.end_trial(transition)
    elif changed.outcome:
        children.unsuccessful += 1
        children.first_unsuccessful = children.first_unsuccessful or changed.branch[:100]
        children.cancelled |= changed.cancelled
    _join(transition, transition.node, children, changed.cause)


def _part_keys(node: Node, start: int, stop: int) -> list[str]:
    """Returns the keys under which the parent keeps the states of these branches."""
    names = list(node.arms)[start:stop] if isinstance(node.step, Fork) else range(start, stop)
    return [f"{node.key}/{name}" for name in names]


def _branches_of(order: Order, node: Node) -> list[str]:
    if isinstance(node.step, Call):
        return [node.step.workflow]
    return _lines(order.variables, node.step) if isinstance(node.step, ForEach) else list(node.arms)


def _lines(variables: Mapping[str, str], step: ForEach) -> list[str]:
    return [line.removesuffix("\r") for line in variables.get(step.variable, "").split("\n") if line.strip()]


def _child(transition: Transition, node: Node, step: Fork | ForEach, branch: str, part: str) -> Spawn:
    first = node.arms[branch if isinstance(step, Fork) else "steps"][0]
    state = State(
        at=first.key, branch_key=first.branch_key, part=part, started=True, return_code=transition.state.return_code
    )
    state.joins_if_failed, state.outer_try = step.join_if_failed, transition.tries_at(node)
    state.returns = list(step.returns)
    state.submitters, state.approvals = list(transition.state.submitters), approvals.of_branch(transition.state)
    state.priority, state.units = transition.state.priority, units.of_child(transition.state)
    state.passed_breaker, state.time_limits = transition.state.passed_breaker, time_limits.of_child(transition.state)
    state.backfill = transition.state.backfill
    variable_changes: dict[str, str | None] = {}
    if isinstance(step, ForEach):
        state.places = step.max_parallel or 0
        variable_changes = {step.variable: None, step.name: branch}
    if transition.state.places and not state.places:
        state.places, state.has_place = UNLIMITED, True
    return Spawn(masked(branch), state, variable_changes)


def _join(transition: Transition, node: Node, children: ChildCounts, cause: str = "") -> None:
    if children.open or children.spawned < children.total or transition.state.cancelled:
        return
    transition.state.blocked.clear()
    if children.unsuccessful and isinstance(node.step, Call):
        transition.fail_with(f"The call of {node.step.workflow} did not succeed" + (f": {cause}" if cause else ""))
    elif children.unsuccessful:
        others = f" and {children.unsuccessful - 1:,} more" if children.unsuccessful > 1 else ""
        transition.fail_with(f"The branch {children.first_unsuccessful}{others} did not succeed")
    else:
        _go_on_with_returns(transition, node, children)


def _go_on_with_returns(transition: Transition, node: Node, children: ChildCounts) -> None:
    assert isinstance(node.step, Fork | ForEach | Call)
    parts = transition.order.parts(_part_keys(node, 0, children.total)) if node.step.returns else []
    returned = {}
    for name in node.step.returns:
        if values := [part.returned[name] for part in parts if name in part.returned]:
            returned[name] = "\n".join([*(value.removesuffix("\n") for value in values[:-1]), values[-1]])
            if len(returned[name]) > LONGEST_VALUE:
                transition.fail_with(f"The children return more than {LONGEST_VALUE:,} characters for {name}")
                return
    if returned:
        transition.set_variables(returned)
    transition.go_to(node.after)
    if node.approvals and any(part.changed_by_hand and part.returned for part in parts):
        # The branch that had the approval has not seen what a person gave to another.
        approvals.ask_again(transition, "a person changed a branch that returned variables")
