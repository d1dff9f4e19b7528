"""Names of time zones, and what a time on the wall means in one."""

import re
from datetime import UTC, date, datetime, time, timedelta
from functools import cache
from typing import Annotated
from zoneinfo import ZoneInfo, available_timezones

from pydantic import AfterValidator, ValidationInfo

from .faults import Unknown, quoted
from .values import NonEmptyText

# The zone database has these, but without the summer time that most people who write them have.
_WINTER_ONLY = {"EST": "America/New_York", "MST": "America/Denver or America/Phoenix"}
_OFFSET = re.compile(r"(?:UTC|GMT)? ?([+-]) ?([0-9]{1,2})(?::?([0-9]{2}))?", re.IGNORECASE)
_ADVICE = "name a place, such as Europe/Berlin, so that its summer time is followed"


def find_zone(name: str) -> str:
    """Returns the zone's name in its proper letter case. Raises ValueError if it is unknown or misleading."""
    check_has_summer_time(name)
    if name.lower() in _zones():
        return _zones()[name.lower()]
    if offset := _OFFSET.fullmatch(name):
        raise ValueError(f"{quoted(name)} is an offset, not a time zone; {_ADVICE}{_fixed_zone_hint(offset)}")
    if re.fullmatch(r"[A-Za-z]{2,3}[Tt]", name):
        raise ValueError(f"{quoted(name)} is an abbreviation, not a time zone; {_ADVICE}")
    raise Unknown("time zone", name, _zones().values(), advice="write it like Europe/Berlin or UTC")


def check_has_summer_time(name: str) -> None:
    if place := _WINTER_ONLY.get(name.upper()):
        raise ValueError(f"{quoted(name)} has no summer time, so it would be an hour off in summer; write {place}")


def _fixed_zone_hint(offset: re.Match[str]) -> str:
    sign, hours, minutes = offset.groups()
    zone = f"Etc/GMT{'-' if sign == '+' else '+'}{int(hours)}"
    if int(minutes or 0) or zone.lower() not in _zones():
        return ""
    return f", or write {zone} (its sign is reversed) for that offset all year"


@cache
def _zones() -> dict[str, str]:
    # `localtime` would mean another zone on each machine.
    return {zone.lower(): zone for zone in sorted(available_timezones() - {"localtime", *_WINTER_ONLY})}


def _checked_zone(name: str, info: ValidationInfo) -> str:
    return find_zone(name) if info.context else name


Zone = Annotated[NonEmptyText, AfterValidator(_checked_zone)]


def moments_at(wall: datetime, zone: ZoneInfo) -> list[datetime]:
    """Returns when the clocks show this time, in UTC: never in an hour that is skipped, twice in one that repeats."""
    first, second = (wall.replace(tzinfo=zone, fold=fold).astimezone(UTC) for fold in (0, 1))
    return [] if first > second else [first] if first == second else [first, second]


def first_moment_at(day: date, time_of_day: time, zone: ZoneInfo) -> datetime:
    """Returns when the clocks first show this time, in UTC. A time that they skip comes as they change."""
    wall = datetime.combine(day, time_of_day)
    while not (moments := moments_at(wall, zone)):
        wall = wall.replace(second=0) + timedelta(minutes=1)
    return moments[0]
