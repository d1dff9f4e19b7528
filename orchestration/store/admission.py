"""Lets waiting orders in: the oldest in each serial line, and as many as `max_parallel` has places for."""

from orchestration.db import sql
from orchestration.engine.events import Defer, WaitOver
from orchestration.engine.state import UNLIMITED
from orchestration.engine.waits import WaitKind
from orchestration.models.workflows import graph_of

from . import waits
from .locked_orders import LockedOrders
from .orders import StoredOrder, places_for_children_of, places_of_workflow
from .pending_writes import Followups

MOST_AT_ONCE = 500  # A periodic task lets in the rest.
WORK_OF_A_ROUND = 80

_NEXT_IN_LINES_WITHOUT_A_HEAD = """
    SELECT lines.value, (SELECT min(order_id) FROM orchestration_wait WHERE kind = %s AND resource = lines.value)
    FROM {texts} AS lines
    WHERE (SELECT id FROM orchestration_order WHERE line = lines.value) IS NULL"""


def admit(unit: LockedOrders, followups: Followups) -> None:
    # The places for a parent's children are guarded by the family's lock, and all else by the workflow's.
    with_places = (order.workflow_id for name, order in followups.places.items() if _are_workflows_own(name, order))
    unit.lock_workflows({*followups.lines.values(), *with_places})
    _admit_to_lines(unit, followups.lines)
    _admit_to_places(unit, followups.places)
    # An order that ends without a job lets the next one in at once, and a long line of such is not one transaction.
    unit.count_work(WORK_OF_A_ROUND)


def _admit_to_lines(unit: LockedOrders, lines: dict[str, int]) -> None:
    found = sql.query(_NEXT_IN_LINES_WITHOUT_A_HEAD, WaitKind.SERIAL_LINE.value, list(lines)) if lines else []
    chosen = {number: line for line, number in found if number}
    unit.load_with_roots(chosen)
    for number, line in sorted(chosen.items()):
        order = unit.orders[number]
        if WaitKind.SERIAL_LINE not in order.state.waits or waits.resource_of(order, WaitKind.SERIAL_LINE) != line:
            # It has left the line since the query, so the next round picks another.
            _forget_stale_wait(unit, order, WaitKind.SERIAL_LINE)
            unit.pending.followups.lines[line] = order.workflow_id
            continue
        if unit.full:
            unit.apply(order, Defer())
        order.line = line
        unit.apply(order, WaitOver(WaitKind.SERIAL_LINE))


def _admit_to_places(unit: LockedOrders, places: dict[str, StoredOrder]) -> None:
    chosen = {
        number: name
        for name, order in places.items()
        if (free := _free_places(unit, name, order)) > 0
        for number in waits.first_waiters(WaitKind.PLACE, name, free)
    }
    unit.load_with_roots(chosen)
    for number, name in sorted(chosen.items()):
        order = unit.orders[number]
        if unit.full:
            return
        if WaitKind.PLACE not in order.state.waits or order.awaited_places != name:
            _forget_stale_wait(unit, order, WaitKind.PLACE)
            unit.pending.offer_places(order)
            continue
        if order.state.children and order.state.children.moving:
            _offer_places_to_children(unit, order)
        unit.apply(order, WaitOver(WaitKind.PLACE))


def _forget_stale_wait(unit: LockedOrders, order: StoredOrder, kind: WaitKind) -> None:
    """Normally the row is gone already. One that was left behind would be picked again for ever."""
    if kind not in order.state.waits:
        unit.pending.waits.end(order, kind)


def _offer_places_to_children(unit: LockedOrders, parent: StoredOrder) -> None:
    """Children wait while their parent has no place."""
    for child in waits.oldest_waiters(WaitKind.PLACE, places_for_children_of(parent.id), 1):
        unit.load([child])
        unit.pending.offer_places(unit.orders[child])


def _are_workflows_own(places: str, order: StoredOrder) -> bool:
    return places == places_of_workflow(order.workflow_id)


def _free_places(unit: LockedOrders, name: str, order: StoredOrder) -> int:
    if unit.full:
        return 0
    if _are_workflows_own(name, order):
        limit = _limit_of(order.workflow_id)
    elif _holds_children_back(unit.parent_of(order)):
        return 0
    else:
        limit = order.state.places if order.state.branch_key else UNLIMITED
    if limit is None or limit == UNLIMITED:
        return MOST_AT_ONCE
    (taken,) = sql.column("SELECT count(*) FROM orchestration_order WHERE place = %s", name)
    return min(limit - int(taken), MOST_AT_ONCE)


def _holds_children_back(parent: StoredOrder) -> bool:
    state = parent.state
    if state.cancelled or (state.places and not state.has_place):
        return True
    return state.suspended and bool(waits.waits_of([parent.id], WaitKind.STOP_CHILDREN))


def _limit_of(workflow: int) -> int | None:
    """Returns the newest version's limit, so that a change to it counts at once."""
    (version,) = sql.column("SELECT version_id FROM orchestration_workflow WHERE id = %s", workflow)
    return graph_of(version).workflow.max_parallel


def first_waiter_for_each_place() -> list[int]:
    """Leaves out children whose parent itself waits for a place, since they cannot have one."""
    return sql.column(
        """SELECT waiter.id FROM {texts} AS places JOIN orchestration_order AS waiter ON waiter.id =
               (SELECT min(order_id) FROM orchestration_wait WHERE kind = %s AND resource = places.value)
           WHERE NOT EXISTS (SELECT 1 FROM orchestration_wait WHERE order_id = waiter.parent_id AND kind = %s)
              OR places.value = 'workflow ' || waiter.workflow_id""",
        waits.awaited_resources(WaitKind.PLACE),
        WaitKind.PLACE.value,
        WaitKind.PLACE.value,
    )
