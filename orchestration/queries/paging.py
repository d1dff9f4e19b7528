"""The one pager for pages, the API and commands. A page costs the same however large its table is."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any, Generic, TypeVar

from django.db.models import F, Max, Min, Q, QuerySet

T = TypeVar("T")
U = TypeVar("U")

PAGE_SIZE = 50
LARGEST_PAGE = 1000
# A condition that no index answers is checked on this many rows for one page.
SCAN_DEPTH = 3_000
# It is checked on this many rows once the user has asked to look further back.
DEEP_SCAN_DEPTH = 40_000


@dataclass(frozen=True)
class PageRequest:
    size: int = PAGE_SIZE
    cursor: int | None = None  # This is the `next` of the page before.
    look_further: bool = False  # The page then begins at the next matching row, which is looked for much deeper.


@dataclass
class Page(Generic[T]):
    items: list[T]
    next: int | None = None  # This is the cursor of the following page, or None on the last one.
    partial: bool = False  # The scan stopped before the page was full, and it goes on at `next`.

    def with_items(self, items: Sequence[U]) -> "Page[U]":
        return Page(list(items), self.next, self.partial)


@dataclass(frozen=True)
class Period:
    """The rows whose time in the indexed `column` is at or after `since`, and before `until`."""

    column: str
    since: datetime | None = None
    until: datetime | None = None

    @property
    def condition(self) -> Q:
        limits = {f"{self.column}__gte": self.since, f"{self.column}__lt": self.until}
        return Q(**{lookup: moment for lookup, moment in limits.items() if moment})

    def is_short(self, model: Any) -> bool:
        """Returns whether the period holds fewer rows than one scan reads, which makes `narrow` cheap."""
        return end_of_scan(model.objects.filter(self.condition).order_by(self.column)) is None

    def narrow(self, rows: QuerySet[Any]) -> QuerySet[Any]:
        """Adds the exact range of the period's ids, so that a scan in id order can stop where the period ends.

        Ids rise only roughly with time, so finding the range reads the period's whole part of the time index.
        """
        # Given a bare id, the database would walk the primary key instead.
        ends = rows.model.objects.filter(self.condition).aggregate(low=Min(F("id") + 0), high=Max(F("id") + 0))
        return rows.filter(self.condition, id__range=(ends["low"], ends["high"])) if ends["low"] else rows.none()


def page_of_ids(
    rows: QuerySet[Any],
    request: PageRequest,
    condition: Q | None = None,
    period: Period | None = None,
    key: str = "id",
) -> Page[int]:
    """Returns the ids on one page of `rows`, which an index must give newest first.

    `condition` is what no index answers. It is checked on a limited number of rows, so the page may be `partial`.
    `key` names the unique, falling number that `rows` are ordered by, if that is not the id.
    """
    if request.cursor is not None:
        rows = rows.filter(**{f"{key}__lt": request.cursor})
    condition = condition or Q()
    if period and period.condition:
        # The newest rows usually settle the page, which saves finding the period's range of ids.
        page = _scan(rows, request, condition & period.condition, key)
        if not page.partial or (condition and rows.filter(period.condition, **{key: page.next}).exists()):
            return page
        rows = period.narrow(rows)
    return _scan(rows, request, condition, key)


def _scan(rows: QuerySet[Any], request: PageRequest, condition: Q, key: str) -> Page[int]:
    if condition and request.look_further:
        first = _scan_to_depth(rows, 1, condition, key, DEEP_SCAN_DEPTH)
        if not first.items:
            return first
        rows = rows.filter(**{f"{key}__lte": first.items[0]})
    # A bulk action asks for one very large page, and looks through as many rows as it could take.
    return _scan_to_depth(rows, request.size, condition, key, request.size if request.size > LARGEST_PAGE else None)


def _scan_to_depth(rows: QuerySet[Any], size: int, condition: Q, key: str, depth: int | None) -> Page[int]:
    end = end_of_scan(rows, depth, key) if condition else None
    if end:
        rows = rows.filter(**{f"{key}__gte": end})
    ids = list(rows.filter(condition).values_list(key, flat=True)[: size + 1])
    if len(ids) > size:
        return Page(ids[:size], ids[size - 1])
    return Page(ids, end, partial=end is not None)


def end_of_scan(rows: QuerySet[Any], depth: int | None = None, key: str = "id") -> int | None:
    """Returns the id of the last row that a scan of `depth` rows reaches, or None if there are fewer rows."""
    depth = depth or SCAN_DEPTH
    return next(iter(rows.values_list(key, flat=True)[depth - 1 : depth]), None)


def page_oldest_first(rows: QuerySet[Any, T], request: PageRequest) -> Page[T]:
    """Returns one page of `rows`, which an index must give oldest first. They are models, or a flat list of ids."""
    if request.cursor is not None:
        rows = rows.filter(id__gt=request.cursor)
    found = list(rows[: request.size + 1])
    if len(found) <= request.size:
        return Page(found)
    last: Any = found[request.size - 1]
    return Page(found[: request.size], last if isinstance(last, int) else last.id)


def page_of_oldest_ids(rows: QuerySet[Any], request: PageRequest) -> Page[int]:
    return page_oldest_first(rows.values_list("id", flat=True), request)


def page_by_position(items: Sequence[T] | QuerySet[Any, T], request: PageRequest) -> Page[T]:
    """Pages a short list that is not ordered by id. The cursor counts the items before the page."""
    start = request.cursor or 0
    found = list(items[start : start + request.size + 1])
    return Page(found[: request.size], start + request.size if len(found) > request.size else None)


def merge(one: Page[int], other: Page[int], size: int) -> Page[int]:
    """Joins two newest-first pages. The next page begins where the shorter scan ended, so it never misses a row."""
    ids = sorted({*one.items, *other.items}, reverse=True)
    cursor = max(one.next or 0, other.next or 0, ids[size - 1] if len(ids) > size else 0)
    return Page(ids[:size], cursor or None, one.partial and cursor == one.next)


def in_order(rows: QuerySet[Any, T], ids: Sequence[int]) -> list[T]:
    """Fetches the rows with these ids, in the same order. Rows that were purged meanwhile are left out."""
    found = {row.pk: row for row in rows.filter(id__in=ids)}  # type: ignore[attr-defined]
    return [found[id] for id in ids if id in found]


def all_items(fetch: Callable[[PageRequest], Page[T]], limit: int | None = None) -> Iterator[T]:
    """Yields every item of a list, or the first `limit`, while holding only one page in memory."""
    request = PageRequest()
    while limit is None or limit > 0:
        page = fetch(replace(request, size=min(limit or LARGEST_PAGE, LARGEST_PAGE)))
        yield from page.items
        if page.next is None:
            return
        request, limit = PageRequest(cursor=page.next), limit and limit - len(page.items)
