"""Deletes old history, a little at a time. An open order, and every child of one, is never touched."""

from collections.abc import Callable
from datetime import datetime, timedelta
from math import ceil

from django.db.models import QuerySet

from orchestration import hooks
from orchestration.db import reserve, time
from orchestration.db.transactions import transactional
from orchestration.models import Order, OrderCount
from orchestration.store import CHUNK, UnitOfWork, purging
from orchestration.store.runs import delete_runs

from . import backfill_progress, notes
from .purged_results import keep_results

RUNS_AT_ONCE, CHUNKS_AT_ONCE = 5000, 2000
FRACTION_ON_A_FULL_DISK = 0.025
COUNTS_AT_ONCE = 10_000
HOURS_KEPT = 8 * 24


def purge(days: float, on_progress: Callable[[int], object] = lambda _: None) -> int:
    """Deletes orders that ended more than `days` ago. Returns how many, children included."""
    before, total = time.now() - timedelta(days=days), 0
    while (gone := purge_some(before)) is not None:
        total += gone
        on_progress(gone)
    return total


def purge_some(before: datetime, among: QuerySet[Order] | None = None) -> int | None:
    """Makes one short transaction. Returns how many orders went, or None once nothing is left to do."""
    fraction = FRACTION_ON_A_FULL_DISK if reserve.release_if_needed() else 1
    most_orders = ceil(CHUNK * fraction)
    orders = Order.objects.all() if among is None else among
    old = orders.filter(submitted_at__lt=before, ended_at__lt=before).order_by("submitted_at")
    ids = list(old.filter(root_id=None).values_list("id", flat=True)[:most_orders])
    while ids:
        keep_results(ids)
        if not (children := purging.children_of(ids, most_orders)):
            break
        ids = children
    if ids:
        return _delete(ids, ceil(RUNS_AT_ONCE * fraction), ceil(CHUNKS_AT_ONCE * fraction))
    if among is None:
        notes.purge_notes_of_causes(before)
        backfill_progress.purge_ended(before)
    return None


@transactional
def _delete(ids: list[int], most_runs: int, most_chunks: int) -> int:
    """Returns how many orders it deleted. That is 0 if deleting their logs or runs has filled the transaction."""
    orders = purging.lock_orders(ids)
    runs = purging.runs_of(ids, most_runs)
    if purging.delete_log_chunks(runs, most_chunks) >= most_chunks:
        return 0
    if len(runs) == most_runs:
        delete_runs(runs)
        return 0
    for listener in hooks.on_purge:
        listener(ids)
    delete_runs(runs)
    purging.delete_orders(ids)
    unit = UnitOfWork()
    unit.pending.counts.orders.subtract((0, workflow, state) for workflow, state in orders)
    unit.commit()
    return len(orders)


@transactional
def tidy_counts() -> None:
    purging.delete_empty_cause_counts(COUNTS_AT_ONCE)
    OrderCount.objects.filter(hour__gt=0, hour__lt=time.seconds() // 3600 - HOURS_KEPT).delete()
