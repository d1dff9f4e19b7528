from dataclasses import dataclass
from datetime import date, datetime
from typing import Annotated

from orchestration.engine.states import OrderState, Outcome, RunState, actions_in
from orchestration.models import Order
from orchestration.queries.orders import history, last_runs, no_such_order, order_numbered

from .paging import Column, Page, page, read
from .workflows import ids_named

STATES = [each.value for each in OrderState]


@dataclass
class OrderSummary:
    id: int
    workflow: Annotated[str, Column("workflow__name")]
    version: Annotated[int, Column("version__number")]
    state: Annotated[OrderState, Column("state", OrderState)]
    outcome: Annotated[Outcome | None, Column("outcome", lambda word: word and Outcome(word))]
    parent: Annotated[int | None, Column("parent_id")]
    branch: Annotated[str | None, Column("branch", lambda name: name or None)]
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
        # With the states spelt out, SQLite stops early in each one's part of the index, instead of sorting them all.
        rows = rows.filter(workflow_id__in=ids_named(workflow), state__in=[str(state)] if state else STATES)
    elif state:
        rows = rows.filter(state=str(state))
    if parent:
        rows = rows.filter(parent_id=parent)
    return page(OrderSummary, rows, limit, cursor)


def detail(number: int) -> OrderDetail:
    rows = Order.objects.filter(id=number)
    summaries, order = read(OrderSummary, rows), rows.select_related("variables").only("version", "variables").first()
    if not summaries or order is None:
        raise no_such_order(number)
    return OrderDetail(
        **vars(summaries[0]),
        children=list(order.children.order_by("id").values_list("id", flat=True)),
        variables=order.variables.values,
        jobs=[LastRun(run.job, RunState(run.state)) for run in last_runs([order])[order.id]],
        actions=actions_in(summaries[0].state),
    )


def events(number: int) -> list[Event]:
    return [Event(line.at, line.actor, line.message) for line in history(order_numbered(number))]
