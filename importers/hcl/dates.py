"""Reads composer's dates, whose format is a setting of the installation."""

import re
from datetime import date

from orchestration.language.dates import FIRST_DAY, LAST_DAY

from ..sources import Place, Unreadable

DATE_FORMATS = ("mdy", "dmy", "ymd")


class WrongDateFormat(Unreadable):
    """A date fits another format than the one given, so other dates of the input may have been misread."""


class DateReader:
    def __init__(self, date_format: str) -> None:
        self._format = date_format
        self.first_ambiguous: Place | None = None

    def read(self, text: str, place: Place) -> date:
        """A date that begins with a year of four digits can be read in only one way."""
        numbers = [text[:4], text[4:6], text[6:]] if text.isdigit() else re.split(r"[/.-]", text)
        wanted = "ymd" if len(numbers[0]) == 4 else self._format
        readings = {each: day for each in DATE_FORMATS if (day := _read_as(each, numbers))}
        if len(set(readings.values())) > 1:
            self.first_ambiguous = self.first_ambiguous or place
        if wanted in readings:
            return readings[wanted]
        if not readings:
            raise Unreadable(place, f"{text} is not a date between {FIRST_DAY.year} and {LAST_DAY.year}.")
        advice = f"Give the date format {' or '.join(readings)}, as with --date-format {next(iter(readings))}."
        raise WrongDateFormat(place, f"{text} is not a date in the format {self._format}. {advice}")


def _read_as(date_format: str, numbers: list[str]) -> date | None:
    year, month, day = (numbers[date_format.index(letter)] for letter in "ymd")
    if len(year) not in (2, 4):
        return None
    century = 0 if len(year) == 4 else 1900 if int(year) >= FIRST_DAY.year % 100 else 2000
    try:
        found = date(century + int(year), int(month), int(day))
    except ValueError:
        return None
    return found if FIRST_DAY <= found <= LAST_DAY else None
