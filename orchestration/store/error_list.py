"""Statements on the entries of the error list."""

from collections.abc import Collection
from typing import NamedTuple

from orchestration.db import LARGEST_ID, sql


class Cause(NamedTuple):
    """The columns by which entries are counted."""

    signature: str
    minute: int
    workflow_id: int
    job: str
    phase: str


def delete_entries_of(orders: Collection[int]) -> list[Cause]:
    """Returns the cause of each deleted entry. The orders must be locked."""
    of_orders = "FROM orchestration_errorentry WHERE order_id IN {ids}"
    causes = sql.select(Cause, f"SELECT {', '.join(Cause._fields)} {of_orders}", list(orders))
    sql.execute(f"DELETE {of_orders}", list(orders))
    return causes


def listed_among(orders: Collection[int], until_entry: int = LARGEST_ID) -> set[int]:
    """Returns those that have an entry up to this id. Unless the orders are locked, the answer may be stale."""
    statement = "SELECT order_id FROM orchestration_errorentry WHERE order_id IN {ids} AND id <= %s"
    return set(sql.column(statement, list(orders), until_entry))


def forget_rules_restarts(orders: Collection[int]) -> None:
    """A person has got these orders going again, so each rule's limit counts anew for them."""
    if orders:
        sql.execute("DELETE FROM orchestration_rulerestart WHERE order_id IN {ids}", list(orders))
