"""Resuming an order, with all its options."""

from orchestration.language import ForEach, Fork, Stream
from orchestration.refusals import Invalid, WrongState, hint

from . import forks, jobs, streams
from .effects import SPAWN, START, DropTimer, SaveVariables
from .events import Resume
from .move import Move
from .plan import END, Node, Plan
from .state import Order, Stand
from .variables import check_variables, settable, with_defaults


def resume(move: Move, event: Resume) -> None:
    order, state = move.order, move.state
    plan = event.plan or order.plan
    target = _target(order, plan, event)
    variables = _variables(order, plan, target, event)
    here = order.plan.nodes.get(state.at)
    relisted = bool(here and isinstance(here.step, ForEach) and here.step.variable in event.variables)
    moves = event.skip or relisted or (target.key if target else END) != state.at
    if state.fan and state.fan.open and (moves or plan is not order.plan):
        raise WrongState("It has open children. Resume it where it stands, or cancel them first.")

    # Nothing is refused past this line.
    if variables is not None:
        order.known_variables = variables
        move.emit(SaveVariables())
    failed, inside = state.stand is Stand.FAILED, state.stand is not Stand.BEFORE
    around = {block.key for block, _ in here.blocks()} if here and not failed else set()
    state.tries = {key: count for key, count in state.tries.items() if key in around}
    anew = failed or moves or plan is not order.plan
    if anew and here and inside:
        _leave_step(move, here)
    _switch_to(move, plan)
    if event.fresh:
        for track in state.tracks.values():
            track.memory = None
    if state.pending and event.at:
        state.pending = False
        move.emit(DropTimer(START))

    state.suspended = False
    if target is None:
        move.go_to(END)
    elif event.skip:
        move.go_to((target.stream or target).after)
    elif target.stream:
        within = inside and target.stream.key == state.at
        move.go_to(target.stream.key)
        streams.resume_at(move, target, within, event.fresh)
    elif inside and not moves and isinstance(target.step, Stream) and state.stand is Stand.INSIDE:
        streams.resume(move, target, event.fresh)
    elif anew and not moves and state.fan and state.fan.spawned == state.fan.total and _is_fork(target):
        forks.enter(move, target, again=True)
    elif anew:
        if event.fresh and isinstance(target.step, Stream):
            for _, track in order.members(target):
                track.memory = None
        move.go_to(target.key)


def start_at(order: Order, label: str) -> Node:
    """The step that a label names, if this order can go there."""
    return _find(order.plan, label, order.state.home)


def _is_fork(node: Node) -> bool:
    return isinstance(node.step, Fork | ForEach)


def _find(plan: Plan, label: str, home: str) -> Node:
    node = plan.find(label)
    if node is None:
        raise Invalid(f"No step has the label '{label}'.{hint(label, plan.nodes)}")
    if node.home != home:
        where = "outside this order's branch" if home else "inside a branch"
        raise Invalid(f"The step '{label}' is {where}, and an order never crosses a branch's edge.")
    return node


def _target(order: Order, plan: Plan, event: Resume) -> Node | None:
    state = order.state
    if event.at and event.skip:
        raise Invalid("Give either `at` or `skip`, not both.")
    if event.at:
        return _find(plan, event.at, state.home)
    if state.at == END:
        if event.skip:
            raise Invalid("It is past its last step, so there is none to skip.")
        if state.home and plan is not order.plan:
            raise Invalid("It is past its last step, so it has no use for the newest version.")
        return None
    word, numbered, _ = state.at.partition("#")
    node = plan.nodes.get(state.at)
    if node is None or node.home != state.home or (numbered and plan.uses[word] != order.plan.uses[word]):
        raise Invalid(f"The newest version has no step that is clearly '{state.at}'. Say at which step to go on.")
    return node


def _variables(order: Order, plan: Plan, target: Node | None, event: Resume) -> dict[str, str] | None:
    """The order's new variables, if they change."""
    if not event.variables and plan is order.plan:
        return None
    check_variables(plan.workflow.name, event.variables, settable(plan, target))
    variables = order.variables | event.variables
    if order.state.home:  # a child lacks the lists that it came from, and must not get their defaults
        fresh = plan.workflow.variables.keys() - order.plan.workflow.variables.keys()
        return {name: plan.workflow.variables[name].default for name in fresh} | variables
    return with_defaults(plan.workflow, variables)


def _leave_step(move: Move, here: Node) -> None:
    """Calls off all that the current step is waiting to do."""
    move.reopen()
    move.state.parked = []
    if here.job:
        jobs.clear(move, here, move.order.track(here))
    elif isinstance(here.step, Stream):
        for node, track in move.order.members(here):
            if track.stage in streams.BUSY:
                jobs.clear(move, node, track)
    elif move.state.fan and move.state.fan.spawned < move.state.fan.total:
        move.emit(DropTimer(SPAWN))


def _switch_to(move: Move, plan: Plan) -> None:
    if plan is not move.order.plan:
        old, state = move.order.plan, move.state
        state.tracks = {
            key: track
            for key, track in state.tracks.items()
            if key in plan.nodes and plan.nodes[key].job == old.nodes[key].job
        }
        move.order.plan = plan
