"""The database's clock, so that machines whose own clocks differ agree on what is due."""

import time
from datetime import UTC, datetime, timedelta

from . import sql

_RECHECK = 5.0
# The offset leads from the monotonic clock to the database's, and was measured at `_checked`.
_offset, _checked = 0.0, -_RECHECK


def seconds(exact: bool = False) -> float:
    """Returns the seconds since 1970, never ahead of the database. Unless `exact`, it asks only now and then."""
    global _offset, _checked
    if not sql.POSTGRES:
        return time.time()
    if exact or time.monotonic() - _checked >= _RECHECK:
        theirs = sql.query("SELECT extract(epoch FROM clock_timestamp())::float8")[0][0]
        _checked = time.monotonic()
        _offset = theirs - _checked
    return time.monotonic() + _offset


def now(exact: bool = False) -> datetime:
    return datetime.fromtimestamp(seconds(exact), UTC)


def from_now(seconds: float) -> datetime:
    return now() + timedelta(seconds=seconds)


def stamp(moment: float) -> str:
    """Returns a time as plain SQL takes it: in UTC, and for SQLite as Django writes it."""
    return datetime.fromtimestamp(moment, UTC).isoformat(" ")[:-6]


def estimate() -> float:
    """Works like `seconds`, for a thread that has no connection."""
    return time.monotonic() + _offset if sql.POSTGRES else time.time()
