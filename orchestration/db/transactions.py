from collections.abc import Callable
from functools import wraps
from typing import ParamSpec, TypeVar

from django.db import OperationalError, connection, transaction

P = ParamSpec("P")
T = TypeVar("T")
DEADLOCK, TRIES = "40P01", 5


def transactional(work: Callable[P, T]) -> Callable[P, T]:
    """Runs `work` in one transaction, and again if the database chose it to break a deadlock."""

    @wraps(work)
    def run(*args: P.args, **kwargs: P.kwargs) -> T:
        for _ in range(TRIES - 1):
            try:
                with transaction.atomic():
                    return work(*args, **kwargs)
            except OperationalError as error:
                if getattr(error.__cause__, "sqlstate", None) != DEADLOCK or connection.in_atomic_block:
                    raise
        with transaction.atomic():
            return work(*args, **kwargs)

    return run
