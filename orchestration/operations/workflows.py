"""Enabling and disabling workflows, and holding back their orders meanwhile."""

from orchestration.db import sql
from orchestration.db.transactions import transactional
from orchestration.engine.events import Hold
from orchestration.engine.state import Start, Turn
from orchestration.engine.variables import check_text
from orchestration.models import Workflow
from orchestration.queries.definitions import workflow_named

from . import audit
from .change import CHUNK, Change, StoredOrder
from .orders import act
from .submit import LONGEST_REASON, with_reason

_OUT_OF_STEP = f"""
    SELECT id FROM orchestration_order AS o
    WHERE start < {Start.DONE:d} AND start = %s
    AND workflow_id IN (SELECT id FROM orchestration_workflow WHERE {{which}})
    AND NOT EXISTS (SELECT 1 FROM orchestration_run WHERE order_id = o.id AND started_at IS NOT NULL) LIMIT {CHUNK}"""


def enable(name: str, actor: str, reason: str = "") -> None:
    _switch(name, actor, reason, enabled=True)


def disable(name: str, actor: str, reason: str = "") -> None:
    """It takes no new orders, and holds those that have not started."""
    _switch(name, actor, reason, enabled=False)


def _switch(name: str, actor: str, reason: str, enabled: bool) -> None:
    @transactional
    def switch() -> None:
        because = "" if enabled else f"by {actor}" + (f": {reason}" if reason else "")
        which = Workflow.objects.filter(id=workflow_named(name, retired_too=True).id, enabled=not enabled)
        if which.update(enabled=enabled, disabled_because=because):
            audit.record(actor, name, with_reason("Enabled" if enabled else "Disabled", reason))

    check_text("The reason", reason, LONGEST_REASON)
    switch()
    hold_and_release()  # the first chunk at once; the clock does the rest


def hold_and_release() -> bool:
    """Brings orders that have not started in step with their workflows. Returns whether there may be more."""
    to_hold = sql.query(_OUT_OF_STEP.replace("{which}", "NOT enabled"), Start.NOT_YET.value)
    to_release = sql.query(_OUT_OF_STEP.replace("{which}", "enabled"), Start.HELD.value)

    def hold(change: Change, order: StoredOrder) -> None:
        change.apply(order, Hold(held=True), says="Held, because its workflow is disabled.")

    def release(change: Change, order: StoredOrder) -> None:
        change.apply(order, Hold(held=False), says="Released, because its workflow is enabled.")

    for rows, action in ((to_hold, hold), (to_release, release)):
        if rows:
            act([number for (number,) in rows], action)
    return CHUNK in (len(to_hold), len(to_release))


def fill_places() -> None:
    """Lets in what a raised `max_parallel`, or one too large for a single transaction, has room for."""
    queued = f"SELECT id FROM orchestration_order WHERE gate = %s AND turn = {Turn.QUEUED:d} LIMIT 1"
    for gate in sql.distinct("orchestration_order", "gate"):
        act([number for (number,) in sql.query(queued, gate)], lambda change, order: change.ledger.open_gate(order))
