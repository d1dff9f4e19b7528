"""What failures cost, and which are the most urgent."""

from collections.abc import Iterable
from itertools import islice
from math import inf

from orchestration.engine.states import OrderState
from orchestration.forecast import Risk
from orchestration.models import ErrorEntry, Order
from orchestration.principal import Principal
from orchestration.queries.visibility import visible
from orchestration.store import plan

from . import copies
from .catalog import any_definition_has
from .rows import Cost
from .snapshots import Snapshot, current_snapshot
from .view import View

MOST_RANKED = 200
DEADLINE_KEYS = ("deadline", "finish_by")
STOPPED = (OrderState.FAILED, OrderState.SUSPENDED)
# Without one of these keys in any definition, no order has a deadline and none depends on another.
KEYS_THAT_TIE = (*DEADLINE_KEYS, "wait", "trigger", "call", "serial", "keep_on_failure")


def _failures_can_cost() -> bool:
    return any_definition_has(plan.revision(), *KEYS_THAT_TIE)


def has_deadlines() -> bool:
    return any_definition_has(plan.revision(), *DEADLINE_KEYS)


def _is_stopped(order: Order) -> bool:
    if order.state != OrderState.WAITING:
        return order.state in STOPPED
    children = order.position.children
    return bool(children and (children.failed or children.suspended))


def costs_of(who: Principal, orders: Iterable[Order]) -> dict[int, Cost]:
    """Has an entry for each order that is stopped, or has a stopped child, if anything depends on it."""
    ids = [order.id for order in orders if _is_stopped(order)]
    if not (ids and _failures_can_cost()):
        return {}
    view = View.of(who, current_snapshot().value)
    entries = view.snapshot.entry_of_order
    return {id: cost for id in ids if id in entries and (cost := view.cost(id, entries[id]))}


def most_urgent(who: Principal, count: int = MOST_RANKED) -> list[Cost]:
    """Lists the failed and suspended orders that cost anything."""
    if not (_failures_can_cost() and visible(who, Order.objects.filter(state__in=list(map(str, STOPPED)))).exists()):
        return []
    return ranked(View.of(who, current_snapshot().value), count)


def orders_in_danger(who: Principal, count: int = MOST_RANKED) -> list[int]:
    """Lists the open orders that are at risk or late. Those that can still meet their deadline come first."""
    if not has_deadlines():
        return []
    view, keys = View.of(who, current_snapshot().value), []
    for outlook in view.outlooks:
        slack = view.slack(outlook) if outlook.order and outlook.listed and view.sees(outlook.workflow) else None
        if outlook.order and slack and slack.risk is not Risk.ON_TIME:
            keys.append((slack.risk is Risk.LATE, slack.goal.at, outlook.order))
    return [order for *_, order in sorted(keys)[:count]]


def ranked(view: View, count: int, entries: Iterable[int] | None = None) -> list[Cost]:
    """First come those that can still meet a deadline, then those past one, and last those that only hold others up."""
    snapshot, keys = view.snapshot, []
    for entry in range(len(view.outlooks)) if entries is None else entries:
        outlook = view.outlooks[entry]
        if not (outlook.stopped and view.sees(outlook.workflow)):
            continue
        own = [order for order in dict.fromkeys(outlook.stopped) if snapshot.entry_of_order[order] == entry]
        if (slack := view.slack(outlook)) and (goal := slack.resume_goal):
            keys += [(goal.at <= view.now, slack.resume_by or goal.at, order, entry) for order in own]
        elif snapshot.is_awaited(entry):
            keys += [(True, inf, order, entry) for order in own]
    costs = (view.cost(order, entry) for *_, order, entry in sorted(keys))
    return list(islice(filter(None, costs), count))


def costs_of_causes(who: Principal) -> dict[str, Cost]:
    """Returns the cost of each cause's most urgent failure by the cause's signature, the most urgent first."""
    costs = {cost.order: cost for cost in most_urgent(who)}
    entries = visible(who, ErrorEntry.objects.filter(order_id__in=costs)).values_list("order_id", "signature")
    ranks = {order: rank for rank, order in enumerate(costs)}
    found: dict[str, Cost] = {}
    for order, signature in sorted(entries, key=lambda entry: ranks[entry[0]]):
        found.setdefault(signature, costs[order])
    return found


def cost_for_message(orders: Iterable[int], within_teams: bool) -> Cost | None:
    """Returns the most urgent cost among the failures that a message reports. The orders are of one workflow."""
    if not has_deadlines():
        return None
    snapshot = current_snapshot(for_reader=False).value
    if not (entries := {snapshot.entry_of_order[id] for id in orders if id in snapshot.entry_of_order}):
        return None
    workflow = snapshot.forecast.outlooks[min(entries)].workflow
    view = View.of_teams(workflow, snapshot) if within_teams else View(snapshot, lambda _: True)
    return next(iter(ranked(view, 1, entries)), None)


def delays_of_messages() -> dict[str, float]:
    """Returns for how many seconds the mail about a failure waits, by the name of its workflow.

    A large forecast is not made anew for a mail. Where a deadline is at stake, the mail waits for the next one.
    """
    if not (has_deadlines() and (copy := copies.stored_copy(copies.FORECAST, Snapshot))):
        return {}
    delay, headings = min(copies.life_while_orders_move(copy.size), copies.OLDEST), copy.value.headings
    return {headings[each.workflow].name: delay for each in copy.value.forecast.outlooks if each.slack}
