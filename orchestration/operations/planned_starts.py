"""Skips a planned start, holds it or starts it now.

Each decision is stored under the workflow's lock, which the scheduler takes too. So either the scheduler has made the
order and the decision is refused, or the scheduler finds the decision and makes no order.
"""

from collections.abc import Sequence
from datetime import datetime, timedelta

from orchestration.db import time
from orchestration.db.transactions import transactional
from orchestration.engine import history
from orchestration.engine.events import Suspend
from orchestration.engine.waits import WaitKind
from orchestration.language import Start
from orchestration.models import NextStart, StartDecision
from orchestration.principal import Principal, Right
from orchestration.queries.definitions import get_workflow
from orchestration.queries.planned_starts import PlannedStart, get_planned_start
from orchestration.refusals import WrongState
from orchestration.store import StoredOrder, UnitOfWork
from orchestration.store.signals import Upstream

from . import audit, next_starts
from .submit import Submission, add_orders, checked_reason

Kind = StartDecision.Kind
A_MOMENT = timedelta(seconds=1)


@transactional
def skip(workflow: str, moment: datetime | None, principal: Principal, reason: str = "") -> PlannedStart:
    """The start gets no order, and those who wait for its date find it not planned."""
    unit, planned = _lock(workflow, moment, principal, reason)
    if planned.state == Kind.SKIPPED:
        return planned
    _check_is_open(planned)
    _store(planned, Kind.SKIPPED, [], principal, reason)
    _record(principal, "skip", planned, reason)
    for job in planned.workflow.awaited:
        awaited = Upstream(planned.workflow.id, planned.order_date.isoformat(), 0, job)
        unit.pending.signals.send(WaitKind.WORKFLOW, awaited.resource)
    unit.commit()
    return get_planned_start(principal, workflow, planned.at)


@transactional
def unskip(workflow: str, moment: datetime | None, principal: Principal, reason: str = "") -> PlannedStart:
    _, planned = _lock(workflow, moment, principal, reason)
    _check_is_open(planned)
    if planned.decision:
        planned.decision.delete()
        _record(principal, "unskip", planned, reason)
    return get_planned_start(principal, workflow, planned.at)


@transactional
def hold(workflow: str, moment: datetime | None, principal: Principal, reason: str = "") -> PlannedStart:
    """Makes the start's order now, suspended. Once it is resumed, it starts at the planned time or at once."""
    unit, planned = _lock(workflow, moment, principal, reason)
    if planned.state == Kind.HELD:
        return planned
    _check_is_open(planned)
    # A start that is overdue still needs a start time ahead, or its first step would run before it is suspended.
    orders = _add_orders(unit, planned, principal, start_at=max(planned.at, time.now() + A_MOMENT))
    for order in orders:
        unit.apply(order, Suspend(), history.Suspended(reason), principal.name)
    unit.commit()
    _store(planned, Kind.HELD, orders, principal, reason)
    _record(principal, "hold", planned, reason, orders)
    return get_planned_start(principal, workflow, planned.at)


@transactional
def start(workflow: str, moment: datetime | None, principal: Principal, reason: str = "") -> PlannedStart:
    """Makes the start's order now, with the date and the variables that the schedule would give it."""
    unit, planned = _lock(workflow, moment, principal, reason)
    if planned.state == Kind.STARTED:
        return planned
    _check_is_open(planned)
    orders = _add_orders(unit, planned, principal, reason=reason)
    unit.commit()
    for each, order in zip(planned.starts, orders, strict=True):
        # `overlap: skip` looks at this order from now on.
        NextStart.objects.filter(workflow=planned.workflow, index=each.schedule).update(last_order=order.id)
    _store(planned, Kind.STARTED, orders, principal, reason)
    _record(principal, "start", planned, reason, orders)
    return get_planned_start(principal, workflow, planned.at)


def objection(planned: PlannedStart) -> str:
    """Says why nothing can be decided about the start any more. Returns "" if something can."""
    name = planned.name[0].upper() + planned.name[1:]
    if planned.orders:
        done = "is held" if planned.state == Kind.HELD else "was brought forward"
        return f"{name} {done}, as order {planned.orders[0]}. Act on that order."
    rows = NextStart.objects.filter(workflow=planned.workflow, index__in=[each.schedule for each in planned.starts])
    if not all(next_starts.is_to_come(row, planned.at) for row in rows):
        return f"{name} has passed. Act on its order or, if it has none, submit one for {planned.order_date}."
    return ""


def _check_is_open(planned: PlannedStart) -> None:
    if cause := objection(planned):
        raise WrongState(cause)


def _lock(workflow: str, moment: datetime | None, principal: Principal, reason: str) -> tuple[UnitOfWork, PlannedStart]:
    found = get_workflow(principal, workflow)
    principal.require_right(Right.OPERATE, found.name)
    checked_reason(reason)
    unit = UnitOfWork()
    unit.lock_workflows({found.id})
    return unit, get_planned_start(principal, workflow, moment)


def _add_orders(
    unit: UnitOfWork, planned: PlannedStart, principal: Principal, start_at: datetime | None = None, reason: str = ""
) -> list[StoredOrder]:
    def submission(start: Start) -> Submission:
        variables = planned.workflow.graph.workflow.schedule[start.schedule].variables
        why = reason or f"for {planned.timetable.show(start.at)}"
        return Submission(
            planned.workflow.name, variables, start_at, start.order_date, reason=why, schedule=start.schedule
        )

    orders = add_orders(unit, list(map(submission, planned.starts)), principal)
    return [order for order in orders if isinstance(order, StoredOrder)]  # Only a repeated key gives a bare id.


def _store(planned: PlannedStart, kind: Kind, orders: list[StoredOrder], principal: Principal, reason: str) -> None:
    """A skip gives way to the new decision."""
    decision = planned.decision or StartDecision(workflow=planned.workflow, planned_start=planned.at)
    decision.order_date, decision.kind, decision.orders = planned.order_date, kind, [order.id for order in orders]
    decision.reason, decision.decided_by, decision.decided_at = reason, principal.name, time.now()
    decision.save()


def _record(
    principal: Principal, action: str, planned: PlannedStart, reason: str, orders: Sequence[StoredOrder] = ()
) -> None:
    name, first = planned.timetable.show(planned.at), orders[0].id if orders else None
    changes = {
        "order_date": (None, planned.order_date),
        "orders": (None, [each.id for each in orders] if orders[1:] else None),
    }
    entry = audit.Entry(action, "start", name, planned.workflow.id, first, reason, changes)
    audit.record_all(principal, [entry])
