"""How long a job's checkpoint and active variables last: until another step runs, unless it has `keep_checkpoint`."""

from orchestration.language import Stream

from .plan import Node
from .state import Order


def step_ran(order: Order, node: Node) -> None:
    """Ends the restarts of the other steps. Those of a stream's members end when the stream is next entered."""
    state = order.state
    state.last_stream = node.stream.key if node.stream else ""
    state.tracks = {
        key: track
        for key, track in state.tracks.items()
        if key == node.key or (track.memory and _keeps(order, order.plan.nodes[key]))
    }


def stream_entered(order: Order, stream: Node) -> None:
    if order.state.last_stream != stream.key:
        for node, track in order.members(stream):
            if not _keeps(order, node):
                track.memory = None


def forget_all(order: Order) -> None:
    for track in order.state.tracks.values():
        track.memory = None
    for node in order.plan.nodes.values():
        if isinstance(node.step, Stream) and node.home == order.state.home:
            for _, track in order.members(node):
                track.memory = None


def _keeps(order: Order, node: Node) -> bool:
    return order.plan.workflow.jobs[node.job].keep_checkpoint
