"""Carries out the effects that need the database's answer: which runs were still queued, which children are open."""

from orchestration.engine import history
from orchestration.engine.events import RunWithdrawn
from orchestration.models import Workflow
from orchestration.principal import Principal, Way

from . import children, queues, runs, triggers
from .audit import Entry
from .locked_orders import LockedOrders
from .orders import StoredOrder
from .pending_writes import Followups


def carry_out(unit: LockedOrders, followups: Followups) -> None:
    if followups.started:
        queues.mark_orders_started(followups.started)
    if followups.stop_runs:
        _stop_runs(unit, followups.stop_runs)
    if followups.tell_children:
        children.tell(unit, followups.tell_children)
    if followups.succeeded:
        triggers.start_followers(unit, followups.succeeded)
    for order, job in followups.disable_workflow.items():
        _disable_workflow(unit, order, job)


def _stop_runs(unit: LockedOrders, kill_by_order: dict[StoredOrder, bool]) -> None:
    open_runs = runs.open_runs_of([order.id for order in kill_by_order])
    withdrawn = queues.take_off_queue([run.id for run in open_runs])
    for order in kill_by_order:
        if order.state.runs > 1:
            order.members(order.graph.nodes[order.state.at])  # One query fetches the states of all a stream's jobs.
    cancelled, erased, killed = list[int](), list[int](), list[int]()
    for run in open_runs:
        order = unit.orders[run.order_id]
        if run.id in withdrawn:
            # A run that only has to wait longer was never an attempt, so it leaves no trace.
            (cancelled if order.state.cancelled else erased).append(run.id)
            unit.apply(order, RunWithdrawn(run.step))
        elif kill_by_order[order]:
            killed.append(run.id)
    runs.delete_runs(erased)
    runs.mark_cancelled(cancelled, unit.pending.stamp)
    runs.request_stop(killed)


def _disable_workflow(unit: LockedOrders, order: StoredOrder, job: str) -> None:
    because = f"{job} failed in order {order.id}"
    if Workflow.objects.filter(id=order.workflow_id, enabled=True).update(enabled=False, disabled_because=because):
        unit.record(order, history.DisabledWorkflow())
        name = Workflow.objects.get(id=order.workflow_id).name  # The order's version may have a former name.
        entry = Entry("disable", "workflow", name, order.workflow_id, order.id, because, {"enabled": (True, False)})
        unit.pending.audit(Principal(f"order {order.id}", way=Way.JOB), entry)
