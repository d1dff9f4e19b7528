"""The one pager for pages, the API and commands. A page costs the same however large its table is."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Generic, TypeVar

from django.db.models import QuerySet

T = TypeVar("T")
U = TypeVar("U")

PAGE_SIZE = 50
LARGEST_PAGE = 1000


@dataclass(frozen=True)
class PageRequest:
    size: int = PAGE_SIZE
    cursor: int | None = None  # This is the `next` of the page before.


@dataclass
class Page(Generic[T]):
    items: list[T]
    next: int | None = None  # This is the cursor of the following page, or None on the last one.

    def with_items(self, items: Sequence[U]) -> "Page[U]":
        return Page(list(items), self.next)


def page_of_ids(rows: QuerySet[Any], request: PageRequest, key: str = "id") -> Page[int]:
    """Returns the ids on one page of `rows`, which an index must give newest first. See also `scanning`.

    `key` names the unique, falling number that `rows` are ordered by, if that is not the id.
    """
    if request.cursor is not None:
        rows = rows.filter(**{f"{key}__lt": request.cursor})
    ids = list(rows.values_list(key, flat=True)[: request.size + 1])
    return Page(ids[: request.size], ids[request.size - 1] if len(ids) > request.size else None)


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
    """Joins two newest-first pages that begin at the same cursor."""
    ids = sorted({*one.items, *other.items}, reverse=True)
    cursor = max(one.next or 0, other.next or 0, ids[size - 1] if len(ids) > size else 0)
    return Page(ids[:size], cursor or None)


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
