"""Newest-first pages of a large table, at a cost that does not depend on its size."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from django.db.models import Q, QuerySet, TextField, Value
from django.db.models.functions import Coalesce

from orchestration.db import sql, time

PAGE = 50
DEPTH = 5_000  # rows that one request looks through for what no index answers
PERIODS = {"1h": "Last hour", "6h": "Last 6 hours", "24h": "Last 24 hours", "168h": "Last 7 days"}


@dataclass
class Page:
    ids: list[int]
    before: int | None = None  # where the next page begins
    looked_through: int = 0  # so many rows, if they did not fill the page and more lie beyond


def floor_of(lane: QuerySet[Any]) -> int:
    """The id that lies DEPTH rows down; 0 if there are fewer."""
    return next(iter(lane.values_list("id", flat=True)[DEPTH - 1 : DEPTH]), 0)


def page_of(lane: QuerySet[Any], rest: Q | None = None, size: int = PAGE) -> Page:
    """`lane` is what an index gives, newest first. `rest` is checked row by row, so only DEPTH rows down."""
    floor = floor_of(lane) if rest else 0
    ids = list((lane.filter(rest, id__gte=floor) if rest else lane).values_list("id", flat=True)[: size + 1])
    if len(ids) > size:
        return Page(ids[:size], ids[size - 1])
    return Page(ids, floor or None, DEPTH if floor else 0)


def merged(one: Page, other: Page, size: int) -> Page:
    """The next page begins where the shorter look ended, so it may repeat a row but never misses one."""
    ids = sorted({*one.ids, *other.ids}, reverse=True)
    before = max(one.before or 0, other.before or 0, ids[size - 1] if len(ids) > size else 0)
    return Page(ids[:size], before or None, one.looked_through if before == one.before else 0)


def within(rows: QuerySet[Any], column: str, period: str) -> QuerySet[Any]:
    """Ids rise with time, so a period is a least id, which every index can use."""
    if not period:
        return rows
    start = time.now() - timedelta(hours=int(period[:-1]))
    first = rows.model.objects.filter(**{f"{column}__gte": start}).order_by(column, "id").values_list("id", flat=True)
    return rows.filter(id__gte=least) if (least := first.first()) else rows.none()


def hold(fresh: list[int], held: list[int]) -> tuple[list[int], int]:
    """The rows to show, and how many new ones wait."""
    return (held, len(set(fresh) - set(held))) if held else (fresh, 0)


def unindexed(column: str) -> Coalesce:
    """The column's text, in a form that keeps the planner from choosing its index."""
    return Coalesce(column, Value(""), output_field=TextField())


def lane_of(rows: QuerySet[Any], column: str, value: object) -> QuerySet[Any]:
    """Newest first, along the index on `column` and the id.

    Given a plain `=`, PostgreSQL may walk the whole table backwards instead, hoping to meet such rows soon.
    """
    nothing = "#" if isinstance(value, str) else 0  # no name or id
    return rows.filter(**{f"{column}__in": [value, nothing]}).order_by(f"-{column}", "-id")


def last_rows(table: str, column: str, keys: list[int], wanted: Iterable[str], count: int) -> list[Any]:
    """The `wanted` columns of the newest `count` rows for each key, in one query and in no particular sequence."""
    columns = ", ".join(f"r.{name}" for name in wanted)
    if sql.POSTGRES:
        statement = f"""SELECT r.* FROM {{texts}} AS k CROSS JOIN LATERAL (
            SELECT {columns} FROM {table} AS r WHERE {column} = ANY(ARRAY[k.value::bigint])
            ORDER BY {column} DESC, id DESC LIMIT {count}) AS r"""
    else:
        statement = f"""SELECT {columns} FROM {{texts}} AS k CROSS JOIN {table} AS r
            WHERE r.id IN (SELECT id FROM {table} WHERE {column} = k.value ORDER BY id DESC LIMIT {count})"""
    return sql.query(statement, keys)
