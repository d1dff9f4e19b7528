"""How long a job's checkpoint and active variables last: until another step runs, unless it has `keep_checkpoint`."""

from orchestration.language import Stream

from .graph import Node
from .state import Order


def step_ran(order: Order, node: Node) -> None:
    """Ends the restarts of the other steps. Those of a stream's members end when the stream is next entered."""
    state = order.state
    state.last_stream = node.stream.key if node.stream else ""
    state.step_states = {
        key: step_state
        for key, step_state in state.step_states.items()
        if key == node.key or (step_state.restart_data and _keeps(order, order.graph.nodes[key]))
    }


def stream_entered(order: Order, stream: Node) -> None:
    if order.state.last_stream != stream.key:
        for node, step_state in order.members(stream):
            if not _keeps(order, node):
                step_state.restart_data = None


def forget_all(order: Order) -> None:
    for step_state in order.state.step_states.values():
        step_state.restart_data = None
    for node in order.graph.nodes.values():
        if isinstance(node.step, Stream) and node.home == order.state.home:
            for _, step_state in order.members(node):
                step_state.restart_data = None


def _keeps(order: Order, node: Node) -> bool:
    return order.graph.workflow.jobs[node.job].keep_checkpoint
