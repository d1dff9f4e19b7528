"""A job's `warn_after`: a duration, or a multiple of the job's usual duration."""

import re
from typing import Annotated, Any

from pydantic import PlainValidator

from .durations import parse_duration
from .faults import quoted
from .values import text

_MULTIPLE = re.compile(r"([0-9]{1,4}(?:\.[0-9]{1,2})?) ?[x×]")
# The times of a very short job vary by more than any multiple, so it gets this many seconds at least.
SHORTEST_MULTIPLE = 10.0


def _warn_after(value: Any) -> float | str:
    """Returns seconds, or a multiple in the form "2x"."""
    written = text(value).strip().lower()
    if multiple := _MULTIPLE.fullmatch(written):
        if float(multiple[1]) <= 1:
            raise ValueError(f"{quoted(written)} would warn about every other run; give more than 1x")
        return f"{float(multiple[1]):g}x"
    try:
        seconds = parse_duration(written)
    except ValueError as error:
        raise ValueError(f"{error}, or like 2x for twice the job's usual time") from None
    if not seconds:
        raise ValueError("must be longer than 0s")
    return seconds


def multiple_of(warn_after: str, usual: float) -> float:
    """Returns the seconds that a value such as "2x" stands for."""
    return max(float(warn_after.removesuffix("x")) * usual, SHORTEST_MULTIPLE)


WarnAfter = Annotated[float | str, PlainValidator(_warn_after)]
