"""Days as people write them: 2027-12-24, 12-31 for every year, a range of either with `..`, and days of the week."""

import re
from datetime import date
from functools import lru_cache
from typing import Annotated, Any

from pydantic import BeforeValidator, PlainValidator

from .faults import Unknown, quoted
from .values import lines, text

FIRST_DAY, LAST_DAY = date(1970, 1, 1), date(2399, 12, 31)  # Calendars and schedules know the days between these.
WEEKDAYS = ("mon", "tue", "wed", "thu", "fri", "sat", "sun")
_WEEKDAY_NAMES = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_A_LEAP_YEAR = 2000


def parse_date(written: str) -> date:
    if not re.fullmatch(r"[0-9]{4}-[0-9]{2}-[0-9]{2}", written.strip()):
        raise ValueError(f"{quoted(written)} is not a date; write it like 2027-12-24")
    try:
        day = date.fromisoformat(written.strip())
    except ValueError:
        raise ValueError(f"there is no day {quoted(written)}; write the year, the month and the day") from None
    if not FIRST_DAY <= day <= LAST_DAY:
        raise ValueError(f"{quoted(written)} does not lie between the years {FIRST_DAY.year} and {LAST_DAY.year}")
    return day


def looks_like_dates(written: str) -> bool:
    """Tells dates, even misspelt ones, from the name of a calendar."""
    return bool(re.fullmatch(r"[0-9]+[-./][-0-9./ ]*", written.strip()))


def normalize_dates(written: str) -> str:
    """Returns the canonical form of a date, a day of every year, or a range."""
    ends = [end.strip() for end in written.split("..", 1)]
    if all(re.fullmatch(r"[0-9]{2}-[0-9]{2}", end) for end in ends):
        for end in ends:
            try:
                date.fromisoformat(f"{_A_LEAP_YEAR}-{end}")
            except ValueError:
                raise ValueError(f"no year has the day {quoted(end)}; write the month first, as in 12-31") from None
    elif not all(re.fullmatch(r"[0-9]{4}-[0-9]{2}-[0-9]{2}", end) for end in ends):
        raise ValueError(
            f"{quoted(written)} is not a date; write it like 2027-12-24, 12-31 for every year, or"
            " 2027-08-02..2027-08-13"
        )
    elif parse_date(ends[0]) > parse_date(ends[-1]):
        raise ValueError(f"the range {quoted(written)} ends before it begins")
    return "..".join(ends)


@lru_cache(maxsize=512)
def days_in_year(entries: tuple[str, ...], year: int) -> dict[date, str]:
    """Returns the days of one year that the canonical entries cover, each with an entry that covers it."""
    found: dict[date, str] = {}
    for entry in entries:
        for first, last in _ranges_in_year(entry, year):
            found |= {date.fromordinal(number): entry for number in range(first.toordinal(), last.toordinal() + 1)}
    return found


def _ranges_in_year(entry: str, year: int) -> list[tuple[date, date]]:
    ends, new_year, new_years_eve = entry.split(".."), date(year, 1, 1), date(year, 12, 31)
    first, last = ends[0], ends[-1]
    if len(first) > len("12-31"):
        return [(max(date.fromisoformat(first), new_year), min(date.fromisoformat(last), new_years_eve))]
    start, end = _day_of(year, first, date(year, 3, 1)), _day_of(year, last, date(year, 2, 28))
    return [(start, end)] if first <= last else [(new_year, end), (start, new_years_eve)]


def _day_of(year: int, month_and_day: str, without_leap_day: date) -> date:
    try:
        return date.fromisoformat(f"{year:04}-{month_and_day}")
    except ValueError:
        return without_leap_day


def _weekdays(value: Any) -> frozenset[str]:
    words = re.sub(r" *(-|\.\.) *", "-", lines(value).lower()).replace(",", " ").split()
    if words == ["none"]:
        return frozenset()
    days: set[str] = set()
    for word in words:
        first, dash, last = word.partition("-")
        start, end = _weekday_number(first), _weekday_number(last if dash else first)
        days.update(WEEKDAYS[(start + step) % 7] for step in range((end - start) % 7 + 1))
    return frozenset(days)


def _weekday_number(word: str) -> int:
    if word not in WEEKDAYS + _WEEKDAY_NAMES:
        raise Unknown("weekday", word, WEEKDAYS, advice="write mon-fri, a list such as [mon, wed], or none")
    return WEEKDAYS.index(word[:3])


Date = Annotated[date, PlainValidator(lambda value: parse_date(text(value)))]
Dates = Annotated[str, BeforeValidator(lambda value: normalize_dates(text(value)))]
Weekdays = Annotated[frozenset[str], BeforeValidator(_weekdays)]
