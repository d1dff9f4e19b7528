"""Makes our calendars: one for each of HCL's, and those for production days, workdays and computed dates."""

from collections.abc import Callable, Collection, Hashable
from datetime import date, timedelta
from itertools import groupby
from typing import Any

from orchestration.language.dates import FIRST_DAY, LAST_DAY

from ..conversion import Conversion, Draft
from ..sources import Place
from .export import Export
from .model import Days, FreeDays
from .settings import Settings

HOLIDAYS = FreeDays("HOLIDAYS")
_ONE_DAY = timedelta(days=1)
_SATURDAY, _SUNDAY = 5, 6


def date_ranges(dates: Collection[date]) -> list[str]:
    runs = groupby(enumerate(sorted(dates)), lambda pair: pair[1].toordinal() - pair[0])
    ranges = ([day for _, day in run] for _, run in runs)
    return [text for days in ranges for text in ([f"{days[0]}..{days[-1]}"] if days[2:] else map(str, days))]


class Calendars:
    def __init__(self, export: Export, settings: Settings, conversion: Conversion) -> None:
        self._export, self._settings, self._conversion = export, settings, conversion
        self._names: dict[Hashable, str] = {}
        self._dates: dict[str, frozenset[date]] = {}
        for key, calendar in export.calendars.items():
            draft = conversion.add("calendar", calendar.name, calendar.place)
            draft.body |= {"description": calendar.description} | self._only_open_on(calendar.dates)
            for comment in calendar.comments:
                draft.comment(comment)
            self._names[key], self._dates[draft.name] = draft.name, calendar.dates

    def named(self, name: str) -> str | None:
        return self._names.get(name.upper())

    def production_days(self, zone: str, place: Place) -> str:
        """Returns the workflows' own calendar. All its days are open, and it says when each begins."""
        hours, minutes = divmod(self._settings.start_of_day, 60)
        body = {"description": "HCL's production day", "timezone": zone, "weekdays": "mon-sun"}
        body |= {"day_starts": f"{hours:02}:{minutes:02}"} if self._settings.start_of_day else {}
        name = "production-day" + ("" if zone == self._settings.timezone else f"-{zone.replace('/', '-')}")
        return self._made(zone, name, place, lambda: body)

    def workdays(self, free_days: FreeDays, place: Place) -> str:
        def body() -> dict[str, Any]:
            week = {(False, False): None, (True, False): "mon-sat", (False, True): "sun-fri", (True, True): "mon-sun"}
            keys = {"timezone": self._settings.timezone, "weekdays": week[free_days[1:]]}
            return keys | {"closed": date_ranges(self._holidays(free_days))}

        return self._made(("work", _key(free_days)), self._name_for("workdays", free_days), place, body)

    def free_days(self, free_days: FreeDays, place: Place) -> str:
        def body() -> dict[str, Any]:
            weekend = [day for day, works in zip(("sat", "sun"), free_days[1:], strict=True) if not works]
            return self._only_open_on(self._holidays(free_days)) | {"weekdays": weekend or "none"}

        return self._made(("free", _key(free_days)), self._name_for("freedays", free_days), place, body)

    def of_dates(self, dates: frozenset[date], name: str, place: Place) -> str:
        name = self._made(dates, name, place, lambda: self._only_open_on(dates))
        self._dates[name] = dates
        return name

    def dates_of(self, name: str) -> frozenset[date]:
        """Takes our name. A calendar that is not a mere list of dates gives none."""
        return self._dates.get(name, frozenset())

    def check_is_known(self, free_days: FreeDays, draft: Draft, place: Place) -> None:
        """Call it for each workflow that depends on which days are workdays."""
        if self.named(free_days.calendar):
            message = f"The dates of {free_days.calendar} are copied into other calendars. Add new dates there too."
            self._conversion.note(self._export.calendars[free_days.calendar.upper()].place, message)
        elif free_days.calendar.upper() == HOLIDAYS.calendar:
            draft.note(place, "The calendar HOLIDAYS is not in the input, so only weekends are free days.")
        else:
            draft.todo(place, f"The calendar {free_days.calendar} is not in the input, so only weekends are free days.")

    def shifted(self, day: date, days: Days, free_days: FreeDays) -> date:
        """Applies an offset such as -2 WORKDAYS."""
        step = _ONE_DAY if days.offset > 0 else -_ONE_DAY
        for _ in range(abs(days.offset)):
            day += step
            while not self._counts(day, days.unit, free_days):
                day += step
        return day

    def moved(self, day: date, free_day_rule: str | None, free_days: FreeDays) -> date | None:
        """Applies FDIGNORE, FDNEXT or FDPREV. Returns None if no date is left."""
        while free_day_rule and not self._counts(day, "WORKDAY", free_days):
            if free_day_rule == "FDIGNORE":
                return None
            day += _ONE_DAY if free_day_rule == "FDNEXT" else -_ONE_DAY
        return day if FIRST_DAY <= day <= LAST_DAY else None

    def _counts(self, day: date, unit: str, free_days: FreeDays) -> bool:
        if unit != "WORKDAY":
            return unit == "DAY" or day.weekday() < _SATURDAY
        weekend_works = {_SATURDAY: free_days.saturday_works, _SUNDAY: free_days.sunday_works}
        return weekend_works.get(day.weekday(), True) and day not in self._holidays(free_days)

    def _holidays(self, free_days: FreeDays) -> frozenset[date]:
        calendar = self._export.calendars.get(free_days.calendar.upper())
        return calendar.dates if calendar else frozenset()

    def _only_open_on(self, dates: Collection[date]) -> dict[str, Any]:
        return {"timezone": self._settings.timezone, "weekdays": "none", "open": date_ranges(dates)}

    @staticmethod
    def _name_for(word: str, free_days: FreeDays) -> str:
        calendar = "" if free_days.calendar.upper() == HOLIDAYS.calendar else f"-{free_days.calendar}"
        return f"{word}{calendar}{'-sa' * free_days.saturday_works}{'-su' * free_days.sunday_works}"

    def _made(self, key: Hashable, name: str, place: Place, body: Callable[[], dict[str, Any]]) -> str:
        if ("made", key) not in self._names:
            draft = self._conversion.add("calendar", name, place, is_our_name=True)
            draft.body |= body()
            self._names["made", key] = draft.name
        return self._names["made", key]


def _key(free_days: FreeDays) -> FreeDays:
    return free_days._replace(calendar=free_days.calendar.upper())
