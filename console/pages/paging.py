"""Newest-first pages of a large table, at a cost that does not depend on its size."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from django.db.models import Q, QuerySet

from orchestration.db import sql, time
from orchestration.queries import indexes

PAGE, LEAP = 50, 40_000
PERIODS = {"1h": "Last hour", "6h": "Last 6 hours", "24h": "Last 24 hours", "168h": "Last 7 days"}


@dataclass
class Page:
    ids: list[int]
    before: int | None = None  # where the next page begins
    partial: bool = False  # the rows that were looked through did not fill it, and more lie beyond


def page_of(lane: QuerySet[Any], rest: Q | None = None, size: int = PAGE, leap: bool = False) -> Page:
    """`lane` is what an index gives, newest first. `rest` is checked row by row, so only on a stretch of it.

    With `leap`, that stretch begins at the first row that passes, which is looked for much further down.
    """
    if rest and leap:
        if not (first := _look(lane, rest, 1, LEAP)).ids:
            return first
        lane = lane.filter(id__lte=first.ids[0])
    return _look(lane, rest, size, size if size > PAGE else indexes.DEPTH)  # a bulk action looks as far as it can take


def _look(lane: QuerySet[Any], rest: Q | None, size: int, depth: int) -> Page:
    floor = indexes.floor_of(lane, depth) if rest else 0
    ids = list((lane.filter(rest, id__gte=floor) if rest else lane).values_list("id", flat=True)[: size + 1])
    if len(ids) > size:
        return Page(ids[:size], ids[size - 1])
    return Page(ids, floor or None, bool(floor))


def merged(one: Page, other: Page, size: int) -> Page:
    """The next page begins where the shorter look ended, so it may repeat a row but never misses one."""
    ids = sorted({*one.ids, *other.ids}, reverse=True)
    before = max(one.before or 0, other.before or 0, ids[size - 1] if len(ids) > size else 0)
    return Page(ids[:size], before or None, one.partial and before == one.before)


def start_of(period: str) -> datetime | None:
    return time.now() - timedelta(hours=int(period[:-1])) if period else None


def hold(fresh: list[int], held: list[int]) -> tuple[list[int], int]:
    """The rows to show, and how many new ones wait."""
    return (held, len(set(fresh) - set(held))) if held else (fresh, 0)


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
