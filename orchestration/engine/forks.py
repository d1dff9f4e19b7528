"""Fork and for_each: a child order for each branch, and the join."""

from collections.abc import Mapping

from orchestration.language import ForEach, Fork

from . import restarts
from .effects import SPAWN, DropTimer, Spawn, StartTimer, TellChildren
from .events import ChildChanged, ParentResumed
from .move import Move
from .plan import Node
from .state import UNLIMITED, Fan, Order, Stage, Start, State, Turn
from .states import FINAL, OrderState, Outcome

MOST_CHILDREN = 10_000
CHUNK = 500  # children made in one transaction
COUNTED_AS = {OrderState.FAILED: "failed", OrderState.SUSPENDED: "suspended"} | dict.fromkeys(FINAL, "")


def counted_as(state: OrderState) -> str:
    """The field of the parent's `Fan` that counts a child in this state; none once it has left."""
    return COUNTED_AS.get(state, "moving")


def enter(move: Move, node: Node, kept: int = 0) -> None:
    total = len(_branches_of(move.order, node))
    if total > MOST_CHILDREN:
        move.state.fan = None
        move.fail_with(f"The list has {total:,} lines, and for_each takes at most {MOST_CHILDREN:,}")
    else:
        move.state.fan = Fan(total, kept=kept)
        spawn(move, node)


def same_list(order: Order, old: Node, new: Node, variables: Mapping[str, str] | None) -> bool:
    """Whether a for_each that has begun has the same children with a resume's new version and variables."""
    if variables is None or not (isinstance(old.step, ForEach) and isinstance(new.step, ForEach)):
        return True
    return _lines(order.variables, old.step) == _lines(variables, new.step)


def pause(move: Move) -> None:
    """Makes no more children, until the order goes on."""
    state = move.state
    if state.fan and state.fan.spawned < state.fan.total:
        state.parked = [state.at]
        move.emit(DropTimer(SPAWN))


def resume_children(move: Move, fresh: bool) -> None:
    if (fan := move.state.fan) and fan.open:
        fan.fresh = fresh
        move.emit(TellChildren(ParentResumed(fresh)))


def spawn(move: Move, node: Node) -> None:
    """Makes the next chunk of children."""
    fan, step = move.state.fan, node.step
    assert fan
    assert isinstance(step, Fork | ForEach)
    if fan.spawned < fan.total:
        if not move.ask_to_start():
            move.state.parked = [node.key]
            return
        move.mark_started()
        restarts.step_ran(move.order, node)
        branches = _branches_of(move.order, node)[fan.spawned : fan.spawned + CHUNK]
        names = branches if isinstance(step, Fork) else map(str, range(fan.spawned, fan.spawned + len(branches)))
        keys = [f"{node.key}/{name}" for name in names]
        for branch, key, track in zip(branches, keys, move.order.parts(keys), strict=True):
            fan.spawned += 1
            if fan.spawned > fan.kept or track.stage is not Stage.DONE:
                track.stage = Stage.IDLE
                fan.moving += 1
                move.emit(_child(move, node, step, branch, key))
        if fan.spawned < fan.total:
            move.emit(StartTimer(SPAWN, 0))
    _join(move, node, fan)


def child_changed(move: Move, changed: ChildChanged) -> None:
    fan = move.state.fan
    assert fan
    for state, step in ((changed.before, -1), (changed.after, 1)):
        if name := counted_as(state):
            setattr(fan, name, getattr(fan, name) + step)
    if changed.outcome is Outcome.SUCCESSFUL:
        move.order.parts([changed.part])[0].stage = Stage.DONE
    elif changed.outcome:
        fan.bad += 1
        fan.first_bad = fan.first_bad or changed.branch[:100]
        fan.cancelled |= changed.cancelled
    _join(move, move.node, fan)


def _branches_of(order: Order, node: Node) -> list[str]:
    return _lines(order.variables, node.step) if isinstance(node.step, ForEach) else list(node.arms)


def _lines(variables: Mapping[str, str], step: ForEach) -> list[str]:
    return [line.removesuffix("\r") for line in variables.get(step.variable, "").split("\n") if line.strip()]


def _child(move: Move, node: Node, step: Fork | ForEach, branch: str, part: str) -> Spawn:
    first = node.arms[branch if isinstance(step, Fork) else "steps"][0]
    state = State(at=first.key, home=first.home, part=part, start=Start.DONE, return_code=move.state.return_code)
    state.joins_if_failed, state.outer_try = step.join_if_failed, move.tries_at(node)
    variables = dict(move.order.variables)
    if isinstance(step, ForEach):
        state.places = step.max_parallel or 0
        del variables[step.variable]
        variables[step.name] = branch
    if move.state.places and not state.places:
        state.places, state.turn = UNLIMITED, Turn.PLACED
    return Spawn(branch, state, variables)


def _join(move: Move, node: Node, fan: Fan) -> None:
    if fan.open or fan.spawned < fan.total or move.state.cancelled:
        return
    move.state.parked.clear()
    if fan.bad:
        others = f" and {fan.bad - 1:,} more" if fan.bad > 1 else ""
        move.fail_with(f"The branch {fan.first_bad}{others} did not succeed")
    else:
        move.go_to(node.after)
