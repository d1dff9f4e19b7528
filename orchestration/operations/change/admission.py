"""Whose turn it is: the oldest in each serial line, and as many as `max_parallel` has places for."""

from typing import TYPE_CHECKING

from orchestration.db import sql
from orchestration.engine.events import Defer, TurnCame
from orchestration.engine.state import UNLIMITED, Turn
from orchestration.models.workflows import plan_of

from .followups import is_stopping_children
from .ledger import Todo
from .stored import StoredOrder, gate_of_children

if TYPE_CHECKING:
    from .change import Change

MOST_AT_ONCE = 500  # the clock lets in the rest
ROUND = 10  # the work that one round of queries counts as

_HEADS = f"""
    SELECT (SELECT min(id) FROM orchestration_order WHERE line = lines.value AND turn = {Turn.BEHIND:d})
    FROM {{texts}} AS lines
    WHERE (SELECT id FROM orchestration_order WHERE line = lines.value
           AND turn IN ({Turn.FREE:d}, {Turn.QUEUED:d}, {Turn.PLACED:d}) LIMIT 1) IS NULL"""
_PLACED = f"SELECT count(*) FROM orchestration_order WHERE gate = %s AND turn = {Turn.PLACED:d}"
_QUEUED = f"SELECT id FROM orchestration_order WHERE gate = %s AND turn = {Turn.QUEUED:d} ORDER BY turn, id LIMIT %s"


def admit(change: "Change", todo: Todo) -> None:
    # A gate for children is under its family's lock; all else under the workflow's.
    at_gates = (order.workflow_id for order in todo.gates.values() if not order.parent_id)
    change.lock_workflows({*todo.lines.values(), *at_gates})
    chosen = {head: Turn.BEHIND for (head,) in sql.query(_HEADS, list(todo.lines)) if head} if todo.lines else {}
    for gate, order in todo.gates.items():
        if (free := _free_places(change, order)) > 0:
            chosen |= {number: Turn.QUEUED for (number,) in sql.query(_QUEUED, gate, free)}
    change.load(chosen)
    for number in sorted(chosen):
        order = change.orders[number]
        # One that has moved on meanwhile is looked at again in the next round.
        if order.state.turn is chosen[number]:
            if change.full and order.state.turn is Turn.BEHIND:
                change.apply(order, Defer())
            if order.state.fan and order.state.fan.moving:
                _open_to_children(change, order)  # for the next round
            change.apply(order, TurnCame())
    # Orders that end without a job let the next one in at once, and a long line of them must not be one transaction.
    change.count_work(ROUND)


def leave_line(change: "Change", order: StoredOrder) -> None:
    if order.line:
        change.ledger.todo.lines[order.line] = order.workflow_id
    order.line, order.saved_turn = None, Turn.FREE


def _open_to_children(change: "Change", parent: StoredOrder) -> None:
    for (child,) in sql.query(_QUEUED, gate_of_children(parent.id), 1):
        change.load([child])
        change.ledger.open_gate(change.orders[child])


def _free_places(change: "Change", order: StoredOrder) -> int:
    if change.full or (order.parent_id and _holds_children_back(change.parent_of(order))):
        return 0
    limit = order.state.places if order.parent_id else _limit_of(order.workflow_id)
    if limit is None or limit == UNLIMITED:
        return MOST_AT_ONCE
    return min(limit - sql.query(_PLACED, order.gate)[0][0], MOST_AT_ONCE)


def _holds_children_back(parent: StoredOrder) -> bool:
    lacks_place = bool(parent.state.places) and parent.state.turn is not Turn.PLACED
    return lacks_place or is_stopping_children(parent)


def _limit_of(workflow: int) -> int | None:
    """The newest version's, so that a changed limit counts at once."""
    version = sql.query("SELECT version_id FROM orchestration_workflow WHERE id = %s", workflow)[0][0]
    return plan_of(version).workflow.max_parallel
