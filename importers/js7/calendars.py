"""JS7's calendars, and the calendars that stand for sets of days here."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from functools import cached_property
from typing import Any

from importers.conversion import Conversion, Draft
from orchestration.language.dates import LAST_DAY, WEEKDAYS

from .day_rules import Rule, bounds_of, read_rules
from .inventory import Entry, Inventory, name_in
from .nodes import todo_for_unknown_keys
from .times import weekday_field

YEARS_LISTED = 10
ONE_DAY = timedelta(days=1)
_USUAL_WEEKDAYS = {0, 1, 2, 3, 4}


def days_between(first: date, last: date) -> list[date]:
    return [date.fromordinal(number) for number in range(first.toordinal(), last.toordinal() + 1)]


def years_ahead() -> list[date]:
    """Returns the days for which rules are worked out: those of last year, this year and `YEARS_LISTED` more."""
    year = datetime.now(UTC).year
    return days_between(date(year - 1, 1, 1), date(year + YEARS_LISTED, 12, 31))


@dataclass(eq=False)
class Days:
    """A set of days. It is exact for `years_ahead`, and for ever if `later_weekdays` is known."""

    days: set[date]
    later_weekdays: set[int] | None  # These are in the set after those years. None stands for some other pattern.
    last: date = LAST_DAY

    def complement(self) -> "Days":
        later = None if self.later_weekdays is None else set(range(len(WEEKDAYS))) - self.later_weekdays
        return Days(set(years_ahead()) - self.days, later)

    def write_to(self, draft: Draft) -> None:
        """Gives the calendar its usual weekdays, and lists the days that differ from those."""
        window = years_ahead()
        weekdays, last = self.later_weekdays or set(), self.last
        if not weekdays and self.days:
            last, counts = max(self.days), Counter(day.weekday() for day in self.days)
            weeks = max((last - min(self.days)).days / 7, 4)
            weekdays = {weekday for weekday, count in counts.items() if count > weeks / 2}
        usual = [day for day in window if day.weekday() in weekdays and day <= last]
        closed = _as_ranges([day for day in usual if day not in self.days], self.days)
        if weekdays and last < LAST_DAY:
            closed.append(f"{last + ONE_DAY}..{LAST_DAY}")
        written = weekday_field(weekdays).replace("*", "mon-sun") if weekdays else "none"
        draft.body |= {"timezone": "UTC", "weekdays": None if weekdays == _USUAL_WEEKDAYS else written}
        draft.body |= {"closed": closed, "open": list(map(str, sorted(self.days.difference(usual))))}
        if self.later_weekdays is None:
            message = f"Its days follow no weekly pattern, so they are listed. The list ends with {window[-1].year}."
            draft.note(draft.place, message)
            draft.comment(message)


def _as_ranges(closed: list[date], open_days: Collection[date]) -> list[str]:
    """Joins closed days with no open day between them."""
    ranges: list[list[date]] = []
    for day in closed:
        if ranges and not any(each in open_days for each in days_between(ranges[-1][1], day)):
            ranges[-1][1] = day
        else:
            ranges.append([day, day])
    return [str(first) if first == last else f"{first}..{last}" for first, last in ranges]


@dataclass(eq=False)
class Calendar:
    """One of JS7's."""

    includes: tuple[Rule, ...]
    excludes: tuple[Rule, ...]
    first: date
    last: date
    draft: Draft
    without: tuple["Calendar", ...] = ()  # The days of these calendars are left out too.

    def has(self, day: date) -> bool:
        is_included = self.first <= day <= self.last and any(rule.has(day) for rule in self.includes)
        is_excluded = any(rule.has(day) for rule in self.excludes) or any(other.has(day) for other in self.without)
        return is_included and not is_excluded

    @cached_property
    def days(self) -> Days:
        window = years_ahead()
        listed = {day for rule in self.includes if rule.kind == "dates" for day in rule.values}
        return Days(set(filter(self.has, listed.union(window))), *self._after(window[-1]))

    def _after(self, horizon: date) -> tuple[set[int] | None, date]:
        """Returns its weekdays after the horizon, and the day on which they end."""
        includes, excludes = (
            [rule for rule in rules if _lasts(rule, horizon)] for rules in (self.includes, self.excludes)
        )
        if self.last <= horizon or not includes:
            return set(), LAST_DAY
        others = [other.days.later_weekdays for other in self.without]
        ends = {min(rule.last, self.last) for rule in includes}
        if not all(rule.is_plain_weekdays for rule in includes + excludes) or None in others or len(ends) > 1:
            return None, LAST_DAY
        included, excluded = ({day for rule in rules for day in rule.values} for rules in (includes, excludes))
        return included.difference(excluded, *filter(None, others)), ends.pop()


def _lasts(rule: Rule, horizon: date) -> bool:
    return rule.kind != "dates" and rule.last > horizon


class Calendars:
    def __init__(self, inventory: Inventory, conversion: Conversion) -> None:
        self._calendars: dict[str, Calendar] = {}
        references: dict[Calendar, list[str]] = {}
        for entry in conversion.track("Reading calendars", inventory.all("calendar")):
            with conversion.reading():
                names = entry.root.child("excludes").list_of(str, "nonWorkingDayCalendars")
                calendar = self._calendars[entry.name] = _read(entry, conversion)
                references[calendar] = names
        for calendar, names in references.items():
            for name in names:
                if (other := self.find(name)) and not references[other]:
                    calendar.without += (other,)
                else:
                    message = f"It leaves out the calendar {name}, which is not in the input or leaves out another."
                    calendar.draft.todo(calendar.draft.place, message)
        for calendar in references:
            calendar.days.write_to(calendar.draft)
            if not calendar.days.days:
                calendar.draft.note(calendar.draft.place, "It has no day from last year on. Earlier ones are left out.")

    def find(self, reference: str) -> Calendar | None:
        return self._calendars.get(name_in(reference))


def _read(entry: Entry, conversion: Conversion) -> Calendar:
    root = entry.root
    root.pass_over("type", "category")
    rules, bounds = (read_rules(root.child("includes")), read_rules(root.child("excludes"))), bounds_of(root)
    body: dict[str, Any] = {"description": root.text("title")}
    draft = conversion.add("calendar", entry.path, root.place, entry.source.text)
    draft.body = body
    todo_for_unknown_keys(root, draft)
    calendar = Calendar(*rules, *bounds, draft)
    if any(rule.kind == "dates" and min(rule.values) < years_ahead()[0] for rule in calendar.excludes):
        draft.note(root.place, "Excluded dates from before last year are left out.")
    return calendar
