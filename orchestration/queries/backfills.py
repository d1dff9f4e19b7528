"""Backfills, and how far each has come."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from django.db.models import Count, OuterRef, QuerySet, Subquery

from orchestration.db import LARGEST_ID
from orchestration.engine.states import OrderState
from orchestration.models import Backfill, BackfillItem, Order
from orchestration.principal import Principal
from orchestration.refusals import NotFound

from .paging import Page, PageRequest, in_order, page_by_position, page_of_ids
from .visibility import visible

State = BackfillItem.State


@dataclass
class BackfillProgress:
    """A backfill with the numbers of its orders. It has the backfill's own attributes too."""

    backfill: Backfill
    counts: Counter[str]  # The keys are the states of its items.
    stuck_orders: list[int]  # These are failed or suspended, so they hold up its later dates until a person acts.
    disabled_workflows: list[str]  # It owes orders of these, and waits until they are enabled.

    def __getattr__(self, name: str) -> Any:
        return getattr(self.backfill, name)

    @property
    def total(self) -> int:
        return self.counts.total()

    @property
    def done(self) -> int:
        return self.total - self.counts[State.OWED] - self.counts[State.UNDER_WAY]


def _backfills(who: Principal) -> QuerySet[Backfill]:
    return visible(who, Backfill.objects.select_related("workflow"))


def get_backfill(who: Principal, number: int) -> Backfill:
    if 0 < number <= LARGEST_ID and (backfill := _backfills(who).filter(id=number).first()):
        return backfill
    raise NotFound(f"There is no backfill {number}.")


def backfill_of(who: Principal, order: Order) -> int | None:
    """Returns the id of the backfill that the order was made for, unless that is purged or another team's."""
    number = order.position.backfill
    return number if number and _backfills(who).filter(id=number).exists() else None


def backfill_progress(who: Principal, number: int) -> BackfillProgress:
    return _with_progress(who, [get_backfill(who, number)])[0]


def list_backfills(who: Principal, request: PageRequest, only_open: bool = False) -> Page[BackfillProgress]:
    """Lists them newest first."""
    rows = _backfills(who).filter(ended_at=None) if only_open else _backfills(who)
    page = page_of_ids(rows.order_by("-id"), request)
    return page.with_items(_with_progress(who, in_order(rows, page.items)) if page.items else [])


def list_items(who: Principal, backfill: Backfill, request: PageRequest) -> Page[BackfillItem]:
    """Lists them by date. Each comes with its workflow, and with its order's state as `order_state`."""
    items = _with_order_state(visible(who, backfill.items.select_related("workflow")))
    return page_by_position(items.order_by("id"), request)


def _with_order_state(items: QuerySet[BackfillItem]) -> QuerySet[BackfillItem]:
    return items.annotate(order_state=Subquery(Order.objects.filter(id=OuterRef("order_id")).values("state")))


def _with_progress(who: Principal, backfills: Sequence[Backfill]) -> list[BackfillProgress]:
    items = visible(who, BackfillItem.objects.filter(backfill__in=backfills))
    counts, disabled = defaultdict[int, Counter[str]](Counter), defaultdict(list)
    stuck = defaultdict[int, list[Any]](list)
    for number, state, count in items.values_list("backfill", "state").annotate(Count("id")):
        counts[number][state] = count
    if any(each.ended_at is None for each in backfills):
        needs_a_person = {"order_state__in": [OrderState.FAILED.value, OrderState.SUSPENDED.value]}
        under_way = _with_order_state(items.filter(state=State.UNDER_WAY)).filter(**needs_a_person)
        for number, order in under_way.order_by("id").values_list("backfill", "order_id"):
            stuck[number].append(order)
        owed = items.filter(state=State.OWED, workflow__enabled=False, workflow__retired=False)
        for number, name in owed.values_list("backfill", "workflow__name").distinct():
            disabled[number].append(name)
    return [BackfillProgress(each, counts[each.id], stuck[each.id], disabled[each.id]) for each in backfills]
