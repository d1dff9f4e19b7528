"""Records read straight from columns, a page at a time."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, fields
from typing import Any, Generic, TypeVar

from django.db.models import QuerySet

R = TypeVar("R")
LARGEST_PAGE = 1000


@dataclass
class Page(Generic[R]):
    items: list[R]
    next: str | None  # the cursor of the page after this one


def column(source: Any, convert: Callable[[Any], object] | None = None) -> Any:
    """Marks a record's field whose column has another name, or needs converting."""
    return field(metadata={"source": source, "convert": convert})


def read(shape: type[R], rows: QuerySet[Any]) -> list[R]:
    parts = fields(shape)  # type: ignore[arg-type]
    converters = [part.metadata.get("convert") for part in parts]
    return [
        shape(*(convert(value) if convert else value for convert, value in zip(converters, row, strict=True)))
        for row in rows.values_list(*(part.metadata.get("source", part.name) for part in parts))
    ]


def page(shape: type[R], rows: QuerySet[Any], limit: int, cursor: int | None, newest_first: bool = True) -> Page[R]:
    """By id, so that a page deep in the history costs what the first one does."""
    if cursor is not None:
        rows = rows.filter(id__lt=cursor) if newest_first else rows.filter(id__gt=cursor)
    found: list[Any] = read(shape, rows.order_by("-id" if newest_first else "id")[: limit + 1])
    return Page(found[:limit], str(found[limit - 1].id) if len(found) > limit else None)


def page_by_position(from_cursor: Sequence[R], limit: int, cursor: int | None) -> Page[R]:
    """For short lists that are not in the sequence of their ids. The cursor counts the items before the page."""
    return Page(list(from_cursor[:limit]), str((cursor or 0) + limit) if len(from_cursor) > limit else None)


def every(pages: Callable[[int, int | None], Page[R]], most: int | None = None) -> Iterator[R]:
    """All the items of a list, or so many of them, in flat memory. `pages` takes a limit and a cursor."""
    cursor = None
    while most is None or most > 0:
        found = pages(min(most or LARGEST_PAGE, LARGEST_PAGE), cursor)
        yield from found.items
        if found.next is None:
            return
        cursor, most = int(found.next), most and most - len(found.items)
