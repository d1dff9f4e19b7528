"""Acts on the forecast: warns of deadlines at risk, lets the orders on the way go first, and reports missing orders.

Each of these happens once, however many workers look, because a `DeadlineAlert` commits with it.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable
from datetime import timedelta
from functools import partial
from typing import NamedTuple

from orchestration.db import time
from orchestration.db.transactions import transactional
from orchestration.hooks import AT_RISK, MISSED, Notice
from orchestration.language.needs import HIGHEST_PRIORITY
from orchestration.models import DeadlineAlert, Order
from orchestration.principal import SYSTEM
from orchestration.queries.plan import dangers
from orchestration.queries.plan.night import MISSING_FOR
from orchestration.queries.plan.snapshots import Snapshot
from orchestration.queries.plan.view import View, moment
from orchestration.store import CHUNK, UnitOfWork, plan

from .priority import set_priority

Kind = DeadlineAlert.Kind
MOST_PUT_FIRST = 200  # So many orders are given the highest priority after one forecast.
WHY_FIRST = "It is on the way to a deadline at risk"


class Alert(NamedTuple):
    workflow: int
    subject: str
    deadline: float
    order: int | None = None
    text: Callable[[], str] = str  # Most alerts have been raised before, so their text is made only on demand.


def warn_of_dangers(snapshot: Snapshot) -> None:
    found, outlooks, alerts = dangers.dangers_in(snapshot), snapshot.forecast.outlooks, []
    for danger in (each for each in found if each.needs_a_person):
        goal, outlook = danger.goal, outlooks[danger.goal.entry]
        # A deadline that is a duration moves a little when the planned start gets its order.
        is_by_the_clock = goal.at.is_integer() and not outlook.planned_start
        start = goal.at if is_by_the_clock else outlook.planned_start or f"order {outlook.order}"
        subject = f"{outlook.date} {start}{' wait' * goal.of_wait}"
        alerts.append(
            Alert(outlook.workflow, subject, goal.at, outlook.order, partial(dangers.describe, snapshot, danger))
        )
    _announce(snapshot, Kind.AT_RISK, alerts)
    on_the_way = ((outlooks[entry], goal) for entry, goal in dangers.orders_on_the_way(snapshot, found).items())
    _put_first([Alert(each.workflow, str(each.order), goal.at, each.order) for each, goal in on_the_way])


def report_missing_orders(snapshot: Snapshot) -> None:
    """The snapshot may be older than the deadline, so the orders are looked for again."""
    now, view = time.seconds(), View(snapshot, lambda _: True)
    due = {
        Alert(each.workflow, each.date.isoformat(), each.deadline): each.date
        for each in snapshot.expected
        if each.deadline <= now
    }
    alerts = []
    for alert in _new(Kind.NO_ORDER, due):
        if not plan.results_for_date([alert.workflow], due[alert]):
            deadline = view.clock(alert.deadline, alert.workflow)
            text = f"There is no order for {due[alert]}, and its deadline of {deadline} has passed."
            alerts.append(alert._replace(text=partial(str, text)))
    _announce(snapshot, Kind.NO_ORDER, alerts)


def forget_old_alerts() -> None:
    old = DeadlineAlert.objects.filter(deadline__lt=time.now() - timedelta(seconds=2 * MISSING_FOR))
    if old.exists():
        transactional(old.delete)()


def _new(kind: Kind, alerts: Collection[Alert]) -> list[Alert]:
    stored = DeadlineAlert.objects.filter(kind=kind, workflow_id__in={alert.workflow for alert in alerts})
    subjects, raised = sorted({alert.subject for alert in alerts}), set[tuple[int, str]]()
    for first in range(0, len(subjects), CHUNK):
        raised.update(stored.filter(subject__in=subjects[first : first + CHUNK]).values_list("workflow_id", "subject"))
    return [alert for alert in alerts if alert[:2] not in raised]


def _note(kind: Kind, alerts: Iterable[Alert]) -> None:
    rows = [
        DeadlineAlert(workflow_id=id, kind=kind, subject=subject, deadline=moment(at)) for id, subject, at, *_ in alerts
    ]
    DeadlineAlert.objects.bulk_create(rows, ignore_conflicts=True)


def _announce(snapshot: Snapshot, kind: Kind, alerts: list[Alert]) -> None:
    new = _new(kind, alerts)
    for first in range(0, len(new), CHUNK):
        _raise(snapshot, kind, new[first : first + CHUNK])


@transactional
def _raise(snapshot: Snapshot, kind: Kind, alerts: list[Alert]) -> None:
    """The deadlines of one workflow that come into danger together share one notification."""
    unit, by_workflow = UnitOfWork(), defaultdict(list)
    unit.lock_workflows({alert.workflow for alert in alerts})
    alerts = _new(kind, alerts)
    _note(kind, alerts)
    for alert in alerts:
        by_workflow[alert.workflow].append(alert)
    for workflow, (first, *others) in by_workflow.items():
        text = first.text() + (f" The same goes for {len(others):,} more of its deadlines." if others else "")
        notice = Notice("error", text, unit.now, True, workflow, snapshot.headings[workflow].name, first.order)
        notice.deadline = AT_RISK if kind is Kind.AT_RISK else MISSED
        unit.pending.notices.append(notice)
    unit.commit()


def _put_first(alerts: list[Alert]) -> None:
    """It is done once for an order, so a person can give it a lower priority again."""
    if chosen := _new(Kind.GOES_FIRST, alerts)[:MOST_PUT_FIRST]:
        orders = Order.objects.filter(id__in=[alert.order or 0 for alert in chosen], ended_at=None).only("engine")
        ids = [order.id for order in orders if order.position.priority < HIGHEST_PRIORITY]
        set_priority(ids, SYSTEM, HIGHEST_PRIORITY, WHY_FIRST)
        transactional(_note)(Kind.GOES_FIRST, chosen)
