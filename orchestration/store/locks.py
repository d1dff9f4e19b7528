"""Locks that are not taken by reading an order or a run. SQLite has one writer at a time, and needs none of them."""

from collections.abc import Collection

from orchestration.db import sql


def lock_workflows(ids: Collection[int]) -> None:
    if sql.POSTGRES and ids:
        sql.query("SELECT id FROM orchestration_workflow WHERE id IN {ids} ORDER BY id {lock}", list(ids))


def lock_until_commit(number: int) -> None:
    """Waits until no other transaction holds the lock with this number, and holds it until this one ends."""
    if sql.POSTGRES:
        sql.query("SELECT pg_advisory_xact_lock(%s)", number)
