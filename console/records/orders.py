from dataclasses import dataclass, fields
from datetime import date, datetime

from django.db.models import F

from orchestration.engine.states import OrderState, Outcome, RunState
from orchestration.models import Order
from orchestration.queries.orders import history, last_runs, no_such_order, order_numbered

from .paging import Page, column, page
from .workflows import ids_named


@dataclass
class OrderSummary:
    id: int
    workflow: str = column("workflow__name")
    version: int = column("version__number")
    state: OrderState = column("state", OrderState)
    outcome: Outcome | None = column("outcome", lambda word: word and Outcome(word))
    parent: int | None = column("parent_id")
    branch: str | None = column("branch", lambda name: name or None)
    key: str | None
    order_date: date
    start_at: datetime
    submitted_at: datetime
    submitted_by: str
    changed_at: datetime
    ended_at: datetime | None


@dataclass
class LastRun:
    job: str
    state: RunState


@dataclass
class OrderDetail(OrderSummary):
    children: list[int]
    variables: dict[str, str]
    jobs: list[LastRun]
    actions: list[str]


@dataclass
class Event:
    at: datetime
    actor: str
    message: str


def listing(workflow: str, state: str | None, parent: int | None, limit: int, cursor: int | None) -> Page[OrderSummary]:
    rows = Order.objects.all()
    if workflow:
        rows = rows.filter(workflow_id__in=ids_named(workflow))
    if state:
        rows = rows.filter(state=str(state))
    if parent:
        rows = rows.filter(parent_id=parent)
    return page(OrderSummary, rows, limit, cursor)


def detail(number: int) -> OrderDetail:
    rows = Order.objects.select_related("workflow", "variables").annotate(number=F("version__number"))
    order = rows.filter(id=number).defer("engine").first()
    if order is None:
        raise no_such_order(number)
    return OrderDetail(
        **{part.name: getattr(order, part.name) for part in fields(OrderSummary) if not part.metadata},
        workflow=order.workflow.name,
        version=order.number,
        state=OrderState(order.state),
        outcome=Outcome(order.outcome) if order.outcome else None,
        parent=order.parent_id,
        branch=order.branch or None,
        children=list(order.children.order_by("id").values_list("id", flat=True)),
        variables=order.variables.values,
        jobs=[LastRun(run.job, RunState(run.state)) for run in last_runs([order])[order.id]],
        actions=order.actions,
    )


def events(number: int) -> list[Event]:
    return [Event(line.at, line.actor, line.message) for line in history(order_numbered(number))]
