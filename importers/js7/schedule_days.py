"""Finds the keys with which a schedule picks the same days as one of JS7's.

The days are first worked out as JS7 does. Each way of saying them is then tried on our own timetable, and the first
that gives exactly those days is taken. If none does, the days are listed in a calendar.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date
from typing import Any

from importers.conversion import Conversion, Draft
from importers.sources import Place
from orchestration import language
from orchestration.language.dates import FIRST_DAY, LAST_DAY
from orchestration.language.schedules import IfClosed

from .calendars import ONE_DAY, Calendar, Days, days_between, years_ahead
from .day_rules import Rule
from .times import weekday_field

Keys = dict[str, Any]  # These are keys of a schedule. Its `cron` has only the three fields for days.
_MARGIN = 62  # So many days at each end are not compared, since a start may be moved there from outside.
_EVERY_DAY = "* * *"


@dataclass(frozen=True)
class Choice:
    """All that decides on which days a schedule's period has starts."""

    base: Calendar
    restrictions: tuple[Rule, ...]
    excludes: tuple[Rule, ...]
    excluded_calendars: tuple[Calendar, ...]
    holidays: tuple[Calendar, ...]
    on_holiday: IfClosed

    @property
    def moves(self) -> bool:
        return bool(self.holidays) and self.on_holiday in ("next", "previous")

    @property
    def left_out(self) -> tuple[Calendar, ...]:
        return self.excluded_calendars + (self.holidays if self.on_holiday == "skip" else ())

    def days(self) -> set[date]:
        days = self._restricted().difference(*(each.days.days for each in self.left_out))
        days = {day for day in days if not any(rule.has(day) for rule in self.excludes)}
        return set(map(self._moved, days)) if self.moves else days

    def _restricted(self) -> set[date]:
        """Outside the dates for which any restriction holds, all the days of the base calendar count."""
        window, base = years_ahead(), self.base.days.days
        # A repetition counts the days since its first, which may lie before the window.
        earliest = min((rule.first for rule in self.restrictions if rule.kind == "DAILY"), default=window[0])
        counted = sorted(base.union(filter(self.base.has, days_between(earliest, window[0]))))
        days = {day for day in base if not any(rule.first <= day <= rule.last for rule in self.restrictions)}
        return days.union(*(rule.among(counted) for rule in self.restrictions))

    def _moved(self, day: date) -> date:
        while any(day in each.days.days for each in self.holidays):
            day += ONE_DAY if self.on_holiday == "next" else -ONE_DAY
        return day


@dataclass(frozen=True)
class Picked:
    days: set[date]
    entries: list[Keys]  # No two have a day in common.


class DayPicker:
    def __init__(self, conversion: Conversion) -> None:
        self._conversion = conversion
        self._picked: dict[Choice, Picked] = {}
        self._working_days: dict[tuple[Calendar, ...], Draft] = {}
        self._compared = years_ahead()[366 - _MARGIN : -_MARGIN]

    def pick(self, choice: Choice, schedule_path: str, place: Place) -> Picked:
        if choice not in self._picked:
            days = {day for day in choice.days() if day >= self._compared[0]}
            entries = next((each for each in self._ways(choice) if self._gives(each, days)), None) if days else []
            self._picked[choice] = Picked(
                days, self._listed(choice, days, schedule_path, place) if entries is None else entries
            )
        return self._picked[choice]

    def drop_unneeded_calendars(self) -> None:
        """A calendar whose days had to be listed is of no use if all its schedules have rules instead."""
        used = {name for picked in self._picked.values() for keys in picked.entries for name in _calendars_in(keys)}
        replaced = {choice.base.draft for choice in self._picked if choice.base.days.later_weekdays is None}
        unneeded = {draft for draft in replaced.union(self._working_days.values()) if draft.name not in used}
        self._conversion.drafts = [draft for draft in self._conversion.drafts if draft not in unneeded]

    def _ways(self, choice: Choice) -> Iterator[list[Keys]]:
        """A calendar reads best, unless its days had to be listed."""
        restrictions = [rule for rule in choice.restrictions if rule.last >= self._compared[_MARGIN]]
        ways = [self._by_calendar, self._by_rules] if not choice.moves else [self._by_rules]
        for way in ways if choice.base.days.later_weekdays is not None else reversed(ways):
            rules = restrictions or (choice.base.includes if way == self._by_rules else ())
            if not any(rule.kind == "dates" for rule in rules):
                yield way(choice, restrictions)

    def _by_calendar(self, choice: Choice, restrictions: list[Rule]) -> list[Keys]:
        shared = {"calendar": choice.base.draft.name, "except": self._exceptions(choice.excludes, choice.left_out)}
        entries = [self._keys_on_calendar(rule, choice.base) for rule in restrictions]
        return [{"cron": _EVERY_DAY, **shared, **keys} for keys in entries or [{}]]

    def _keys_on_calendar(self, rule: Rule, base: Calendar) -> Keys:
        if rule.kind == "monthdays":
            months = ",".join(map(str, sorted(rule.months))) if len(rule.months) < 12 else "*"
            places = sorted(rule.values, key=lambda place: (place < 0, place))
            return {"cron": f"* {months} *", "open_day": places if len(places) > 1 else places[0], **self._bounds(rule)}
        takes_a_later_day = rule.kind in ("WEEKLY", "MONTHLY", "YEARLY") and len(base.days.days) < len(years_ahead())
        return {**self._keys_of(rule), "if_closed": "next" if takes_a_later_day else None}

    def _by_rules(self, choice: Choice, restrictions: list[Rule]) -> list[Keys]:
        base, entries = choice.base, []
        exceptions = self._exceptions(base.excludes + choice.excludes, base.without + choice.left_out)
        for rule in restrictions or base.includes:
            keys = self._keys_of(rule, base.days.later_weekdays if restrictions else None)
            if base.first > self._compared[0] and "from" not in keys:
                keys["from"] = str(base.first)
            if base.last < min(rule.last, LAST_DAY):
                keys["until"] = str(base.last)
            if choice.moves:
                keys |= {"calendar": self._working_days_of(choice.holidays).name, "if_closed": choice.on_holiday}
            entries.append({"cron": _EVERY_DAY, **keys, "except": exceptions})
        return entries

    def _keys_of(self, rule: Rule, among_weekdays: set[int] | None = None) -> Keys:
        if rule.is_plain_weekdays:
            return {"cron": f"* * {weekday_field(rule.values)}", **self._bounds(rule)}
        return {"rrule": rule.as_rrule(among_weekdays or ()), **self._bounds(rule)}

    def _bounds(self, rule: Rule) -> Keys:
        """A first day that has passed matters only to a rule that counts from it."""
        needs_first = rule.kind.isupper() or rule.first > max(self._compared[0], FIRST_DAY)
        return ({"from": str(rule.first)} if needs_first else {}) | (
            {"until": str(rule.last)} if rule.last < LAST_DAY else {}
        )

    def _exceptions(self, rules: tuple[Rule, ...], calendars: tuple[Calendar, ...]) -> list[Any]:
        dates = sorted(day for rule in rules if rule.kind == "dates" for day in rule.values if day >= self._compared[0])
        others = [{"rrule": rule.as_rrule(), **self._bounds(rule)} for rule in rules if rule.kind != "dates"]
        return [*(each.draft.name for each in calendars), *map(str, dates), *others]

    def _working_days_of(self, holidays: tuple[Calendar, ...]) -> Draft:
        """A start is moved to an open day, so this calendar is closed on the days that those have."""
        if holidays not in self._working_days:
            later = [each.days.later_weekdays for each in holidays]
            days = Days(
                {day for each in holidays for day in each.days.days},
                None if None in later else {weekday for each in later for weekday in each or ()},
            )
            name = "not-" + "-".join(each.draft.name.rpartition("/")[2] for each in holidays)
            draft = self._conversion.add("calendar", name, holidays[0].draft.place, is_our_name=True)
            draft.body["description"] = f"The days that are not in {' or '.join(each.draft.name for each in holidays)}"
            days.complement().write_to(draft)
            self._working_days[holidays] = draft
        return self._working_days[holidays]

    def _listed(self, choice: Choice, days: set[date], schedule_path: str, place: Place) -> list[Keys]:
        draft = self._conversion.add("calendar", f"{schedule_path}-days", place, is_our_name=True)
        draft.body["description"] = f"The days of the schedule {schedule_path}"
        has_an_end = choice.base.days.later_weekdays == set() or {rule.kind for rule in choice.restrictions} == {
            "dates"
        }
        Days(days, set() if has_an_end else None).write_to(draft)
        return [{"cron": _EVERY_DAY, "calendar": draft.name}]

    def _gives(self, entries: list[Keys], days: set[date]) -> bool:
        names = {name for keys in entries for name in _calendars_in(keys)}
        drafts = (draft for draft in self._conversion.drafts if draft.kind == "calendar" and draft.name in names)
        first, last, found = self._compared[_MARGIN], self._compared[-1], []
        try:
            calendars = {
                each.name: language.Calendar.model_validate({"calendar": each.name, **_given(each.body)})
                for each in drafts
            }
            for keys in entries:
                schedule = language.Schedule.model_validate(
                    _given(keys) | {"cron": f"0 12 {keys['cron']}", "timezone": "UTC"}
                )
                starts = [start.order_date for start in language.Timetable(schedule, calendars).starts(first, last)]
                found += starts
                if not starts and len(entries) > 1:
                    return False
        except ValueError:  # The language refuses this way of saying it.
            return False
        return sorted(found) == sorted(day for day in days if first <= day <= last)


def _given(keys: Keys) -> Keys:
    return {key: value for key, value in keys.items() if value}


def _calendars_in(keys: Keys) -> list[str]:
    """The dates among the exceptions come along, and do no harm."""
    return [name for name in (keys.get("calendar"), *keys.get("except", ())) if isinstance(name, str)]
