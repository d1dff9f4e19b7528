"""Cron lines. cronsim evaluates them; this module translates the spellings that it lacks, and adds the seconds."""

import re
from collections.abc import Iterator
from datetime import UTC, date, datetime, time, timedelta
from functools import lru_cache
from itertools import takewhile
from zoneinfo import ZoneInfo

from cronsim import CronSim, CronSimError

from .faults import Unknown, quoted
from .zones import first_moment_at, moments_at

_NICKNAMES = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}
_WEEKDAYS = dict(enumerate(["sun", "mon", "tue", "wed", "thu", "fri", "sat"]))
_MONTHS = dict(enumerate(["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"], 1))
# For each of the six fields: its unit, the period in which it starts over, and how many units that period has.
_FIELD_SIZES = (
    ("seconds", "minute", 60),
    ("minutes", "hour", 60),
    ("hours", "day", 24),
    ("days", "month", 31),
    ("months", "year", 12),
    ("days", "week", 7),
)
_ONE_SECOND = timedelta(seconds=1)
_ANY_MINUTE = datetime(2001, 1, 1, tzinfo=UTC)


def normalize(line: str) -> str:
    """Returns the line as cronsim reads it. Raises ValueError if it is not a cron line."""
    fields = line.lower().split()
    if fields[0].startswith("@") and len(fields) == 1:
        if fields[0] not in _NICKNAMES:
            raise Unknown("nickname", fields[0], _NICKNAMES)
        return _NICKNAMES[fields[0]]
    if len(fields) in (5, 6):
        fields[-3:] = _normalize_date_fields(*fields[-3:])
    normalized = " ".join(fields)
    try:
        CronSim(normalized, _ANY_MINUTE)
    except (CronSimError, ValueError) as error:
        cause = str(error).lower() if isinstance(error, CronSimError) else "bad number"
        order = "minute, hour, day of month, month and day of week"
        raise ValueError(f"{quoted(line)} is not a cron line ({cause}); its fields are {order}") from None
    return normalized


def checked(line: str, is_from_a_file: bool) -> str:
    """Returns the normalized line. A stored definition keeps opening even if a file may not have its steps."""
    normalized = normalize(line)
    if is_from_a_file:
        _check_steps(normalized)
    return normalized


def _check_steps(normalized: str) -> None:
    """Refuses a step such as */90 minutes. Cron starts counting again each hour, so that would run hourly."""
    for field, (unit, period, size) in zip(normalized.split()[::-1], _FIELD_SIZES[::-1], strict=False):
        for step in re.findall(r"/([0-9]+)", field):
            if int(step) > size:
                raise ValueError(
                    f"{quoted(field)} would not run every {step} {unit}, because cron starts counting again each"
                    f" {period}; list the times instead, in several schedules if need be"
                )


def times_after(normalized: str, zone: ZoneInfo, moment: datetime) -> Iterator[datetime]:
    """Yields the line's times that are later than `moment`, rising, in UTC."""
    # cronsim follows cron's rule for clock changes only with five fields, so it is never given the seconds.
    fields = normalized.split()
    offsets = _offsets_in_minute(fields[0] if len(fields) == 6 else "0")
    last = moment.astimezone(UTC)
    before_this_minute = last.replace(second=0, microsecond=0) - _ONE_SECOND
    for local_minute in CronSim(" ".join(fields[-5:]), before_this_minute.astimezone(zone)):
        minute = local_minute.astimezone(UTC)
        for offset in offsets:
            # In an hour that repeats, a fixed time can be ahead on the wall clock and yet have passed.
            if minute + offset > last:
                last = minute + offset
                yield last


class CronLine:
    """A normalized line, split into the days that it matches and its times on such a day."""

    def __init__(self, normalized: str) -> None:
        *seconds, minute, hour, day, month, weekday = normalized.split()
        self._date_fields = f"{day} {month} {weekday}"
        self.matches_every_day = self._date_fields == "* * *"
        self.minutes = _minutes_of_day(f"{minute} {hour}")  # These and the seconds are times since midnight, rising.
        self.seconds = _offsets_in_minute(seconds[0] if seconds else "0")
        self._has_fixed_times = not (minute.startswith("*") or hour.startswith("*"))

    def matches(self, day: date) -> bool:
        return self.matches_every_day or day in _days_of_year(self._date_fields, day.year)

    def moments_at(self, wall: datetime, zone: ZoneInfo) -> list[datetime]:
        """Returns when one of its minutes fires. When clocks change, a fixed time does once, and * as they show it."""
        return [first_moment_at(wall.date(), wall.time(), zone)] if self._has_fixed_times else moments_at(wall, zone)


@lru_cache(maxsize=4096)
def _minutes_of_day(time_fields: str) -> tuple[timedelta, ...]:
    offsets = (moment - _ANY_MINUTE for moment in CronSim(f"{time_fields} * * *", _ANY_MINUTE - _ONE_SECOND))
    return tuple(takewhile(lambda offset: offset < timedelta(days=1), offsets))


@lru_cache(maxsize=1024)
def _days_of_year(date_fields: str, year: int) -> frozenset[date]:
    new_year = datetime.combine(date(year, 1, 1), time(), UTC)
    days = (moment.date() for moment in CronSim(f"0 0 {date_fields}", new_year - _ONE_SECOND))
    return frozenset(takewhile(lambda day: day.year == year, days))


@lru_cache(maxsize=256)
def _offsets_in_minute(seconds_field: str) -> tuple[timedelta, ...]:
    offsets = (moment - _ANY_MINUTE for moment in CronSim(f"{seconds_field} * * * * *", _ANY_MINUTE - _ONE_SECOND))
    return tuple(takewhile(lambda offset: offset < timedelta(minutes=1), offsets))


def _normalize_date_fields(day: str, month: str, weekday: str) -> list[str]:
    has_numbered_weekday = re.search(r"(?:^|[,-])[0-9]", weekday)
    if day == "?" and has_numbered_weekday:
        raise ValueError(
            f"with ?, write the day of week {quoted(weekday)} as a name such as mon, because 1 is Sunday in Quartz and"
            " Monday in cron"
        )
    for number, name in _WEEKDAYS.items():
        weekday = weekday.replace(f"{name}l", f"{number}l")  # cronsim takes "the last Friday" only as 5L.
    return [
        "*" if day == "?" else day,
        ",".join(_expand_wrapping_range(part, _MONTHS) for part in month.split(",")),
        "*" if weekday == "?" else ",".join(_expand_wrapping_range(part, _WEEKDAYS) for part in weekday.split(",")),
    ]


def _expand_wrapping_range(part: str, names: dict[int, str]) -> str:
    """Turns a range that runs past the end of the week or year, such as fri-sun, into a list."""
    numbers = {spelling: number for number, name in names.items() for spelling in (name, str(number))}
    first, _, last = part.partition("-")
    if first not in numbers or last not in numbers or numbers[first] <= numbers[last]:
        return part
    until_the_end = [name for number, name in names.items() if number >= numbers[first]]
    from_the_start = [name for number, name in names.items() if number <= numbers[last]]
    return ",".join(until_the_end + from_the_start)
