"""Turns JS7's schedules into a workflow's key `schedule`."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import combinations
from typing import Any
from zoneinfo import ZoneInfo

from importers.conversion import Conversion, Draft
from importers.passwords import holds_password
from importers.sources import Unreadable
from orchestration.language.schedules import IfClosed
from orchestration.language.zones import find_zone

from .calendars import Calendar, Calendars
from .day_rules import read_rules, weekday_codes
from .expressions import Untranslatable
from .inventory import Entry
from .nodes import Node, todo_for_unknown_keys
from .schedule_days import Choice, DayPicker, Picked
from .times import cron_lines, times_of
from .variables import Variables, our_name, plain_text

MOST_ENTRIES = 200
_ON_HOLIDAY: dict[str, IfClosed] = {
    "": "skip",
    "SUPPRESS": "skip",
    "IGNORE": "run",
    "NEXTNONWORKINGDAY": "next",
    "PREVIOUSNONWORKINGDAY": "previous",
}
_HOURS_WHEN_CLOCKS_CHANGE = range(3600, 3 * 3600)


@dataclass(frozen=True)
class Starts:
    """Times of day on some days."""

    picked: Picked
    times: set[int]
    timezone: str


@dataclass(frozen=True)
class Cycle:
    """A Cycle that stands around the whole workflow. Each of its repeats becomes an order."""

    ticks: dict[int, set[int]]  # These are the times of day for each weekday.
    timezone: str


def zone_of(node: Node) -> str:
    try:
        return find_zone((node.text("timeZone") or "UTC").replace("Etc/UTC", "UTC"))
    except ValueError as error:
        raise Untranslatable(str(error)) from None


def order_parameters(schedule: Node) -> list[Node]:
    """A schedule makes an order for each of these at every start. The oldest releases give the variables directly."""
    return schedule.children("orderParameterisations", "variableSets") or [schedule]


class Schedules:
    """Those of one workflow."""

    def __init__(
        self, draft: Draft, variables: Variables, calendars: Calendars, picker: DayPicker, conversion: Conversion
    ) -> None:
        self.entries: list[dict[str, Any]] = []
        self.starts_a_day = 0  # This is the most that there can be.
        self._draft, self._variables, self._calendars = draft, variables, calendars
        self._picker, self._conversion = picker, conversion

    def add(self, schedule: Entry, cycle: Cycle | None) -> None:
        root, draft = schedule.root, self._draft
        root.pass_over("submitOrderToControllerWhenPlanned")
        with self._variables.translating(f"The schedule {schedule.name}", root.place, at=draft.body, key="schedule"):
            try:
                if not root.flag("planOrderAutomatically"):
                    draft.note(root.place, f"The schedule {schedule.name} is not active in JS7, so it is left out.")
                    return
                self._add(schedule, cycle)
            except Unreadable as error:
                raise Untranslatable(f"of a fault at {error.place}: {error.message.removesuffix('.')}") from None
            todo_for_unknown_keys(root, draft, draft.body, "schedule")

    def _add(self, schedule: Entry, cycle: Cycle | None) -> None:
        all_starts, place = list(self._starts(schedule)), schedule.root.place
        variables = [self._variables_of(each) for each in order_parameters(schedule.root)]
        entries = [entry for starts in all_starts for entry in _entries(starts, cycle)]
        if not entries:
            self._draft.note(
                place, f"The schedule {schedule.name} has no start in the years to come, so it is left out."
            )
            return
        if len(entries) * len(variables) > MOST_ENTRIES:
            raise Untranslatable(f"it would take more than {MOST_ENTRIES} cron lines")
        if any(
            one.times & other.times and one.picked.days & other.picked.days
            for one, other in combinations(all_starts, 2)
        ):
            # JS7 makes one order of a start that two periods have. Our key for that looks at all schedules above.
            if self.entries or len(variables) > 1:
                self._draft.todo(place, "A start that two of its periods have gives two orders here.", entries[0])
            else:
                entries = [entries[0], *(entry | {"if_duplicate": "skip"} for entry in entries[1:])]
        added = [entry | {"variables": given} for given in variables for entry in entries]
        title = schedule.root.text("title")
        self._draft.comment(f"{schedule.name}: {title}" if title else schedule.name, added[0])
        self.entries += added
        self.starts_a_day += len(variables) * len(set().union(*(starts.times for starts in all_starts)))
        if any(map(_meets_a_clock_change, all_starts)):
            self._draft.note(place, "On the night that the clocks change, a start can be up to an hour off JS7's.")

    def _starts(self, schedule: Entry) -> Iterator[Starts]:
        root = schedule.root
        assigned_holidays = root.children("nonWorkingDayCalendars", "nonWorkingCalendars")
        holidays = tuple(self._calendar(each.text("calendarName", "calendarPath")) for each in assigned_holidays)
        for assigned in root.children("calendars"):
            base, excludes = self._calendar(assigned.text("calendarName", "calendarPath")), assigned.child("excludes")
            excluded = tuple(map(self._calendar, excludes.list_of(str, "nonWorkingDayCalendars")))
            rules, timezone = (read_rules(assigned.child("includes")), read_rules(excludes)), zone_of(assigned)
            times: dict[IfClosed, set[int]] = defaultdict(set)
            for period in assigned.children("periods"):
                if (written := period.text("whenHoliday")) not in _ON_HOLIDAY:
                    raise Untranslatable(f"the importer does not know whenHoliday {written}")
                times[_ON_HOLIDAY[written] if holidays else "skip"] |= times_of(period)
            for on_holiday, its_times in times.items():
                choice = Choice(base, *rules, excluded, holidays, on_holiday)
                if its_times:
                    yield Starts(self._picker.pick(choice, schedule.path, root.place), its_times, timezone)

    def _calendar(self, name: str) -> Calendar:
        if not (calendar := self._calendars.find(name)):
            raise Untranslatable(f"the calendar {name} is not in the input")
        if calendar.draft.has_todo:
            self._draft.todo(calendar.draft.place, f"It uses the calendar {calendar.draft.name}, which has a TODO.")
        return calendar

    def _variables_of(self, parameters: Node) -> dict[str, Any]:
        parameters.pass_over("orderName")
        if parameters.raw("tags") or parameters.raw("priority"):
            self._draft.note(parameters.place, "The tags and the priority of a schedule's orders are left out.")
        given: dict[str, Any] = {}
        for name, value in parameters.child("variables").items().items():
            self._variables.add_undeclared([name])
            if listed := self._variables.lists.get(name):
                given[listed.name] = listed.lines_of(value) or ""
            elif holds_password(name, plain_text(value)) or not self._variables.is_defined(name):
                self._conversion.secrets.add(name, plain_text(value), parameters.place)
                message = f"A schedule cannot give the password or final variable {name}. Give it to the jobs."
                self._draft.todo(parameters.place, message, self._draft.body, "schedule")
            else:
                given[our_name(name)] = plain_text(value)
        return given


def _entries(starts: Starts, cycle: Cycle | None) -> Iterator[dict[str, Any]]:
    for times, weekdays in _times_of_cycle(starts, cycle) if cycle else [(starts.times, set(range(7)))]:
        other_weekdays = set(range(7)) - weekdays
        for keys in starts.picked.entries:
            exceptions = [*keys.get("except", ())]
            exceptions += [{"rrule": f"FREQ=WEEKLY;BYDAY={weekday_codes(other_weekdays)}"}] if other_weekdays else []
            for line in cron_lines(times):
                # JS7 starts a planned order however late, but leaves out the repeats of a Cycle that have passed.
                late = {"overlap": "skip"} if cycle else {"missed": "all"}
                yield {"cron": "", "timezone": starts.timezone, **keys, "except": exceptions, **late} | {
                    "cron": f"{line} {keys['cron']}"
                }


def _times_of_cycle(starts: Starts, cycle: Cycle) -> list[tuple[set[int], set[int]]]:
    """Returns the repeats from the order's start on, each set of them with its weekdays."""
    if starts.timezone != cycle.timezone or len(starts.times) > 1:
        raise Untranslatable("it starts a Cycle several times a day, or in another zone than the workflow's")
    weekdays: dict[frozenset[int], set[int]] = defaultdict(set)
    for weekday, ticks in cycle.ticks.items():
        weekdays[frozenset(tick for tick in ticks if tick >= min(starts.times))].add(weekday)
    return [(set(times), days) for times, days in weekdays.items() if times]


def _meets_a_clock_change(starts: Starts) -> bool:
    zone, year = ZoneInfo(starts.timezone), datetime.now(UTC).year
    changes = len({datetime(year, month, 1, tzinfo=zone).utcoffset() for month in (1, 7)}) > 1
    return (
        changes
        and min(starts.times) < _HOURS_WHEN_CLOCKS_CHANGE.stop
        and max(starts.times) >= _HOURS_WHEN_CLOCKS_CHANGE.start
    )
