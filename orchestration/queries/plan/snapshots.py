"""The forecast of the current days, with what a reader needs to know of the workflows in it."""

from collections import defaultdict
from datetime import date
from functools import cached_property

from msgspec import Struct

from orchestration.forecast import Forecast, forecast

from . import copies
from .catalog import catalog
from .copies import Copy
from .night import Expected, business_days, read_night

SIZE_OF_AN_ORDER = 4  # Reading an open order costs about as much as so many tasks.


class Heading(Struct, array_like=True, gc=False):
    name: str
    calendar: str
    timezone: str
    has_days: bool  # It has a schedule or a calendar, so it has a say in which day is the current one.
    teams: frozenset[str]


class Snapshot(Struct, dict=True):
    forecast: Forecast
    headings: dict[int, Heading]
    expected: list[Expected]
    last_day: date  # It has all the starts for the dates up to this one.

    @cached_property
    def entry_of_order(self) -> dict[int, int]:
        """A stopped branch leads to the entry of its order."""
        outlooks = list(enumerate(self.forecast.outlooks))
        # A callee comes after its caller, and both list its stopped branches.
        branches = {order: number for number, outlook in outlooks for order in outlook.stopped}
        return branches | {outlook.order: number for number, outlook in outlooks if outlook.order}

    @cached_property
    def _waiters(self) -> dict[int, list[int]]:
        waiters = defaultdict(list)
        for number, outlook in enumerate(self.forecast.outlooks):
            for awaited in outlook.waits_for:
                waiters[awaited].append(number)
        return dict(waiters)

    @cached_property
    def _held_up(self) -> dict[int, set[int]]:
        return {}

    def is_awaited(self, entry: int) -> bool:
        return entry in self._waiters

    def workflows_held_up_by(self, entry: int) -> set[int]:
        if entry not in self._held_up:
            reached, todo = set[int](), [entry]
            while todo:
                new = [each for each in self._waiters.get(todo.pop(), ()) if each not in reached]
                reached.update(new)
                todo += new
            self._held_up[entry] = {self.forecast.outlooks[each].workflow for each in reached}
        return self._held_up[entry]


def current_snapshot(since: float = 0, for_reader: bool = True) -> Copy[Snapshot]:
    return copies.get(copies.FORECAST, Snapshot, make_snapshot, since, for_reader)


def make_snapshot(now: float, later_day: date | None = None) -> Copy[Snapshot]:
    night, expected = read_night(now, later_day)
    made, headings = forecast(night), {}
    for id, listed in catalog.listed.items():
        workflow, calendar = listed.workflow, listed.workflow.calendar
        has_days = workflow.enabled and (workflow.outline.scheduled or bool(calendar.name))
        headings[id] = Heading(workflow.name, calendar.name, calendar.timezone, has_days, workflow.teams)
    snapshot = Snapshot(made, headings, expected, later_day or business_days(now)[1])
    return Copy(snapshot, now, made.size + len(headings) + SIZE_OF_AN_ORDER * len(night.orders))
