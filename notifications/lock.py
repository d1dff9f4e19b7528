from collections.abc import Callable
from functools import wraps
from typing import ParamSpec, TypeVar

from orchestration.db import sql
from orchestration.db.transactions import transactional

P = ParamSpec("P")
T = TypeVar("T")
LOCK = 0x6E6F7469


def exclusive(work: Callable[P, T]) -> Callable[P, T]:
    """Runs `work` in a transaction, while nobody else changes the feed or the outbox. Jobs never wait for this lock."""

    @transactional
    @wraps(work)
    def run(*args: P.args, **kwargs: P.kwargs) -> T:
        if sql.POSTGRES:  # SQLite has one writer anyway
            sql.query("SELECT pg_advisory_xact_lock(%s)", LOCK)
        return work(*args, **kwargs)

    return run
