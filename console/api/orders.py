"""Submitting orders, and reading them."""

from datetime import date

from django.http import HttpRequest
from ninja import Query, Router, Schema
from pydantic import BaseModel, Field

from console.accounts.access import principal_of
from console.pages.orders.conditions import Missing, all_missing
from console.schemas import Event, MissingCondition, OrderDetail, OrderSummary, Page
from orchestration.engine.states import OrderState
from orchestration.models import HistoryLine, Order
from orchestration.operations.submit import LARGEST_BATCH, Submission, submit
from orchestration.operations.submit_wait import result_of_waiting
from orchestration.queries import order_list, orders, paging
from orchestration.queries.counts import orders_in_each_state
from orchestration.queries.filters import selected_workflow_ids
from orchestration.queries.orders import OrderDetails, order_details

from .access import OPERATOR
from .inputs import NAME_OR_GLOB, Body, Id, Moment, Paging, Reasoned, Variables, any_of

router = Router(tags=["Orders"])


class NewOrder(Reasoned):
    workflow: str
    variables: Variables = Field(default_factory=dict)
    start_at: Moment | None = Field(
        None, description="When to start, with an offset. A time that has passed is refused."
    )
    order_date: date | None = Field(None, description="The day that the order is for, as for a backfill.")
    key: str | None = Field(None, description="The same key and variables give the same order again.")
    at: str = Field("", description="The label of the step to start at.")
    priority: int | None = Field(None, description="From 0 to 99, in place of the workflow's. Higher goes first.")

    def submission(self) -> Submission:
        return Submission(**vars(self))


class Batch(Body):
    orders: list[NewOrder] = Field(max_length=LARGEST_BATCH)


class CountQuery(BaseModel):
    workflow: list[str] = any_of(NAME_OR_GLOB)
    state: list[OrderState] = any_of()


class OrderQuery(CountQuery, Paging):
    parent: list[Id] = any_of()
    order_date: list[date] = any_of("The business day.")

    def as_filter(self) -> order_list.OrderFilter:
        return order_list.OrderFilter(
            workflows=self.workflow, states=self.state, parents=self.parent, order_dates=self.order_date
        )


class Submitted(Schema):
    ids: list[int]


class OrderResult(Schema):
    settled: bool = Field(description="It has ended, or a failure keeps it from going on without a person.")
    successful: bool
    report: list[str] = Field(description="Why it is not successful, in words.")


@router.post("/orders", auth=OPERATOR, response=OrderDetail)
def submit_order(request: HttpRequest, body: NewOrder) -> OrderDetails:
    who = principal_of(request)
    return order_details(who, submit([body.submission()], who)[0])


@router.post("/orders/batch", auth=OPERATOR, response=Submitted)
def submit_batch(request: HttpRequest, body: Batch) -> Submitted:
    """All or none. The ids are in the sequence of the orders given."""
    return Submitted(ids=submit([each.submission() for each in body.orders], principal_of(request)))


@router.get("/orders/counts", response=dict[str, int])
def count_orders(request: HttpRequest, query: Query[CountQuery]) -> dict[str, int]:
    who = principal_of(request)
    found = orders_in_each_state(who, selected_workflow_ids(who, query.workflow))
    return {state: count for state, count in found.items() if state in query.state or not query.state}


@router.get("/orders", response=Page[OrderSummary])
def list_orders(request: HttpRequest, query: Query[OrderQuery]) -> paging.Page[Order]:
    """Newest first."""
    return order_list.list_orders(principal_of(request), query.as_filter(), query.page_request())


@router.get("/orders/ids", response=Page[int])
def list_order_ids(request: HttpRequest, query: Query[OrderQuery]) -> paging.Page[int]:
    """Only the ids of the same list, which is much quicker."""
    return order_list.OrderList(principal_of(request), query.as_filter()).page(query.page_request())


@router.get("/orders/{int:order_id}", response=OrderDetail)
def get_order(request: HttpRequest, order_id: int) -> OrderDetails:
    return order_details(principal_of(request), order_id)


@router.get("/orders/{int:order_id}/result", response=OrderResult)
def get_result(request: HttpRequest, order_id: int) -> OrderResult:
    """For a program that waits for the order, as `orchmon submit --wait` does. Ask until it is `settled`."""
    who = principal_of(request)
    if result := result_of_waiting(orders.get_order(who, order_id).id, who):
        return OrderResult(settled=True, successful=result.successful, report=result.report)
    return OrderResult(settled=False, successful=False, report=[])


@router.get("/orders/{int:order_id}/waits", response=Page[MissingCondition])
def list_waits(request: HttpRequest, order_id: int, query: Query[Paging]) -> paging.Page[Missing]:
    """What is missing at the order's `wait`, and how that stands. What needs a person comes first."""
    who = principal_of(request)
    return paging.page_by_position(all_missing(who, orders.get_order(who, order_id)), query.page_request())


@router.get("/orders/{int:order_id}/events", response=Page[Event])
def list_events(request: HttpRequest, order_id: int, query: Query[Paging]) -> paging.Page[HistoryLine]:
    """The order's history, oldest first."""
    who = principal_of(request)
    return paging.page_by_position(orders.order_history(who, orders.get_order(who, order_id)), query.page_request())
