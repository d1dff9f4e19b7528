"""What a process remembers of all workflows between forecasts, so that it reads each version only once."""

import logging
import threading
from collections import defaultdict
from collections.abc import Collection, Iterable
from datetime import date, datetime
from functools import lru_cache
from typing import NamedTuple

from django.conf import settings

from orchestration import language, models
from orchestration.engine import StepGraph
from orchestration.engine.admission import line_of
from orchestration.engine.variables import with_defaults
from orchestration.forecast.night import Workflow
from orchestration.forecast.outline import Callee, every_step, outline_of
from orchestration.forecast.usual import usual_of
from orchestration.language import ClockTime
from orchestration.models.calendars import calendars_for, definitions_of
from orchestration.models.teams import teams_in_force
from orchestration.queries.stored_text import having_a_key
from orchestration.queries.usual import read_samples
from orchestration.store.waits import serial_line_name

log = logging.getLogger(__name__)
VERSIONS_AT_ONCE = 500
DAYS_OF_STARTS_KEPT = 8
SLOWEST_COMMIT = 30  # What was learned this many seconds before the last read may not have been visible then.


class Start(NamedTuple):
    at: float
    schedule: int


class Version:
    """A workflow's version, without its jobs' scripts and settings."""

    def __init__(self, definition: language.Workflow, created_at: datetime) -> None:
        self.outline, self.created_at = outline_of(StepGraph(definition)), created_at
        self.calls = {step.workflow for step in every_step(self.outline.steps) if isinstance(step, Callee)}
        schedules = definition.schedule
        # These are the values that tell apart the serial lines of its schedules' orders.
        self.lines = [line_of(definition, with_defaults(definition, each.variables)) or "" for each in schedules]
        self.heading = definition.model_copy(update={"jobs": {}, "steps": (), "variables": {}, "description": ""})
        deadlines = [definition.deadline, *(each.deadline for each in schedules)]
        days_to_deadlines = [each.days_later + 1 for each in deadlines if isinstance(each, ClockTime)]
        self.has_deadline, self.has_clock_deadline = any(deadlines), bool(days_to_deadlines)
        # A start or a deadline for a date can lie so many days after it.
        self.days_later = max([0, *days_to_deadlines, *(each.days_later for each in schedules)])


class Listed:
    """A workflow as it is in force."""

    def __init__(self, workflow: Workflow, version: Version, calendars: language.Calendars, retired: bool) -> None:
        self.workflow, self.version, self.retired, self._calendars = workflow, version, retired, calendars
        self._starts: dict[date, list[Start]] = {}

    def starts_on(self, day: date) -> list[Start]:
        if self.retired or not self.version.outline.scheduled:
            return []
        if day not in self._starts:
            if len(self._starts) >= DAYS_OF_STARTS_KEPT:
                del self._starts[max(self._starts, key=lambda other: abs(other - day))]
            starts = language.starts_between(self.version.heading, self._calendars, day, day)
            self._starts[day] = [Start(start.at.timestamp(), start.schedule) for start in starts]
        return self._starts[day]

    def deadline_of(self, start: Start, day: date) -> float | None:
        limit = self.version.heading.deadline_for(start.schedule) if self.version.has_deadline else None
        return self.moment_of(limit, day, start.at)

    def moment_of(self, limit: float | ClockTime | None, day: date, start: float) -> float | None:
        if isinstance(limit, ClockTime):
            return _moment_of(self.workflow.calendar, limit, day)
        return limit and start + limit

    def clock_deadline_on(self, day: date, starts: Iterable[Start], now: float) -> float | None:
        """Returns by when it must have an order, given its starts for the date that were not skipped.

        A deadline that had passed before the version was applied does not count.
        """
        heading = self.version.heading
        limits = {heading.deadline_for(start.schedule) for start in starts}
        if not self.starts_on(day) and self.is_triggered_on(day):
            limits = {heading.deadline}
        moments = [_moment_of(self.workflow.calendar, each, day) for each in limits if isinstance(each, ClockTime)]
        return min((each for each in moments if each > min(self.version.created_at.timestamp(), now)), default=None)

    def line_of(self, start: Start) -> str:
        by_variable = isinstance(self.version.heading.serial, str)
        return serial_line_name(self.workflow.id, self.version.lines[start.schedule]) if by_variable else ""

    def is_triggered_on(self, day: date) -> bool:
        """Returns whether it must have an order for the date although no schedule makes one."""
        heading = self.version.heading
        is_daily = heading.trigger and heading.calendar and isinstance(heading.deadline, ClockTime)
        return bool(is_daily) and not self.retired and self.workflow.calendar.is_open(day)


def _moment_of(calendar: language.Calendar, clock_time: ClockTime, day: date) -> float:
    return calendar.moment_of(clock_time, day).timestamp()


class Catalog:
    def __init__(self) -> None:
        self.listed: dict[int, Listed] = {}
        self.by_name: dict[str, Workflow] = {}
        self.after: dict[int, set[int]] = {}  # These wait for a workflow on the same date, follow it or call it.
        self._versions: dict[int, Version] = {}
        self._calendars: language.Calendars = {}
        self._revision, self._learned_until = "", 0.0

    def bring_up_to_date(self, revision: str) -> None:
        if revision != self._revision:
            self._read_workflows()
            self._revision, self._learned_until = revision, 0
        learned = models.UsualTimes.objects.filter(learned_at__gte=self._learned_until - SLOWEST_COMMIT)
        for id, samples, learned_at in learned.values_list("workflow_id", "samples", "learned_at"):
            if id in self.listed:
                self.listed[id].workflow.usual = usual_of(read_samples(samples))
            self._learned_until = max(self._learned_until, learned_at)

    def versions(self, version_ids: Collection[int]) -> dict[int, Version]:
        """Open orders may be on older versions."""
        self._versions |= _read_versions(set(version_ids) - self._versions.keys())
        return {id: self._versions[id] for id in version_ids if id in self._versions}

    def _read_workflows(self) -> None:
        columns = "id", "name", "enabled", "retired", "version_id", "version__created_at"
        rows = list(models.Workflow.objects.order_by("id").values_list(*columns))
        kept = {
            id: self._versions[id]
            for *_, id, created_at in rows
            if id in self._versions and self._versions[id].created_at == created_at
        }
        self._versions = kept | _read_versions({row[4] for row in rows} - kept.keys())
        calendars, teams, before = definitions_of(models.Calendar.objects.all()), teams_in_force(), self.listed
        if calendars != self._calendars:
            before, self._calendars = {}, calendars
        self.listed = {}
        for id, name, enabled, retired, version_id, _ in (row for row in rows if row[4] in self._versions):
            version, old = self._versions[version_id], before.get(id)
            is_same = old is not None and old.version is version and old.retired == retired
            calendar = old.workflow.calendar if old and is_same else _calendar_of(version, calendars)
            workflow = Workflow(id, name, version.outline, calendar, enabled and not retired)
            workflow.teams = frozenset(team.name for team in teams if team.has_workflow(name))
            self.listed[id] = old if old and is_same else Listed(workflow, version, calendars, retired)
            self.listed[id].workflow = workflow
        everything = self.listed.values()
        former = {each.version.heading.renamed_from or "": each.workflow for each in everything}
        self.by_name = former | {each.workflow.name: each.workflow for each in everything}
        self.by_name.pop("", None)
        self.after = self._dependants(everything)

    def _dependants(self, everything: Iterable[Listed]) -> dict[int, set[int]]:
        after = defaultdict(set)
        for each in everything:
            outline = each.version.outline
            awaited = (condition.workflow for condition in outline.awaits if condition.date == "same")
            for name in () if each.retired else (*awaited, *outline.follows, *each.version.calls):
                if name in self.by_name:
                    after[self.by_name[name].id].add(each.workflow.id)
        return dict(after)


def _read_versions(ids: Collection[int]) -> dict[int, Version]:
    found, todo = {}, sorted(ids)
    for first in range(0, len(todo), VERSIONS_AT_ONCE):
        rows = models.Version.objects.filter(id__in=todo[first : first + VERSIONS_AT_ONCE])
        for id, data, created_at in rows.values_list("id", "data", "created_at"):
            try:
                definition = language.restore(data)
            except ValueError:
                log.warning("The version with the id %s cannot be read, so the plan leaves it out.", id)
                continue
            assert isinstance(definition, language.Workflow)
            found[id] = Version(definition, created_at)
    return found


def _calendar_of(version: Version, calendars: language.Calendars) -> language.Calendar:
    return language.calendar_of(version.heading, calendars, settings.TIME_ZONE)


def some_workflows(ids: Collection[int]) -> dict[int, Workflow]:
    """Returns a few workflows without reading all the others, and without what is usual for them."""
    rows = list(models.Workflow.objects.filter(id__in=ids).values_list("id", "name", "version_id"))
    versions = _read_versions({version for *_, version in rows})
    calendars = calendars_for(each.heading for each in versions.values())
    return {
        id: Workflow(id, name, versions[version].outline, _calendar_of(versions[version], calendars))
        for id, name, version in rows
        if version in versions
    }


@lru_cache(maxsize=8)
def any_definition_has(revision: str, *keys: str) -> bool:
    """The answer holds for one revision."""
    return having_a_key(models.Workflow.objects.filter(retired=False), keys).exists()


catalog = Catalog()
lock = threading.RLock()  # Whoever uses the catalog holds this, so a process also makes one forecast at a time.
