"""Works out which days a run cycle means, in the keys that a schedule has for that."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import date, timedelta
from typing import Any

from orchestration.language import date_rules

from ..conversion import Draft
from .calendars import Calendars
from .export import Export
from .model import Days, FreeDays, RunCycle

WEEKDAYS = ("MO", "TU", "WE", "TH", "FR", "SA", "SU")
_DAYS_OF_WORD = {day: (day,) for day in WEEKDAYS} | {"WEEKDAYS": WEEKDAYS[:5], "EVERYDAY": WEEKDAYS}
_IF_CLOSED = {"FDIGNORE": "skip", "FDNEXT": "next", "FDPREV": "previous"}
_MOST_DATES_LISTED = 3  # More dates than this get a calendar.


@dataclass(frozen=True)
class Selection:
    """Days that one schedule can pick. With no key at all, it is every day."""

    rrule: str | None = None
    calendar: str | None = None
    if_closed: str = "skip"
    open_day: tuple[int, ...] = ()
    first_day: date | None = None
    last_day: date | None = None

    def keys(self) -> dict[str, Any]:
        return {
            "calendar": self.calendar,
            "if_closed": None if self.if_closed == "skip" else self.if_closed,
            "open_day": self.open_day[0] if len(self.open_day) == 1 else list(self.open_day),
            "rrule": self.rrule,
            "from": self.first_day,
            "until": self.last_day,
        }


class DayReader:
    """Reads the run cycles of one stream, or of one run cycle group within it."""

    def __init__(self, export: Export, calendars: Calendars, free_days: FreeDays, draft: Draft) -> None:
        self._export, self._calendars, self._free_days, self._draft = export, calendars, free_days, draft

    def selections(self, cycle: RunCycle) -> list[Selection]:
        last_day = cycle.valid_to and cycle.valid_to - timedelta(days=1)
        if cycle.valid_from and last_day and last_day < cycle.valid_from:
            self._draft.note(cycle.place, "This run cycle is valid on no day, and is left out.")
            return []
        found = []
        for each in self._without_validity(cycle):
            first = max(filter(None, (each.first_day, cycle.valid_from)), default=None)
            last = min(filter(None, (each.last_day, last_day)), default=None)
            if not (first and last and last < first):
                found.append(replace(each, first_day=first, last_day=last))
        return found

    def _without_validity(self, cycle: RunCycle) -> Iterator[Selection]:
        plain_words = [each.text.upper() for each in cycle.days if each.kind == "word" and not each.offset]
        if weekdays := {day for word in plain_words for day in _DAYS_OF_WORD.get(word, ())}:
            by_day = ",".join(day for day in WEEKDAYS if day in weekdays)
            yield self._with_free_day_rule(None if len(weekdays) == 7 else f"FREQ=WEEKLY;BYDAY={by_day}", cycle)
        if dates := [each.day for each in cycle.days if each.day]:
            yield from self._of_dates(dates, cycle, f"{self._draft.name.rpartition('/')[2]}-{cycle.name or 'dates'}")
        for each in cycle.days:
            if each.kind == "rule":
                yield from self._of_rule(each.text, cycle)
            elif each.kind == "word" and (each.offset or each.text.upper() not in (*_DAYS_OF_WORD, "REQUEST")):
                yield from self._of_word(each, cycle)

    def _workdays(self, cycle: RunCycle) -> str:
        self._calendars.check_is_known(self._free_days, self._draft, cycle.place)
        return self._calendars.workdays(self._free_days, cycle.place)

    def _with_free_day_rule(self, rrule: str | None, cycle: RunCycle) -> Selection:
        if not cycle.free_day_rule:
            return Selection(rrule)
        return Selection(rrule, self._workdays(cycle), _IF_CLOSED[cycle.free_day_rule])

    def _of_word(self, days: Days, cycle: RunCycle) -> Iterator[Selection]:
        word = days.text.upper()
        if word == "WORKDAYS" and not days.offset:
            yield Selection(calendar=self._workdays(cycle))
        elif word == "FREEDAYS" and not (days.offset or cycle.free_day_rule):
            self._calendars.check_is_known(self._free_days, self._draft, cycle.place)
            yield Selection(calendar=self._calendars.free_days(self._free_days, cycle.place))
        elif word in self._export.calendars:
            yield from self._of_calendar(days, cycle)
        elif word in ("WORKDAYS", "FREEDAYS", *_DAYS_OF_WORD):
            self._left_out(cycle, f"{word} cannot have an offset or a rule for free days here")
        elif word == "HOLIDAYS" and cycle.is_except:
            self._draft.note(cycle.place, "The calendar HOLIDAYS is not in the input, so it leaves no day out.")
        else:
            self._left_out(cycle, f"the calendar {days.text} is not in the input")

    def _of_calendar(self, days: Days, cycle: RunCycle) -> Iterator[Selection]:
        calendar = self._export.calendars[days.text.upper()]
        if not (days.offset or cycle.free_day_rule):
            yield from self._if_any(calendar.dates, cycle, self._calendars.named(calendar.name))
            return
        if days.unit == "WORKDAY":
            self._calendars.check_is_known(self._free_days, self._draft, cycle.place)
        offset = f"{days.offset:+}-{days.unit.lower()}s" if days.offset else ""
        name = f"{calendar.name}{offset}" + (f"-{cycle.free_day_rule.lower()}" if cycle.free_day_rule else "")
        shifted = [self._calendars.shifted(day, days, self._free_days) for day in calendar.dates]
        dates = self._moved(shifted, cycle)
        name = self._calendars.of_dates(dates, name, cycle.place)
        self._draft.note(cycle.place, f"The dates of {name} are worked out from {calendar.name}. Add new ones to both.")
        yield from self._if_any(dates, cycle, name)

    def _of_dates(self, given: list[date], cycle: RunCycle, name: str) -> Iterator[Selection]:
        dates = self._moved(given, cycle)
        if len(dates) <= _MOST_DATES_LISTED:
            yield from (Selection(first_day=day, last_day=day) for day in sorted(dates))
        else:
            yield from self._if_any(dates, cycle, self._calendars.of_dates(dates, name, cycle.place))

    def _moved(self, dates: list[date], cycle: RunCycle) -> frozenset[date]:
        if cycle.free_day_rule:
            self._calendars.check_is_known(self._free_days, self._draft, cycle.place)
        return frozenset(
            filter(None, (self._calendars.moved(day, cycle.free_day_rule, self._free_days) for day in dates))
        )

    def _if_any(self, dates: frozenset[date], cycle: RunCycle, calendar: str | None) -> Iterator[Selection]:
        """`apply` refuses a schedule that has no date, and looks for past ones only near its first day."""
        valid = [day for day in dates if (cycle.valid_from or date.min) <= day < (cycle.valid_to or date.max)]
        if cycle.is_except:
            yield Selection(calendar=calendar)
        elif not valid:
            self._draft.note(cycle.place, f"The calendar {calendar} has no date for this run cycle, which is left out.")
        elif max(valid) < date.today():  # noqa: DTZ011 (A day more or less makes no difference.)
            self._draft.note(cycle.place, f"All dates of the calendar {calendar} have passed.")
            yield Selection(calendar=calendar, first_day=min(valid))
        else:
            yield Selection(calendar=calendar)

    def _of_rule(self, text: str, cycle: RunCycle) -> Iterator[Selection]:
        parts = [part for part in "".join(text.upper().split()).split(";") if part not in ("", "INTERVAL=1")]
        of_workdays = next((part for part in parts if part.startswith(("BYWORKDAY", "BYFREEDAY"))), None)
        rest = ";".join(part for part in parts if part != of_workdays)
        places = re.fullmatch(r"BYWORKDAY=(-?[0-9]{1,2}(?:,-?[0-9]{1,2})*)", of_workdays or "")
        if of_workdays in ("BYWORKDAY", "BYFREEDAY") and rest == "FREQ=DAILY":
            yield from self._of_word(Days("word", f"{of_workdays.removeprefix('BY')}S"), cycle)
        elif places and rest == "FREQ=MONTHLY" and not cycle.is_except:
            yield Selection(calendar=self._workdays(cycle), open_day=tuple(map(int, places[1].split(","))))
        elif of_workdays:
            self._left_out(cycle, f"no schedule can count workdays as {text} does")
        elif rule := self._checked_rule(rest, cycle):
            yield self._with_free_day_rule(None if rule == "FREQ=DAILY" else rule, cycle)

    def _checked_rule(self, text: str, cycle: RunCycle) -> str | None:
        try:
            rule = date_rules.normalize(text)
        except ValueError as error:
            self._left_out(cycle, str(error))
            return None
        if date_rules.needs_first_day(rule) and not cycle.valid_from:
            self._left_out(cycle, f"{rule} is counted from a day, and there is no VALIDFROM")
            return None
        return rule

    def _left_out(self, cycle: RunCycle, why: str) -> None:
        keyword = "EXCEPT" if cycle.is_except else "ON"
        self._draft.todo(cycle.place, f"Days of this {keyword} are left out: {why}.", self._draft.body, "schedule")
