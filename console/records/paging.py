"""Records read straight from columns, a page at a time."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, fields
from typing import Any, Generic, TypeVar

from django.db.models import QuerySet

R = TypeVar("R")
LARGEST_PAGE = 1000


@dataclass
class Page(Generic[R]):
    items: list[R]
    next: str | None  # the cursor of the page after this one


@dataclass(frozen=True, eq=False)
class Column:
    """Annotates a record's field whose column has another name, or needs converting."""

    source: Any
    convert: Callable[[Any], object] = lambda value: value


def _columns(shape: type) -> list[Column]:
    return [getattr(part.type, "__metadata__", [Column(part.name)])[0] for part in fields(shape)]


def read(shape: type[R], rows: QuerySet[Any]) -> list[R]:
    columns = _columns(shape)
    return [
        shape(*(column.convert(value) for column, value in zip(columns, row, strict=True)))
        for row in rows.values_list(*(column.source for column in columns))
    ]


def page(shape: type[R], rows: QuerySet[Any], limit: int, cursor: int | None, newest_first: bool = True) -> Page[R]:
    """By id, so that a page deep in the history costs what the first one does. `rows` may be in that order already."""
    if cursor is not None:
        rows = rows.filter(id__lt=cursor) if newest_first else rows.filter(id__gt=cursor)
    sequence = "-id" if newest_first else "id"
    ids = (rows if rows.ordered else rows.order_by(sequence)).values("id")[: limit + 1]  # before any join
    found: list[Any] = read(shape, rows.model.objects.filter(id__in=ids).order_by(sequence))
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
