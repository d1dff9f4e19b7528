"""Resumes an order, with all the options that a resume has."""

from orchestration.language import Stream
from orchestration.refusals import WrongState

from . import (
    admission,
    approvals,
    checkpoints,
    forks,
    guards,
    history,
    holds,
    jobs,
    latest_starts,
    streams,
    time_limits,
    units,
    waiting,
)
from .effects import SaveVariables
from .events import Resume
from .graph import END, Node, StepGraph
from .state import StepStatus
from .targets import resume_target
from .transition import Transition
from .variables import after_resume
from .waits import WaitKind


def resume(transition: Transition, event: Resume) -> None:
    order, state = transition.order, transition.state
    graph = event.graph or order.graph
    here, target = order.graph.nodes.get(state.at), resume_target(order, graph, event)
    variables = after_resume(order, graph, target, event.variables)
    stays = not event.skip and _is_same_step(transition, here, target, variables)
    new_line = admission.changes_line(order, graph, variables)
    changes = approvals.changes_by(order, graph, variables, event.variables)
    has_approvals = bool(order.graph.approvals or graph.approvals or state.approvals)
    if has_approvals:
        guards.check_resume(order, graph, target, event)
    covering = guards.covering(order) if has_approvals and changes else []
    # A question that is open was asked about other values, so its step asks anew.
    anew = new_line or _runs_step_anew(transition, here, event) or (changes and approvals.steps_are_asking(state))
    undisturbed = stays and graph is order.graph and not anew
    if state.has_open_children and (covering or not undisturbed):
        raise WrongState("It has open children. Resume it as it is and where it stands, or cancel them first.")

    # Nothing is refused past this line.
    if changes:
        approvals.note_change_by(state, [event.actor])
    in_old_version = covering if graph is not order.graph else []
    if variables is not None:
        order.known_variables = variables
        transition.emit(SaveVariables())
        transition.note_set(event.variables)
    begun = here if state.step_status is not StepStatus.BEFORE else None
    _set_tries_back(transition, here)
    if begun and not undisturbed:
        drop_next_runs(transition, begun)
    if graph is not order.graph:
        _switch_to(transition, graph, begun, target, event.age)
    if new_line:
        admission.join_new_line(transition)
    if event.fresh:
        checkpoints.forget_all(order)
    # What is to be asked again depends on where the order ends up. Until that is known, it must start nothing.
    asks_again = has_approvals and bool(changes or (event.at and state.approvals and state.approvals.again))
    state.suspended = asks_again
    holds.let_past_breakers(transition, event.passes)
    if event.at and state.time_limits:
        latest_starts.lift(transition)

    if undisturbed:
        if begun:
            _launch_steps_behind_breakers(transition, begun)
        forks.resume_children(transition, event.fresh)
        if here and isinstance(here.step, Stream) and state.step_status is StepStatus.INSIDE:
            streams.resume(transition, here, event.only)
    elif target and event.skip and begun and _is_same_stream(begun, target) and state.failed_members:
        streams.skip_failed(transition, target, event.only)
    elif target and event.skip:
        transition.record(history.Skipped((target.stream or target).key))
        transition.go_to((target.stream or target).after)
    elif target:
        _go_on_at(transition, target, stays and bool(begun), begun, event.only)
    else:
        transition.go_to(END)
    if asks_again:
        state.suspended = False
        approvals.ask_again(transition, f"{event.actor} changed {changes}" if changes else "", in_old_version)
    if state.time_limits and not state.outcome:
        latest_starts.enforce(transition)


def _launch_steps_behind_breakers(transition: Transition, begun: Node) -> None:
    order = transition.order
    own = [(begun, order.step_state(begun))] if begun.job else []
    for node, step_state in order.members(begun) if isinstance(begun.step, Stream) else own:
        if step_state.waits_for is WaitKind.BREAKER:
            jobs.drop_next_run(transition, node, step_state)
            jobs.launch(transition, node, step_state)


def _is_same_step(
    transition: Transition, here: Node | None, target: Node | None, variables: dict[str, str] | None
) -> bool:
    if not (here and target):
        return here is target
    return (
        here.key == target.key
        and here.kind == target.kind
        and forks.same_list(transition.order, here, target, variables)
    )


def _runs_step_anew(transition: Transition, here: Node | None, event: Resume) -> bool:
    """A failed step runs anew. So does one that `at` names while it waits for a delay or a recovery job.

    A `wait` begins again if variables change, since the path of a file may hold them.
    """
    if transition.state.held_by_wait and event.variables:
        return True
    step_status = transition.state.step_status
    return step_status is StepStatus.FAILED or bool(
        event.at and here and (here.job or step_status is StepStatus.RETRYING)
    )


def _set_tries_back(transition: Transition, here: Node | None) -> None:
    """After a failure all counts begin anew. After a suspension they go on for the blocks that the order is in."""
    state = transition.state
    around = {block.key for block, _ in here.blocks()} if here and state.step_status is not StepStatus.FAILED else set()
    state.tries = {key: count for key, count in state.tries.items() if key in around}


def drop_next_runs(transition: Transition, begun: Node) -> None:
    """Drops all that the step is waiting to do."""
    transition.reopen()
    transition.state.blocked = []
    if begun.job or begun.wait or begun.approval:
        jobs.clear(transition, begun, transition.order.step_state(begun))
    elif isinstance(begun.step, Stream):
        streams.drop_next_run(transition, begun)


def _switch_to(transition: Transition, graph: StepGraph, begun: Node | None, target: Node | None, age: float) -> None:
    order, state = transition.order, transition.state
    if not state.branch_key:
        admission.adopt_limits(transition, graph.workflow, age)
    state.step_states = {
        key: step_state
        for key, step_state in state.step_states.items()
        if key in graph.nodes
        and graph.nodes[key].job == order.graph.nodes[key].job
        and not graph.nodes[key].stream
        and waiting.same_conditions(order.graph.nodes[key], graph.nodes[key])
    }
    if begun and target and _is_same_stream(begun, target):
        streams.carry_over(order, begun, target.stream or target)
    order.graph = graph
    units.begin_to_track(order)
    if graph.has_time_limits:
        limits = time_limits.of(state)
        limits.stream_began = limits.stream_began or order.now()


def _is_same_stream(begun: Node, target: Node) -> bool:
    stream = target.stream or target
    return isinstance(begun.step, Stream) and isinstance(stream.step, Stream) and begun.key == stream.key


def _go_on_at(transition: Transition, target: Node, again: bool, begun: Node | None, only: tuple[str, ...]) -> None:
    """With `again`, the branches of a fork or the members of a stream that have succeeded do not run again."""
    children = transition.state.children
    if target.stream:
        transition.go_to(target.stream.key)
        streams.resume_at(transition, target, inside=bool(begun and _is_same_stream(begun, target)))
    elif again and isinstance(target.step, Stream):
        streams.resume(transition, target, only)
    elif again and target.wait:
        waiting.start(transition, target, transition.order.step_state(target))
    elif again and children:
        forks.enter(transition, target, kept=children.with_known_result)
    else:
        transition.go_to(target.key)
