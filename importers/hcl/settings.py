"""The settings of the HCL installation, and what its times and zones mean under them."""

import re
from dataclasses import dataclass
from datetime import time

from orchestration.language import ClockTime
from orchestration.language.zones import find_zone

from ..conversion import Draft
from ..sources import Place
from .model import Time

DAY = 24 * 60  # minutes
MATCHINGS = ("sameday", "previous")
# HCL still accepts Java's three-letter names.
_SHORT_ZONES = {
    "ACT": "Australia/Darwin",
    "AET": "Australia/Sydney",
    "AGT": "America/Argentina/Buenos_Aires",
    "AST": "America/Anchorage",
    "BET": "America/Sao_Paulo",
    "CST": "America/Chicago",
    "CTT": "Asia/Shanghai",
    "ECT": "Europe/Paris",
    "EST": "America/New_York",
    "IST": "Asia/Kolkata",
    "JST": "Asia/Tokyo",
    "MST": "America/Denver",
    "NST": "Pacific/Auckland",
    "PNT": "America/Phoenix",
    "PST": "America/Los_Angeles",
}


def minutes_of_day(hhmm: str) -> int:
    """Raises ValueError unless the text is like 0600 or 06:00."""
    if not (match := re.fullmatch(r"([01][0-9]|2[0-3]):?([0-5][0-9])", hhmm.strip())):
        raise ValueError(f"{hhmm[:20]!r} is not a time of day; write it like 0600")
    return int(match[1]) * 60 + int(match[2])


def show_minutes(minutes: int) -> str:
    """Returns a duration such as 1h30m. It has no days, since HCL's have none."""
    hours, rest = divmod(minutes, 60)
    return (f"{hours}h" if hours else "") + (f"{rest}m" if rest or not hours else "")


@dataclass(frozen=True)
class Settings:
    timezone: str
    start_of_day: int  # These are minutes from midnight.
    matching: str

    def zone(self, name: str | None, draft: Draft, place: Place) -> str:
        if not name:
            return self.timezone
        if zone := _SHORT_ZONES.get(name.upper()):
            draft.note(place, f"The time zone {name.upper()} is taken to be {zone}.")
            return zone
        try:
            return find_zone(name)
        except ValueError as error:
            draft.todo(place, f"{self.timezone} is used in place of its time zone: {error}.")
            return self.timezone


@dataclass(frozen=True)
class ProductionDay:
    """A stream's day. An offset is a number of minutes on the wall clock from the start of that day."""

    settings: Settings
    zone: str
    draft: Draft

    def offset(self, given: Time) -> int:
        if given.zone and (zone := self.settings.zone(given.zone, self.draft, given.place)) != self.zone:
            self.draft.todo(given.place, f"This time is in {zone}, but is read in the workflow's zone, {self.zone}.")
        start = self.settings.start_of_day
        offset = (given.minutes - start) % DAY + given.days * DAY
        if not (given.is_absolute and given.minutes < start):
            return offset
        if offset < DAY:
            self.draft.todo(given.place, "This ABSOLUTE time lies before its day begins, and is put a day later.")
        return offset - DAY if offset >= DAY else offset

    def wall_clock(self, offset: int) -> time:
        return time(*divmod((offset + self.settings.start_of_day) % DAY, 60))

    def is_after_midnight(self, offset: int) -> bool:
        return offset % DAY + self.settings.start_of_day >= DAY

    def clock_time(self, offset: int) -> str:
        return str(ClockTime(self.wall_clock(offset), offset // DAY))
