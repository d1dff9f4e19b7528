"""Reads the feed. Each list walks an index from its newest end, and stops when the page is full."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from typing import NamedTuple

from django.db.models import Max, QuerySet

from notifications.models import Delivery, Notification, Series
from notifications.models.feed import OPEN
from notifications.records import DeliveryRecord, NotificationRecord
from orchestration.language.notifications import EVENTS
from orchestration.models import CauseCount, Order
from orchestration.principal import Principal
from orchestration.queries.filters import selected_workflows
from orchestration.queries.paging import Page, PageRequest, in_order, merge, page_of_ids
from orchestration.refusals import NotFound

from .deliveries import MOST_COUNTED, deliveries_as_planned, deliveries_of, failing_in_series
from .visibility import of_workflows

TYPES_THAT_NEED_A_LOOK = ("error", "warning")


@dataclass(frozen=True)
class SeriesFilter:
    """Selects rows of the feed. With no field set, it selects all of them."""

    type: str = ""
    workflows: Sequence[str] = ()  # These are names or globs.
    open_only: bool = False  # With no type, this keeps the errors and warnings that nobody has acknowledged.
    ids: Sequence[int] | None = None


@dataclass(frozen=True)
class Entry:
    """A notification, with what has become of it."""

    notification: Notification
    deliveries: list[Delivery]
    order: Order | None
    recovered: bool  # Its job has succeeded in that order since.


@dataclass(frozen=True)
class FeedRow:
    series: Series
    latest: Entry
    earlier_failures: list[Delivery]  # These messages about earlier repeats have not arrived.
    still_failed: int  # So many entries of the error list have the cause of a row with repeats.


def count_unacknowledged(who: Principal) -> int:
    """Counts the errors and warnings that nobody has acknowledged, with their repeats, up to `MOST_COUNTED`."""
    rows = of_workflows(who, Series.objects.filter(OPEN, type__in=TYPES_THAT_NEED_A_LOOK))
    return min(sum(rows.values_list("unacknowledged", flat=True)[:MOST_COUNTED]), MOST_COUNTED)


def any_unacknowledged(who: Principal, wanted: SeriesFilter) -> bool:
    return matching_series(who, wanted).filter(OPEN).exists()


def matching_series(who: Principal, wanted: SeriesFilter) -> QuerySet[Series]:
    """The row with the newest repeat comes first."""
    # The page asks again with every letter that is typed, so an unknown name is no error.
    rows = of_workflows(who, Series.objects.order_by("-latest"), wanted.workflows, must_exist=False)
    if wanted.ids is not None:
        rows = rows.filter(id__in=wanted.ids)
    if wanted.open_only:
        rows = rows.filter(OPEN)
    if wanted.open_only and not wanted.type:
        # Excluding the other types, rather than selecting these, lets one index return the rows in order.
        rows = rows.exclude(type__in=set(EVENTS) - set(TYPES_THAT_NEED_A_LOOK))
    return rows.filter(type=wanted.type) if wanted.type else rows


class OpenRow(NamedTuple):
    latest_id: int
    type: str
    unacknowledged: int


def open_rows(who: Principal, wanted: SeriesFilter) -> list[OpenRow]:
    """Returns the first `MOST_COUNTED` rows that nobody has acknowledged."""
    rows = matching_series(who, wanted).filter(OPEN).values_list(*OpenRow._fields)
    return [OpenRow._make(row) for row in rows[:MOST_COUNTED]]


def series_ids(who: Principal, wanted: SeriesFilter, request: PageRequest) -> Page[int]:
    """A row moves to the top with each repeat, so the cursor is the id of a notification."""
    page = page_of_ids(matching_series(who, wanted), request, key="latest_id")
    found = Series.objects.filter(latest__in=page.items).order_by("-latest")
    return page.with_items(list(found.values_list("id", flat=True)))


def feed_rows(who: Principal, ids: Sequence[int]) -> list[FeedRow]:
    rows = in_order(of_workflows(who, Series.objects.select_related("latest")), ids)
    failing = failing_in_series(who, [series.id for series in rows])
    repeated = {series.id: series.latest.signature for series in rows if series.type == "error" and series.count > 1}
    listed = dict(CauseCount.totals().filter(signature__in=set(repeated.values())).values_list("signature", "count"))
    return [
        FeedRow(
            series,
            entry,
            earlier_failures=[each for each in failing.get(series.id, ()) if each not in entry.deliveries],
            still_failed=listed.get(repeated.get(series.id, ""), 0),
        )
        for series, entry in zip(rows, _entries(who, [series.latest for series in rows]), strict=True)
    ]


def get_series(who: Principal, id: int) -> Series:
    if series := of_workflows(who, Series.objects.filter(id=id)).first():
        return series
    raise NotFound("These notifications are no longer kept.")


def repeat_ids(who: Principal, series: Series, request: PageRequest) -> Page[int]:
    return page_of_ids(of_workflows(who, series.notifications.order_by("-id")), request)


def entries(who: Principal, ids: Sequence[int]) -> list[Entry]:
    return _entries(who, _notifications(who, ids))


def list_records(
    who: Principal, request: PageRequest, order: int | None = None, workflows: Sequence[str] = (), type: str = ""
) -> Page[NotificationRecord]:
    """Lists single notifications, the newest first."""
    rows = Notification.objects.order_by("-id")
    if order is None:
        rows = of_workflows(who, rows, workflows)
    else:
        # All of an order's notifications have one workflow. It is checked apart, so that the order's index is used.
        rows, selected = rows.filter(order=order), selected_workflows(who, workflows)
        if selected is not None and rows.values_list("workflow", flat=True).first() not in selected.values():
            return Page([])
    # The indexes keep the types apart, so each type is paged by itself.
    pages = [page_of_ids(rows.filter(type=each), request) for each in ([type] if type else EVENTS)]
    page = reduce(lambda one, other: merge(one, other, request.size), pages)
    return page.with_items(_records(who, _notifications(who, page.items)))


def get_record(who: Principal, id: int) -> NotificationRecord:
    found = list(of_workflows(who, Notification.objects.filter(id=id)).select_related("series"))
    if not found:
        raise NotFound(f"There is no notification {id}.")
    return _records(who, found)[0]


def _notifications(who: Principal, ids: Sequence[int]) -> list[Notification]:
    return in_order(of_workflows(who, Notification.objects.select_related("series")), ids)


def _records(who: Principal, notifications: Sequence[Notification]) -> list[NotificationRecord]:
    records, deliveries = list(map(NotificationRecord.of, notifications)), deliveries_of(who, notifications)
    for record in records:
        record.deliveries = list(map(DeliveryRecord.of, deliveries[record.id]))
    return records


def _entries(who: Principal, notifications: Sequence[Notification]) -> list[Entry]:
    deliveries = deliveries_as_planned(who, notifications)
    orders = Order.objects.only("state", "outcome").in_bulk({each.order for each in notifications if each.order})
    recoveries = Notification.objects.filter(order__in=orders, type="recovered").values_list("order", "job")
    last_recovery = {(order, job): id for order, job, id in recoveries.annotate(last=Max("id"))}
    return [
        Entry(
            notification=each,
            deliveries=deliveries[each.id],
            order=orders.get(each.order),
            recovered=each.type == "error" and last_recovery.get((each.order, each.job), 0) > each.id,
        )
        for each in notifications
    ]
