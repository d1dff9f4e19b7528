"""A stream's `max_parallel`. Its jobs queue up by priority and then by age, and go when there is room."""

from bisect import insort

from .graph import Node
from .state import Stage, State, StepState
from .transition import Transition
from .waits import WaitKind


def queue_up(transition: Transition, node: Node, step_state: StepState) -> None:
    """A job queues up even if there is room, since another with a higher priority may get ready in the same event."""
    graph = transition.order.graph

    def rank(key: str) -> int:
        place = graph.nodes[key].place
        return -(place.priority if place and place.priority is not None else graph.workflow.priority)

    step_state.stage, step_state.waits_for = Stage.WAITING, WaitKind.STREAM_LIMIT
    insort(transition.state.queued_members, node.key, key=rank)
    transition.start_wait(WaitKind.STREAM_LIMIT, step=node.key)


def leave_queue(transition: Transition, node: Node, step_state: StepState) -> None:
    step_state.waits_for = None
    transition.state.queued_members.remove(node.key)
    transition.end_wait(WaitKind.STREAM_LIMIT, node.key)


def next_to_go(transition: Transition) -> Node | None:
    if not transition.state.queued_members:
        return None
    node = transition.order.graph.nodes[transition.state.queued_members[0]]
    return node if _places_in_use(transition.state) < node.stream_limit else None


def _places_in_use(state: State) -> int:
    """A job keeps its place while it waits for resources, so it never holds units without being able to run."""
    return state.runs + (state.units.waiting_jobs if state.units else 0)
