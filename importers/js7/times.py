"""Times of day, as seconds since midnight, and the fields of cron lines."""

import re
from collections import defaultdict
from collections.abc import Collection

from orchestration.language.dates import WEEKDAYS

from .expressions import Untranslatable
from .nodes import Node

DAY = 86_400


def times_of(period: Node) -> set[int]:
    """A period has one start, or repeats from `begin` until before `end`."""
    single, repeat = _seconds(period, "singleStart"), _seconds(period, "repeat")
    begin, end = _seconds(period, "begin") or 0, _seconds(period, "end")
    if single == DAY:
        raise Untranslatable("it starts at 24:00, which belongs to the next day")
    times = set() if single is None else {single}
    return times.union(range(begin, DAY if end is None else end, repeat)) if repeat else times


def _seconds(period: Node, key: str) -> int | None:
    if not (written := period.text(key).strip()):
        return None
    parts = re.fullmatch(r"([0-9]{1,2}):([0-5][0-9])(?::([0-5][0-9]))?", written)
    if parts and key == "repeat" and not parts[3]:
        raise Untranslatable(f"JS7's manual reads repeat {written} as hours, and its program as minutes")
    if not parts or (seconds := int(parts[1]) * 3600 + int(parts[2]) * 60 + int(parts[3] or 0)) > DAY:
        raise Untranslatable(f"{key} {written} is not a time of day")
    return seconds


def cron_lines(times: Collection[int]) -> list[str]:
    """Returns the time fields of as few cron lines as it easily can.

    No field is `*`. With it, an hour that the clocks repeat would have its starts twice, and in JS7 it has them once.
    """
    seconds_by_minute: dict[int, list[int]] = defaultdict(list)
    for time in sorted(times):
        seconds_by_minute[time // 60].append(time % 60)
    minutes: dict[tuple[int, str], list[int]] = defaultdict(list)
    for minute, seconds in seconds_by_minute.items():
        minutes[minute // 60, field_of(seconds)].append(minute % 60)
    hours: dict[str, list[int]] = defaultdict(list)
    for (hour, seconds_field), of_hour in minutes.items():
        hours[f"{seconds_field} {field_of(of_hour)}".removeprefix("0 ")].append(hour)
    return [f"{fields} {field_of(its_hours)}" for fields, its_hours in hours.items()]


def field_of(numbers: Collection[int]) -> str:
    first, *rest = rising = sorted(numbers)
    step = rest[0] - first if rest else 1
    if len(rising) > 2 and rising == list(range(first, rising[-1] + 1, step)):
        return f"{first}-{rising[-1]}" + (f"/{step}" if step > 1 else "")
    return ",".join(map(str, rising))


def weekday_field(weekdays: Collection[int]) -> str:
    """Monday is 0."""
    if len(weekdays) == len(WEEKDAYS):
        return "*"
    is_range = len(weekdays) > 2 and max(weekdays) - min(weekdays) == len(weekdays) - 1
    names = [WEEKDAYS[each] for each in sorted(weekdays)]
    return f"{names[0]}-{names[-1]}" if is_range else ",".join(names)
