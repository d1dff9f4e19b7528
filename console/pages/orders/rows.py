"""An order as one row of a list."""

from bisect import bisect
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

from django.template.loader import render_to_string
from django.utils.safestring import SafeString

from orchestration.engine.graph import Node, StepGraph, walk
from orchestration.engine.state import StepStatus
from orchestration.engine.states import actions_in
from orchestration.language import ForEach
from orchestration.models import Order, Workstation

from ..catalogue import Catalogue
from ..looks import LOOKS, order_look
from ..tags import badge, without_long_folder
from ..times import since
from .surroundings import RECENT, Glance, Surroundings
from .why import Why, why

SEGMENTS = 8


@dataclass(slots=True)
class Row:
    """Holds text only, which is what a template renders fastest."""

    id: str
    badge: SafeString
    workflow: str
    short_name: str
    branch: str
    strip: SafeString
    at: str
    why: Why
    age: str
    buttons: SafeString


def rows_of(ids: Sequence[int], catalogue: Catalogue, workstations: list[Workstation]) -> list[Row]:
    found = {order.id: order for order in Order.objects.filter(id__in=ids)}
    orders = [found[id] for id in ids if id in found]
    around = Surroundings(orders, catalogue, workstations)
    return [
        Row(
            str(order.id),
            badge(order_look(order.state, order.outcome)),
            order.graph.workflow.name,
            without_long_folder(order.graph.workflow.name),
            order.branch,
            _strip(order, around.runs[order.id]),
            place_of(order),
            why(order, around),
            since(order.changed_at),
            _buttons(order.state, bool(order.parent_id)),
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
    while node and node.kind in ("retry", "try") and node.arms["steps"]:  # an order that has not entered it yet
        node = node.arms["steps"][0]
    return name_of(node) if node else ""


@lru_cache(maxsize=512)
def _stations(graph: StepGraph, home: str) -> list[Node]:
    """The steps that a strip has a segment for."""
    return [
        node for node in walk(graph.steps_of(home)) if node.home == home and node.kind in ("job", "fork", "for_each")
    ]


def _strip(order: Order, runs: list[Glance]) -> SafeString:
    """Each step's last run, as a colour. Of a long workflow, the steps around the order's place."""
    state, graph = order.position, order.graph
    nodes = _stations(graph, state.home)
    here = graph.nodes[state.at].number if state.at else len(graph.nodes)
    last = {run.step: run.tone for run in runs if not run.recovery}
    start = max(0, min(bisect(nodes, here, key=lambda node: node.number) - SEGMENTS // 2, len(nodes) - SEGMENTS))
    tones = []
    for node in nodes[start : start + SEGMENTS]:
        unseen = not node.job or len(runs) == RECENT  # its runs are its children's, or older than those read
        passed = unseen and node.number < here and all(block.kind == "retry" for block, _ in node.blocks())
        tone = last.get(node.key, "good" if passed else "idle")
        if node.number == here and state.step_status is not StepStatus.BEFORE and not order.ended_at:
            tone = LOOKS[order.state].tone
        tones.append(f'<i class="{tone}"></i>')
    return SafeString("".join(tones))


@lru_cache
def _buttons(state: str, is_child: bool) -> SafeString:
    """The same for every order in one state; the row supplies the id."""
    actions = [action for action in actions_in(state) if not (is_child and action == "resubmit")]
    return render_to_string("orders/row_buttons.html", {"actions": actions})
