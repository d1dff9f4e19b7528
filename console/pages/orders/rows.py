"""An order as one row of a list."""

from bisect import bisect
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

from django.utils.safestring import SafeString

from orchestration.engine.graph import Node, StepGraph, walk
from orchestration.engine.state import StepStatus
from orchestration.language import ForEach
from orchestration.models import Note, Order
from orchestration.queries.notes import newest_notes
from orchestration.queries.order_context import RECENT_RUNS, OrderContext, RunSummary
from orchestration.queries.orders import orders_by_id
from orchestration.queries.plan import costs_of, rows_of_orders
from orchestration.queries.workflows import WorkflowIndex

from ..action_buttons import row_buttons
from ..context import Frame
from ..costs import Urgency, urgency_of
from ..looks import LOOKS, order_look
from ..tags import badge, without_long_folder
from ..times import since
from .why import Why, why

SEGMENTS = 8


@dataclass(slots=True)
class Row:
    """A row holds only text, which is what a template renders fastest."""

    id: str
    badge: SafeString
    workflow: str
    short_name: str
    branch: str
    order_date: str
    short_date: str
    strip: SafeString
    at: str
    why: Why
    urgency: Urgency
    age: str
    buttons: SafeString
    note: Note | None


def rows_of(ids: Sequence[int], index: WorkflowIndex, frame: Frame) -> list[Row]:
    orders = orders_by_id(index.who, ids)
    context = OrderContext(orders, index, frame.workstations)
    costs, planned = costs_of(index.who, orders), rows_of_orders(index.who, orders)
    notes = newest_notes(index.who, ids)
    return [
        Row(
            str(order.id),
            badge(order_look(order.state, order.outcome)),
            order.graph.workflow.name,
            without_long_folder(order.graph.workflow.name),
            order.branch,
            order.order_date.isoformat(),
            f"{order.order_date.day} {order.order_date:%b}",
            _strip(order, context.runs[order.id]),
            place_of(order),
            why(order, context),
            urgency_of(costs.get(order.id), planned.get(order.id), frame.zone),
            since(order.changed_at),
            row_buttons(index.who, order),
            notes.get(order.id),
        )
        for order in orders
    ]


def name_of(node: Node) -> str:
    if isinstance(node.step, ForEach):
        return node.step.label or f"for each {node.step.name}"
    return node.step.label or node.job or node.kind


def place_of(order: Order) -> str:
    state, nodes = order.position, order.graph.nodes
    node = nodes.get(state.failure.step if state.failure else state.at)
    while node and node.kind in ("retry", "try") and node.arms["steps"]:  # The order has not entered it yet.
        node = node.arms["steps"][0]
    return name_of(node) if node else ""


@lru_cache(maxsize=512)
def _strip_steps(graph: StepGraph, home: str) -> list[Node]:
    """Returns the steps that a strip has a segment for."""
    return [
        node
        for node in walk(graph.steps_of(home))
        if node.branch_key == home and node.kind in ("job", "wait", "approve", "fork", "for_each", "call")
    ]


def _strip(order: Order, runs: list[RunSummary]) -> SafeString:
    """Draws each step's last run as a colour. Of a long workflow, it draws the steps around the order's place."""
    state, graph = order.position, order.graph
    nodes = _strip_steps(graph, state.branch_key)
    here = graph.nodes[state.at].number if state.at else len(graph.nodes)
    last = {run.step: LOOKS["warning" if run.warning else run.state].tone for run in runs if not run.recovery}
    start = max(0, min(bisect(nodes, here, key=lambda node: node.number) - SEGMENTS // 2, len(nodes) - SEGMENTS))
    tones = []
    for node in nodes[start : start + SEGMENTS]:
        # A step's runs are not among `runs` if they are its children's, or older than those that were read.
        unseen = not node.job or len(runs) == RECENT_RUNS
        passed = unseen and node.number < here and all(block.kind == "retry" for block, _ in node.blocks())
        tone = last.get(node.key, "good" if passed else "idle")
        if node.number == here and state.step_status is not StepStatus.BEFORE and not order.ended_at:
            tone = LOOKS[order.state].tone
        tones.append(f'<i class="{tone}"></i>')
    return SafeString("".join(tones))
