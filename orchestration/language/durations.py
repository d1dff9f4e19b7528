"""Lengths of time, as people write them: 250ms, 90s, 1h30m, 2d, or a number of seconds."""

import re

from .faults import quoted

_MILLISECONDS = {"d": 86_400_000, "h": 3_600_000, "m": 60_000, "s": 1000, "ms": 1}
_NUMBER = r"[0-9]{1,15}(?:\.[0-9]{1,20})?"
_PART = rf"({_NUMBER}) ?(ms|[dhms]) ?"
_LONGEST = 3650 * _MILLISECONDS["d"]


def parse_duration(text: str) -> float:
    """Returns seconds, to the millisecond."""
    normalized = text.strip().lower()
    if re.fullmatch(r"0+[1-9][0-9]*", normalized):
        raise ValueError(
            f"{quoted(text)} is ambiguous, because it looks like hours and minutes; give its unit, as in 90s or 1h30m"
        )
    if re.fullmatch(_NUMBER, normalized):
        normalized += "s"
    if not re.fullmatch(f"(?:{_PART}){{1,5}}", normalized):
        raise ValueError(f"{quoted(text)} is not a duration; write it like 250ms, 90s, 1h30m or 2d")
    total = round(sum(float(number) * _MILLISECONDS[unit] for number, unit in re.findall(_PART, normalized)))
    if total > _LONGEST:
        raise ValueError(f"{quoted(text)} is too long; a duration is at most 3650d")
    return total / 1000


def show_duration(seconds: float) -> str:
    """Returns text such as 1h30m, which `parse_duration` reads back."""
    left, shown = max(0, round(seconds * 1000)), ""
    for unit, size in _MILLISECONDS.items():
        count, left = divmod(left, size)
        shown += f"{count}{unit}" if count else ""
    return shown or "0s"
