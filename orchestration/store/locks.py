"""Locks that are not taken by reading an order or a run. SQLite has one writer at a time, and needs none of them.

Inside a pipeline a function may return before it has its lock. The statements that follow still wait for it.
"""

from collections.abc import Collection

from orchestration.db import sql

RESOURCES = 0x756E6974  # This is the number of the lock that guards the units of all resources.


def lock_workflows(ids: Collection[int]) -> None:
    if sql.POSTGRES and ids:
        sql.send("SELECT id FROM orchestration_workflow WHERE id IN {ids} ORDER BY id {lock}", list(ids))


def try_lock_until_commit(number: int) -> bool:
    """Returns False at once if another transaction holds the lock."""
    return not sql.POSTGRES or bool(sql.column("SELECT pg_try_advisory_xact_lock(%s)", number)[0])


def lock_until_commit(number: int) -> None:
    """Waits until no other transaction holds the lock with this number, and holds it until this one ends."""
    if sql.POSTGRES:
        sql.send("SELECT pg_advisory_xact_lock(%s)", number)
