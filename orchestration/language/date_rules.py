"""Recurrence rules of RFC 5545 that pick dates. dateutil evaluates them, and is imported only when it is needed."""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import date, datetime, time
from functools import lru_cache
from itertools import takewhile

from .dates import LAST_DAY, parse_date
from .faults import Unknown, quoted

LONGEST_RULE = 300
_FREQUENCIES = ("DAILY", "WEEKLY", "MONTHLY", "YEARLY")
_WEEKDAY = "(?:MO|TU|WE|TH|FR|SA|SU)"
_LARGEST_NUMBER = {"BYMONTHDAY": 31, "BYYEARDAY": 366, "BYWEEKNO": 53, "BYMONTH": 12, "BYSETPOS": 366}
_PATTERNS = {
    "FREQ": "[A-Z]+",
    "INTERVAL": "[1-9][0-9]{0,3}",
    "COUNT": "[1-9][0-9]{0,5}",
    "UNTIL": "[0-9]{8}(?:T[0-9]{6}Z?)?",
    "WKST": _WEEKDAY,
    "BYDAY": f"(?:[+-]?(?:[1-9]|[1-4][0-9]|5[0-3]))?{_WEEKDAY}",
    "BYMONTH": "[0-9]{1,2}",
} | {part: "[+-]?[0-9]{1,3}" for part in _LARGEST_NUMBER if part != "BYMONTH"}
# dateutil looks for a rule's next date until the year 9999, and cannot be stopped sooner. The calendar repeats every
# 400 years, so rules are evaluated this many years ahead, where a rule without dates soon comes to that end.
_YEARS_AHEAD = date.max.year - LAST_DAY.year


def normalize(written: str) -> str:
    """Returns the rule in capitals. Raises ValueError unless it is a rule that picks whole days."""
    rule = "".join(written.upper().split()).removeprefix("RRULE:").rstrip(";")
    if len(rule) > LONGEST_RULE:
        raise ValueError(f"a rule has at most {LONGEST_RULE} characters")
    parts = _parts(rule)
    if len(parts) != len(rule.split(";")):
        raise ValueError(f"{quoted(written)} gives one of its parts twice")
    for part, value in parts.items():
        _check_part(part, value)
    if (frequency := parts.get("FREQ")) not in _FREQUENCIES:
        raise ValueError(f"{quoted(written)} needs FREQ=DAILY, WEEKLY, MONTHLY or YEARLY; cron gives the times of day")
    if frequency in ("DAILY", "WEEKLY") and re.search("[0-9]", parts.get("BYDAY", "")):
        raise ValueError(f"a numbered weekday, as in BYDAY={parts['BYDAY']}, needs FREQ=MONTHLY or YEARLY")
    counts_within_a_month = frequency == "MONTHLY" or "BYMONTH" in parts
    if counts_within_a_month and any(int(each) > 5 for each in re.findall("[0-9]+", parts.get("BYDAY", ""))):
        raise ValueError(f"BYDAY={parts['BYDAY']} yields no date, because a month has at most 5 of each weekday")
    if "BYSETPOS" in parts and (frequency == "DAILY" or parts["BYSETPOS"].count(",") >= 10):
        raise ValueError("BYSETPOS picks up to 10 of the days of a week, month or year")
    return rule


def _parts(rule: str) -> dict[str, str]:
    return {part: value for part, _, value in (each.partition("=") for each in rule.split(";"))}


def _check_part(part: str, value: str) -> None:
    if part not in _PATTERNS:
        advice = "a rule looks like FREQ=WEEKLY;INTERVAL=2;BYDAY=FR; cron gives the times, and `from` the first day"
        raise Unknown("part of a rule", part, _PATTERNS, advice=advice)
    for item in value.split(",") if part.startswith("BY") else [value]:
        is_well_formed = re.fullmatch(_PATTERNS[part], item)
        if not is_well_formed or (part in _LARGEST_NUMBER and not 1 <= abs(int(item)) <= _LARGEST_NUMBER[part]):
            raise ValueError(f"{quoted(item)} is not a value for {part}")
    if part == "UNTIL":
        _until(value)


def _until(value: str) -> date:
    return parse_date(f"{value[:4]}-{value[4:6]}-{value[6:8]}")


def needs_first_day(rule: str) -> bool:
    """Whether the rule's dates depend on the day from which it is counted."""
    parts = _parts(rule)
    names_its_days = parts["FREQ"] == "DAILY" or bool(parts.keys() & {"BYDAY", "BYMONTHDAY", "BYYEARDAY"})
    return parts.get("INTERVAL", "1") != "1" or "COUNT" in parts or not names_its_days


def has_date(rule: str, first_day: date | None, day: date) -> bool:
    return day in _dates_of_decade(rule, first_day, day.year // 10 * 10)


@lru_cache(maxsize=1024)
def yields_any_date(rule: str, first_day: date | None) -> bool:
    return any(_dates(rule, first_day or date(2000, 1, 1)))


@lru_cache(maxsize=4096)
def _dates_of_decade(rule: str, first_day: date | None, first_year: int) -> frozenset[date]:
    if first_year > LAST_DAY.year:
        return frozenset()
    # Without a first day, counting begins a year early, so that the decade's first week is whole.
    dates = _dates(rule, first_day or date(first_year - 1, 1, 1))
    return frozenset(day for day in takewhile(lambda day: day.year < first_year + 10, dates) if day.year >= first_year)


def _dates(rule: str, first_day: date) -> Iterator[date]:
    from dateutil.rrule import rrulestr

    parts = _parts(rule)
    last_day = _until(parts.pop("UNTIL")) if "UNTIL" in parts else LAST_DAY
    start = datetime.combine(first_day.replace(year=first_day.year + _YEARS_AHEAD), time())
    moments = rrulestr(";".join(f"{part}={value}" for part, value in parts.items()), dtstart=start)
    with suppress(ValueError):  # dateutil raises this when the last week reaches into the year 10000.
        yield from takewhile(last_day.__ge__, (each.date().replace(year=each.year - _YEARS_AHEAD) for each in moments))
