"""Whose turn it is: the oldest in each serial line, and as many as `max_parallel` has places for."""

from orchestration.db import sql
from orchestration.engine.events import Admitted, Defer
from orchestration.engine.state import UNLIMITED, Admission
from orchestration.models.workflows import graph_of

from .followups import is_stopping_children
from .locked_orders import LockedOrders
from .orders import StoredOrder, gate_of_children
from .pending_writes import Followups

MOST_AT_ONCE = 500  # the clock lets in the rest
ROUND = 10  # the work that one round of queries counts as

_HEADS = f"""
    SELECT (SELECT min(id) FROM orchestration_order WHERE line = lines.value AND turn = {Admission.BEHIND:d})
    FROM {{texts}} AS lines
    WHERE (SELECT id FROM orchestration_order WHERE line = lines.value
           AND turn IN ({Admission.FREE:d}, {Admission.QUEUED:d}, {Admission.PLACED:d}) LIMIT 1) IS NULL"""
_PLACED = f"SELECT count(*) FROM orchestration_order WHERE gate = %s AND turn = {Admission.PLACED:d}"
_QUEUED = (
    f"SELECT id FROM orchestration_order WHERE gate = %s AND turn = {Admission.QUEUED:d} ORDER BY turn, id LIMIT %s"
)


def admit(unit: LockedOrders, todo: Followups) -> None:
    # A gate for children is under its family's lock; all else under the workflow's.
    at_gates = (order.workflow_id for order in todo.gates.values() if not order.parent_id)
    unit.lock_workflows({*todo.lines.values(), *at_gates})
    chosen = {head: Admission.BEHIND for (head,) in sql.query(_HEADS, list(todo.lines)) if head} if todo.lines else {}
    for gate, order in todo.gates.items():
        if (free := _free_places(unit, order)) > 0:
            chosen |= {number: Admission.QUEUED for (number,) in sql.query(_QUEUED, gate, free)}
    unit.load(chosen)
    for number in sorted(chosen):
        order = unit.orders[number]
        # One that has moved on meanwhile is looked at again in the next round.
        if order.state.admission is chosen[number]:
            if unit.full and order.state.admission is Admission.BEHIND:
                unit.apply(order, Defer())
            if order.state.children and order.state.children.moving:
                _open_to_children(unit, order)  # for the next round
            unit.apply(order, Admitted())
    # Orders that end without a job let the next one in at once, and a long line of them must not be one transaction.
    unit.count_work(ROUND)


def _open_to_children(unit: LockedOrders, parent: StoredOrder) -> None:
    for (child,) in sql.query(_QUEUED, gate_of_children(parent.id), 1):
        unit.load([child])
        unit.pending.open_gate(unit.orders[child])


def _free_places(unit: LockedOrders, order: StoredOrder) -> int:
    if unit.full or (order.parent_id and _holds_children_back(unit.parent_of(order))):
        return 0
    limit = order.state.places if order.parent_id else _limit_of(order.workflow_id)
    if limit is None or limit == UNLIMITED:
        return MOST_AT_ONCE
    return min(limit - sql.query(_PLACED, order.gate)[0][0], MOST_AT_ONCE)


def _holds_children_back(parent: StoredOrder) -> bool:
    lacks_place = bool(parent.state.places) and parent.state.admission is not Admission.PLACED
    return lacks_place or is_stopping_children(parent)


def _limit_of(workflow: int) -> int | None:
    """The newest version's, so that a changed limit counts at once."""
    version = sql.query("SELECT version_id FROM orchestration_workflow WHERE id = %s", workflow)[0][0]
    return graph_of(version).workflow.max_parallel
