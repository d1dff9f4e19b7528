"""Ready runs that a hold or a breaker has caught up with. They leave their queue, and their steps wait instead."""

from collections.abc import Collection
from math import inf

from orchestration.db import sql, time
from orchestration.engine.events import RunWithdrawn

from . import queues, runs
from .holds import HoldsInForce
from .locked_orders import LockedOrders
from .queues import Queue
from .runs import RUN_TO_START, RunToStart, read_context

_READY_RUNS = f"""
    SELECT {RUN_TO_START} FROM orchestration_run WHERE id IN (
        SELECT run_id FROM orchestration_queuedrun WHERE target = %s AND workflow_id = %s AND run_id > %s
        ORDER BY target, workflow_id, run_id LIMIT %s)
    ORDER BY id"""


def is_queued_run_held(holds: HoldsInForce, run: RunToStart) -> bool:
    # A run that is past its latest start stays in its queue until its order's wait for that time withdraws it.
    if '"latest_start"' in run.context and (read_context(run.context).latest_start or inf) <= time.seconds():
        return True
    if not holds:
        return False
    context = read_context(run.context)
    return holds.on(run.workflow_id, run.job, context.resources, context.source, context.passed_breaker) is not None


def ready_runs(queue: Queue, after_run: int, limit: int) -> list[RunToStart]:
    return sql.select(RunToStart, _READY_RUNS, queue.target, queue.workflow_id, after_run, limit)


def withdraw(unit: LockedOrders, held: Collection[RunToStart]) -> None:
    """Their orders must be locked. A run that has left its queue meanwhile is passed over."""
    withdrawn = queues.take_off_queue([run.id for run in held])
    runs.delete_runs(withdrawn)  # They were never attempts, so they leave no trace.
    for run in held:
        if run.id in withdrawn:
            unit.apply(unit.orders[run.order_id], RunWithdrawn(run.step))
