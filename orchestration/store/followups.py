"""Effects that need the database's answer: which runs were still on the queue, which children are open."""

from orchestration.db import sql
from orchestration.engine.events import Cancel, Event, ParentResumed, RunWithdrawn, Suspend
from orchestration.engine.states import objection
from orchestration.models import AuditLine, Workflow

from . import queues, runs
from .error_list import forget_rules_restarts
from .locked_orders import LockedOrders
from .orders import StoredOrder
from .pending_writes import Followups

TELL = "#tell"  # the timer that takes up telling the children where a transaction left off
CHILDREN_AT_ONCE = 500


def carry_out(unit: LockedOrders, todo: Followups) -> None:
    if todo.started:
        queues.mark_orders_started(todo.started)
    if todo.stop:
        _stop_runs(unit, todo.stop)
    left = CHILDREN_AT_ONCE
    for parent, (event, after) in todo.tell.items():
        left -= _tell_children(unit, parent, event, after, left)
    for order, job in todo.disable.items():
        because = f"{job} failed in order {order.id}"
        if Workflow.objects.filter(id=order.workflow_id, enabled=True).update(enabled=False, disabled_because=because):
            unit.note(order, "The workflow is disabled until an operator enables it.")
            AuditLine.objects.create(actor=f"order {order.id}", subject=order.graph.workflow.name, message="Disabled")


def _stop_runs(unit: LockedOrders, orders: dict[StoredOrder, bool]) -> None:
    found = runs.open_runs_of([order.id for order in orders])
    withdrawn = queues.take_off_queue([run.id for run in found])
    cancelled, erased, killed = list[int](), list[int](), list[int]()
    for run, order_id, step in found:
        order = unit.orders[order_id]
        if run in withdrawn:
            # A run that only has to wait longer was never an attempt, so it leaves no trace.
            (cancelled if order.state.cancelled else erased).append(run)
            unit.apply(order, RunWithdrawn(step))
        elif orders[order]:
            killed.append(run)
    runs.delete_runs(erased)
    runs.mark_cancelled(cancelled, unit.pending.stamp)
    runs.request_stop(killed)


def wish_for_children(parent: StoredOrder) -> Event:
    state = parent.state
    if state.cancelled or state.suspended:
        return Cancel(state.kill) if state.cancelled else Suspend(state.kill)
    return ParentResumed(fresh=bool(state.children and state.children.fresh))


def is_stopping_children(parent: StoredOrder) -> bool:
    """Whether a cancel or suspend has yet to reach some of them."""
    told_in_turns = "SELECT 1 FROM orchestration_timer WHERE order_id = %s AND key = %s"
    return parent.state.cancelled or (parent.state.suspended and bool(sql.query(told_in_turns, parent.id, TELL)))


def _tell_children(unit: LockedOrders, parent: StoredOrder, event: Event, after: int, most: int) -> int:
    rows = sql.query(
        "SELECT id FROM orchestration_order WHERE parent_id = %s AND id > %s AND ended_at IS NULL ORDER BY id LIMIT %s",
        parent.id,
        after,
        most,
    )
    ids = [number for (number,) in rows]
    if len(ids) == most:
        unit.pending.start_timer(parent.id, TELL, 0, cursor=ids[-1] if ids else after)
    else:
        unit.pending.drop_timer(parent.id, TELL)
    unit.load(ids)
    if isinstance(event, ParentResumed):
        forget_rules_restarts([number for number in ids if unit.orders[number].state.suspended])
    for child in map(unit.orders.__getitem__, ids):
        state = child.state
        if isinstance(event, Cancel) and not objection("cancel", state.shown):
            unit.apply(child, event, says="Cancelled with its parent.")
        elif isinstance(event, Suspend) and not objection("suspend", state.shown) and not state.cancelled:
            unit.apply(child, event, says="Suspended with its parent.")
        elif isinstance(event, ParentResumed) and state.suspended and not state.cancelled:
            unit.apply(child, event, says="Resumed with its parent.")
    return len(ids)
