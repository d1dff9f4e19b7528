"""A job's checkpoint and active variables last until another step runs, unless the job has `keep_checkpoint`."""

from orchestration.language import Stream

from .graph import Node
from .state import Order


def step_ran(order: Order, node: Node) -> None:
    """Drops the restart data of the other steps. A stream's members lose theirs when it is next entered."""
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
        if isinstance(node.step, Stream) and node.branch_key == order.state.branch_key:
            for _, step_state in order.members(node):
                step_state.restart_data = None


def _keeps(order: Order, node: Node) -> bool:
    return order.graph.workflow.jobs[node.job].keep_checkpoint
