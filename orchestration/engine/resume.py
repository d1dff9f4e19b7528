"""Resuming an order, with all its options."""

from orchestration.language import Stream
from orchestration.refusals import WrongState

from . import forks, jobs, restarts, streams, turns
from .effects import SaveVariables
from .events import Resume
from .move import Move
from .plan import END, Node, Plan
from .state import Stand
from .targets import resume_target
from .variables import after_resume


def resume(move: Move, event: Resume) -> None:
    order, state = move.order, move.state
    plan = event.plan or order.plan
    here, target = order.plan.nodes.get(state.at), resume_target(order, plan, event)
    variables = after_resume(order, plan, target, event.variables)
    stays = not event.skip and _is_same_step(move, here, target, variables)
    new_line = turns.changes_line(order, plan, variables)
    undisturbed = stays and plan is order.plan and not (new_line or _runs_step_anew(move, here, event))
    if state.fan and state.fan.open and not undisturbed:
        raise WrongState("It has open children. Resume it as it is and where it stands, or cancel them first.")

    # Nothing is refused past this line.
    if variables is not None:
        order.known_variables = variables
        move.emit(SaveVariables())
    begun = here if state.stand is not Stand.BEFORE else None
    _set_tries_back(move, here)
    if begun and not undisturbed:
        _call_off(move, begun)
    if plan is not order.plan:
        _switch_to(move, plan, begun, target, event.age)
    if new_line:
        turns.join_new_line(move)
    if event.fresh:
        restarts.forget_all(order)
    state.suspended = False

    if undisturbed:
        forks.resume_children(move, event.fresh)
        if here and isinstance(here.step, Stream) and state.stand is Stand.INSIDE:
            streams.resume(move, here)
    elif target and event.skip:
        move.go_to((target.stream or target).after)
    elif target:
        _go_on_at(move, target, stays and bool(begun), begun)
    else:
        move.go_to(END)


def _is_same_step(move: Move, here: Node | None, target: Node | None, variables: dict[str, str] | None) -> bool:
    if not (here and target):
        return here is target
    return here.key == target.key and here.kind == target.kind and forks.same_list(move.order, here, target, variables)


def _runs_step_anew(move: Move, here: Node | None, event: Resume) -> bool:
    """After a failure; and where `at` names the very step, in place of the delay or recovery that was to come."""
    stand = move.state.stand
    return stand is Stand.FAILED or bool(event.at and here and (here.job or stand is Stand.RETRYING))


def _set_tries_back(move: Move, here: Node | None) -> None:
    """After a failure all counts begin anew. A mere suspension keeps those of the blocks that the order is in."""
    state = move.state
    around = {block.key for block, _ in here.blocks()} if here and state.stand is not Stand.FAILED else set()
    state.tries = {key: count for key, count in state.tries.items() if key in around}


def _call_off(move: Move, begun: Node) -> None:
    """Drops all that the step is waiting to do."""
    move.reopen()
    move.state.parked = []
    if begun.job:
        jobs.clear(move, begun, move.order.track(begun))
    elif isinstance(begun.step, Stream):
        streams.call_off(move, begun)


def _switch_to(move: Move, plan: Plan, begun: Node | None, target: Node | None, age: float) -> None:
    order, state = move.order, move.state
    if not state.home:
        turns.adopt_limits(move, plan.workflow, age)
    state.tracks = {
        key: track
        for key, track in state.tracks.items()
        if key in plan.nodes and plan.nodes[key].job == order.plan.nodes[key].job and not plan.nodes[key].stream
    }
    if begun and target and _is_same_stream(begun, target):
        streams.carry_over(order, begun, target.stream or target)
    order.plan = plan


def _is_same_stream(begun: Node, target: Node) -> bool:
    stream = target.stream or target
    return isinstance(begun.step, Stream) and isinstance(stream.step, Stream) and begun.key == stream.key


def _go_on_at(move: Move, target: Node, again: bool, begun: Node | None) -> None:
    """With `again`, the parts of a fork or stream that have succeeded stand."""
    fan = move.state.fan
    if target.stream:
        move.go_to(target.stream.key)
        streams.resume_at(move, target, inside=bool(begun and _is_same_stream(begun, target)))
    elif again and isinstance(target.step, Stream):
        streams.resume(move, target)
    elif again and fan:
        forks.enter(move, target, kept=fan.judged)
    else:
        move.go_to(target.key)
