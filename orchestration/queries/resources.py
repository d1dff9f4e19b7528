"""Resources and their use. A member sees those of their teams, and in each figure only their own orders."""

from collections import Counter, defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple

from django.db.models import Count

from orchestration import language
from orchestration.db import time
from orchestration.engine.waits import WaitKind
from orchestration.models import Holding, Order, Resource, Wait
from orchestration.principal import Principal
from orchestration.store import resources as stored

from .footprint import footprint_of, visible_resources
from .visibility import visible_workflow_ids, visible_workflows


class Holder(NamedTuple):
    order: int
    workflow: str
    state: str
    units: int
    stuck: bool  # It will not give them back until a person or another workflow acts.


class NextWaiter(NamedTuple):
    order: Order
    step: str
    priority: int
    amounts: dict[str, int]


@dataclass
class ResourceUse:
    name: str
    definition: language.Resource
    retired: bool
    closed_until: datetime | None
    in_use: int = 0
    holders: list[Holder] = field(default_factory=list)
    waiting: int = 0
    used_by_others: int = 0  # The reader may not see who holds these units. They explain a wait, and are never shown.

    @property
    def capacity(self) -> int:
        return self.definition.capacity

    @property
    def next_closing(self) -> datetime | None:
        return None if self.closed_until else self.definition.next_closing(time.now())


def resources_with_holders(who: Principal, names: Collection[str] | None = None) -> dict[str, ResourceUse]:
    """Includes the removed ones, which open orders may still need. It does not count the waiters."""
    rows, holdings, now = Resource.objects.order_by("name"), Holding.objects.order_by("order_id"), time.now()
    if names is not None:
        rows, holdings = rows.filter(name__in=names), holdings.filter(resource__in=names)
    found = {
        row.name: ResourceUse(row.name, row.definition, row.retired, row.definition.closed_until(now)) for row in rows
    }
    may_see = visible_workflow_ids(who)
    columns = "resource", "order_id", "order__workflow_id", "order__workflow__name", "order__state", "units", "stuck"
    for name, order, workflow_id, workflow, state, amount, stuck in holdings.values_list(*columns):
        if use := found.get(name):
            units = amount if amount <= language.LARGEST_CAPACITY else use.capacity
            if may_see is None or workflow_id in may_see:
                use.in_use += units
                use.holders.append(Holder(order, workflow, state, units, stuck > 0))
            else:
                use.used_by_others += units
    return found


def list_resources(who: Principal) -> list[ResourceUse]:
    found, waiting, may_see = resources_with_holders(who), Counter[str](), visible_workflow_ids(who)
    for name, count in Wait.objects.filter(kind=WaitKind.UNITS).values_list("resource").annotate(Count("order_id")):
        line = stored.line_named(name)
        if may_see is None or line.workflow_id in may_see:
            waiting.update({resource: count for resource, _ in line.amounts})
    for use in found.values():
        use.waiting = waiting[use.name]
    footprint = footprint_of(who)
    in_force = {use.name for use in found.values() if not use.retired}
    listed = in_force & footprint.resources if footprint else in_force
    return [use for use in found.values() if use.in_use or use.waiting or use.name in listed]


def next_waiters(who: Principal, count: int) -> dict[str, list[NextWaiter]]:
    """Returns the first waiters of each resource, in their turn."""
    may_see = visible_workflow_ids(who)
    lines = [name for name in stored.lines() if may_see is None or stored.line_named(name).workflow_id in may_see]
    fronts = sorted(stored.fronts(dict.fromkeys(lines, count)), key=lambda each: (-each.priority, each.order.id))
    first: dict[str, list[stored.StoredWaiter]] = defaultdict(list)
    for waiter in fronts:
        for name, _ in stored.line_named(waiter.line).amounts:
            if len(first[name]) < count:
                first[name].append(waiter)
    ids = {waiter.order.id for waiters in first.values() for waiter in waiters}
    orders = Order.objects.select_related("workflow").in_bulk(ids)
    return {
        name: [
            NextWaiter(orders[each.order.id], each.step, each.priority, amounts_awaited(each.line))
            for each in waiters
            if each.order.id in orders
        ]
        for name, waiters in first.items()
    }


def amounts_awaited(line: str) -> dict[str, int]:
    """Takes the `resource` of a wait for units."""
    return dict(stored.line_named(line).amounts)


def workflows_in_force(who: Principal) -> list[language.Workflow]:
    """The needs in an apply are checked against these."""
    return [row.graph.workflow for row in visible_workflows(who).filter(retired=False).only("version_id")]


def resources_in_force(who: Principal) -> list[language.Resource]:
    return [row.definition for row in visible_resources(who).filter(retired=False)]
