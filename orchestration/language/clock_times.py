"""Times of day that are counted within an order's business day, such as "05:30" or "07:00 +1"."""

import re
from dataclasses import dataclass
from datetime import time
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, PlainValidator

from .durations import parse_duration
from .faults import quoted
from .values import choice, text

_TIME_OF_DAY = re.compile(r"([01][0-9]|2[0-3]):[0-5][0-9](:[0-5][0-9])?")
_DAYS_LATER = re.compile(r"[0-9]{1,3}")


@dataclass(frozen=True)
class ClockTime:
    """`Calendar.moment_of` says when it is for a given business day."""

    time: time
    days_later: int = 0

    def __str__(self) -> str:
        shown = show_time_of_day(self.time)
        return f"{shown} +{self.days_later}" if self.days_later else shown


def show_time_of_day(value: time) -> str:
    return value.isoformat("seconds" if value.second else "minutes")


def parse_time_of_day(written: str) -> time:
    if not _TIME_OF_DAY.fullmatch(written.strip()):
        raise ValueError(f'{quoted(written)} is not a time of day; write it like "05:30", from "00:00" to "23:59"')
    return time.fromisoformat(written.strip())


def parse_clock_time(written: str) -> ClockTime:
    time_of_day, plus, days = (part.strip() for part in written.partition("+"))
    if not _TIME_OF_DAY.fullmatch(time_of_day) or (plus and not _DAYS_LATER.fullmatch(days)):
        raise ValueError(f'{quoted(written)} is not a clock time; write it like "05:30", or "07:00 +1" for a day later')
    return ClockTime(time.fromisoformat(time_of_day), int(days or 0))


def period_or_clock_time(value: Any) -> float | ClockTime:
    if ":" in (written := text(value)):
        return parse_clock_time(written)
    if not (seconds := parse_duration(written)):
        raise ValueError("must be longer than 0s")
    return seconds


TimeOfDay = Annotated[time, PlainValidator(lambda value: parse_time_of_day(text(value)))]
PeriodOrClockTime = Annotated[float | ClockTime, PlainValidator(period_or_clock_time)]
IfLate = Annotated[Literal["suppress", "skip", "run"], BeforeValidator(choice("suppress", "skip", "run"))]
