"""An order's children and their descendants."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from django.db.models import Case, Count, F, Min, QuerySet, When

from orchestration.engine.graph import Node
from orchestration.engine.states import OrderState, Outcome
from orchestration.language import ForEach, Fork
from orchestration.models import Order
from orchestration.principal import Principal

from .visibility import visible

_URGENCY = Case(*(When(state=state.value, then=place) for place, state in enumerate(OrderState)))


def _orders(who: Principal) -> QuerySet[Order]:
    return visible(who, Order.objects.all())


def generations_below(node: Node) -> int:
    """Returns how many generations of orders a step can make."""
    inner = max((generations_below(each) for arm in node.arms.values() for each in arm if each.arms), default=0)
    return inner + isinstance(node.step, Fork | ForEach)


def most_urgent_children(who: Principal, order: Order, count: int) -> list[int]:
    """Returns the ids of up to `count` children. Those that need a person, or make the order fail, come first."""
    children, counts = _orders(who).filter(parent_id=order.id), order.position.children
    by_state = list(children.order_by(_URGENCY, F("id").desc()).values_list("id", "state")[:count])
    stuck = [number for number, state in by_state if state == OrderState.FAILED]
    # Older children that ended badly belong to earlier tries, so only the newest count.
    ended_badly = children.filter(outcome=Outcome.FAILED.value).order_by("-id").values_list("id", flat=True)
    blamed = ended_badly[: min(counts.unsuccessful, count)] if counts else []
    return list(dict.fromkeys([*stuck, *blamed, *(number for number, _ in by_state)]))[:count]


def most_urgent_descendants(who: Principal, parents: Sequence[int], generations: int, count: int) -> list[int]:
    """Returns the ids of up to `count` orders of each of the next generations below these parents."""
    found: list[int] = []
    for _ in range(generations):
        children = _orders(who).filter(parent_id__in=parents).order_by(_URGENCY, F("id").desc())
        parents = list(children.values_list("id", flat=True)[:count])
        found += parents
    return found


def with_branch_descendants(who: Principal, order: Order, branches: Collection[str], most: int) -> list[int]:
    """Returns the order's id, and those of about `most` descendants that it reaches through these fork branches."""
    family = generation = [order.id]
    while branches and generation and len(family) < most:
        children = _orders(who).filter(parent_id__in=generation, branch__in=branches).order_by("-id")
        generation = list(children.values_list("id", flat=True)[:most])
        family = family + generation
    return family


class StuckDescendants(NamedTuple):
    number: int
    first: int  # This is the id of the oldest.


def stuck_below_children(who: Principal, orders: Sequence[Order]) -> dict[tuple[int, str], StuckDescendants]:
    """Counts the failed and the suspended orders below the children of each order, by its id and their state.

    An order's own counts know only its children, and a child that waits for a failed grandchild counts as moving.
    """
    generations = {
        order.id: generations_below(order.graph.nodes[order.position.at])
        for order in orders
        if order.position.children and order.position.children.moving
    }
    stuck = _orders(who).filter(state__in=[OrderState.FAILED.value, OrderState.SUSPENDED.value])
    found: dict[tuple[int, str], StuckDescendants] = {}
    for generation in range(2, max(generations.values(), default=0) + 1):
        ancestor = "__".join(["parent"] * generation)
        ids = [number for number, depth in generations.items() if depth >= generation]
        groups = stuck.filter(**{f"{ancestor}__in": ids}).values_list(ancestor, "state")
        for number, state, count, first in groups.annotate(Count("id"), Min("id")):
            before = found.get((number, state), StuckDescendants(0, first))
            found[number, state] = StuckDescendants(before.number + count, before.first)
    return found
