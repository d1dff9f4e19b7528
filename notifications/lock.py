from collections.abc import Callable
from functools import wraps
from typing import ParamSpec, TypeVar

from orchestration.db.transactions import transactional
from orchestration.store.locks import lock_until_commit

P = ParamSpec("P")
T = TypeVar("T")
FEED_LOCK = int.from_bytes(b"noti")


def exclusive(work: Callable[P, T]) -> Callable[P, T]:
    """Runs `work` in a transaction, while nobody else changes the feed or the outbox. Jobs never wait for this lock."""

    @transactional
    @wraps(work)
    def run(*args: P.args, **kwargs: P.kwargs) -> T:
        lock_until_commit(FEED_LOCK)
        return work(*args, **kwargs)

    return run
