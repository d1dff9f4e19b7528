"""An order's children and their descendants."""

from collections.abc import Callable, Collection, Sequence
from functools import cache
from typing import NamedTuple

from django.db.models import Case, Count, F, Min, OuterRef, QuerySet, Subquery, When

from orchestration.engine.graph import Node
from orchestration.engine.states import OrderState, Outcome
from orchestration.language import ForEach, Fork
from orchestration.language.steps import Call
from orchestration.models import Order, Workflow
from orchestration.principal import Principal

from .visibility import visible

MOST_GENERATIONS = 20  # Each costs a join.
_URGENCY = Case(*(When(state=state.value, then=place) for place, state in enumerate(OrderState)))


def _orders(who: Principal) -> QuerySet[Order]:
    return visible(who, Order.objects.all())


def generations_below(node: Node, in_call: Callable[[str], int] = lambda workflow: 0) -> int:
    """Returns how many generations of orders a step can make. `in_call` gives that number for a call."""
    if isinstance(node.step, Call):
        return in_call(node.step.workflow)
    inner = max((generations_below(each, in_call) for arm in node.arms.values() for each in arm), default=0)
    return inner + isinstance(node.step, Fork | ForEach)


def callees_of(who: Principal, callers: Collection[int], count: int, only_open: bool = False) -> list[Order]:
    """Returns the newest `count` orders that these have called, oldest first, each with its workflow."""
    callees = _orders(who).filter(parent_id__in=callers, branch="").select_related("workflow")
    callees = callees.filter(ended_at=None) if only_open else callees
    return list(callees.order_by("-id")[:count])[::-1]


def callees_above(who: Principal, children: Collection[int]) -> dict[int, int]:
    """Of children whose root is another workflow's order, returns the callee that each is, or is a branch of."""
    workflow_of_root = Subquery(Order.objects.filter(id=OuterRef("root_id")).values("workflow_id"))
    called = _orders(who).filter(id__in=children).exclude(workflow_id=workflow_of_root)
    rows = list(called.values_list("id", "parent_id", "branch"))
    found, parents = {number: number for number, _, _ in rows}, dict[int, int]()
    while branches := {number: parent for number, parent, branch in rows if branch}:
        parents |= branches
        rows = list(_orders(who).filter(id__in=branches.values()).values_list("id", "parent_id", "branch"))
    for child in found:
        while found[child] in parents:
            found[child] = parents[found[child]]
    return found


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

    @cache
    def in_call(name: str) -> int:
        callee = Workflow.objects.filter(name=name, retired=False).first()
        return 1 + (max(generations_below(node, in_call) for node in callee.graph.steps) if callee else 0)

    generations = {
        order.id: min(generations_below(order.graph.nodes[order.position.at], in_call), MOST_GENERATIONS)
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
