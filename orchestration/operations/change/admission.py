"""Whose turn it is: the oldest in each serial line, and as many as `max_parallel` has places for."""

from typing import TYPE_CHECKING

from orchestration.db import sql
from orchestration.engine.events import TurnCame
from orchestration.engine.state import Turn
from orchestration.models.workflows import plan_of

from .ledger import Todo

if TYPE_CHECKING:
    from .change import Change

MOST_AT_ONCE = 500  # the clock lets in the rest

_HEADS = f"""
    SELECT (SELECT min(id) FROM orchestration_order WHERE line = lines.value AND turn = {Turn.BEHIND:d})
    FROM {{texts}} AS lines
    WHERE (SELECT id FROM orchestration_order WHERE line = lines.value
           AND turn IN ({Turn.FREE:d}, {Turn.QUEUED:d}, {Turn.PLACED:d}) LIMIT 1) IS NULL"""
_PLACED = f"SELECT count(*) FROM orchestration_order WHERE gate = %s AND turn = {Turn.PLACED:d}"
_QUEUED = f"SELECT id FROM orchestration_order WHERE gate = %s AND turn = {Turn.QUEUED:d} ORDER BY turn, id LIMIT %s"


def admit(change: "Change", todo: Todo) -> None:
    # A for_each's gate is under its family's lock; all else under the workflow's.
    change.lock_workflows({*todo.lines.values(), *(each for each, limit in todo.gates.values() if limit is None)})
    chosen = {head: Turn.BEHIND for (head,) in sql.query(_HEADS, list(todo.lines)) if head} if todo.lines else {}
    for gate, (workflow, limit) in todo.gates.items():
        limit = limit or _limit_of(workflow)
        free = min(limit - sql.query(_PLACED, gate)[0][0], MOST_AT_ONCE) if limit else MOST_AT_ONCE
        if free > 0:
            chosen |= {number: Turn.QUEUED for (number,) in sql.query(_QUEUED, gate, free)}
    change.load(chosen)
    for number in sorted(chosen):
        # One that has moved on meanwhile is looked at again in the next round.
        if change.orders[number].state.turn is chosen[number]:
            change.apply(change.orders[number], TurnCame())


def _limit_of(workflow: int) -> int | None:
    """The newest version's, so that a changed limit counts at once."""
    version = sql.query("SELECT version_id FROM orchestration_workflow WHERE id = %s", workflow)[0][0]
    return plan_of(version).workflow.max_parallel
