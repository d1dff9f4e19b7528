"""Deleting old history, a little at a time. An open order, and every child of one, is never touched."""

from collections.abc import Callable
from datetime import datetime, timedelta

from orchestration import hooks
from orchestration.db import sql, time
from orchestration.db.transactions import transactional
from orchestration.models import Order, OrderCount
from orchestration.store import CHUNK, UnitOfWork

RUNS_AT_ONCE, CHUNKS_AT_ONCE = 5000, 2000
HOURS_KEPT = 8 * 24
_OF_AN_ORDER = ("historyline", "part", "rulerestart", "timer", "variables")


def purge(days: float, on_progress: Callable[[int], object] = lambda _: None) -> int:
    """Deletes orders that ended more than `days` ago. Returns how many, children included."""
    before, total = time.now() - timedelta(days=days), 0
    while (gone := purge_some(before)) is not None:
        total += gone
        on_progress(gone)
    return total


def purge_some(before: datetime) -> int | None:
    """One short transaction. Returns how many orders went, or None once nothing is left to do."""
    old = Order.objects.filter(submitted_at__lt=before, ended_at__lt=before).order_by("submitted_at")
    ids = list(old.filter(root_id=None).values_list("id", flat=True)[:CHUNK])
    children = "SELECT id FROM orchestration_order WHERE parent_id IN {ids} LIMIT %s"
    while ids and (below := sql.query(children, ids, CHUNK)):
        ids = [number for (number,) in below]
    return _delete(ids) if ids else None


@transactional
def _delete(ids: list[int]) -> int:
    sql.query("SELECT id FROM orchestration_order WHERE id IN {ids} ORDER BY id {lock}", ids)
    runs = [
        run
        for (run,) in sql.query("SELECT id FROM orchestration_run WHERE order_id IN {ids} LIMIT %s", ids, RUNS_AT_ONCE)
    ]
    chunks = sql.query(
        """DELETE FROM orchestration_logchunk WHERE (run_id, number) IN
           (SELECT run_id, number FROM orchestration_logchunk WHERE run_id IN {ids} LIMIT %s) RETURNING 1""",
        runs,
        CHUNKS_AT_ONCE,
    )
    if len(chunks) >= CHUNKS_AT_ONCE:
        return 0
    if len(runs) < RUNS_AT_ONCE:
        for listener in hooks.on_purge:
            listener(ids)
    sql.query("DELETE FROM orchestration_run WHERE id IN {ids} RETURNING 1", runs)
    if len(runs) == RUNS_AT_ONCE:
        return 0
    for table in _OF_AN_ORDER:
        sql.query(f"DELETE FROM orchestration_{table} WHERE order_id IN {{ids}} RETURNING 1", ids)
    gone = sql.query("DELETE FROM orchestration_order WHERE id IN {ids} RETURNING workflow_id, state", ids)
    unit = UnitOfWork()
    unit.pending.counts.orders.subtract((0, workflow, state) for workflow, state in gone)
    unit.commit()
    return len(gone)


@transactional
def tidy_counts() -> None:
    sql.query(
        """DELETE FROM orchestration_causecount WHERE (signature, minute) IN
           (SELECT signature, minute FROM orchestration_causecount WHERE count = 0 LIMIT 10000 {skip}) RETURNING 1"""
    )
    OrderCount.objects.filter(hour__gt=0, hour__lt=time.seconds() // 3600 - HOURS_KEPT).delete()
