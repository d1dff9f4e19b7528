"""Submitting orders, and reading them."""

from dataclasses import dataclass
from datetime import date

from django.http import HttpRequest
from ninja import Query, Router
from pydantic import Field

from console.accounts.access import principal_of
from console.records import orders
from console.records.orders import Event, OrderDetail, OrderSummary
from console.records.paging import Page, page_by_position
from console.records.workflows import ids_named
from orchestration.engine.states import OrderState
from orchestration.operations.submit import LARGEST_BATCH, Submission, submit
from orchestration.queries.orders import counts

from .access import OPERATOR
from .inputs import Body, Id, Moment, Paging, Reasoned, Variables

router = Router(tags=["Orders"])


class NewOrder(Reasoned):
    workflow: str
    variables: Variables = Field(default_factory=dict)
    start_at: Moment | None = None
    order_date: date | None = Field(None, description="The day that the order is for, as for a backfill.")
    key: str | None = Field(None, description="A key that the workflow has seen before gives that order again.")
    at: str = Field("", description="The label of the step to start at.")

    def submission(self) -> Submission:
        return Submission(**vars(self))


class Batch(Body):
    orders: list[NewOrder] = Field(max_length=LARGEST_BATCH)


class OrderQuery(Paging):
    workflow: str = Field("", description="A name, or a glob such as edi/*.")
    state: OrderState | None = None
    parent: Id | None = None


@dataclass
class Submitted:
    ids: list[int]


@router.post("/orders", auth=OPERATOR, response=OrderDetail)
def submit_order(request: HttpRequest, body: NewOrder) -> OrderDetail:
    return orders.detail(submit([body.submission()], principal_of(request))[0])


@router.post("/orders/batch", auth=OPERATOR, response=Submitted)
def submit_batch(request: HttpRequest, body: Batch) -> Submitted:
    """All or none. The ids are in the sequence of the orders given."""
    return Submitted(submit([each.submission() for each in body.orders], principal_of(request)))


@router.get("/orders/counts", response=dict[str, int])
def count_orders(request: HttpRequest, workflow: str = "", state: OrderState | None = None) -> dict[str, int]:
    found = counts(ids_named(workflow) if workflow else None)
    return {state.value: found[state]} if state else found


@router.get("/orders", response=Page[OrderSummary])
def list_orders(request: HttpRequest, query: Query[OrderQuery]) -> Page[OrderSummary]:
    """Newest first."""
    return orders.listing(query.workflow, query.state, query.parent, query.limit, query.cursor)


@router.get("/orders/{int:order_id}", response=OrderDetail)
def get_order(request: HttpRequest, order_id: int) -> OrderDetail:
    return orders.detail(order_id)


@router.get("/orders/{int:order_id}/events", response=Page[Event])
def list_events(request: HttpRequest, order_id: int, query: Query[Paging]) -> Page[Event]:
    """The order's history, oldest first."""
    return page_by_position(orders.events(order_id)[query.cursor :], query.limit, query.cursor)
