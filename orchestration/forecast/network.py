"""Holds the tasks while they are made, with the resources and holds that they share."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping
from datetime import UTC, date, datetime
from fnmatch import fnmatchcase
from math import inf
from typing import NamedTuple

from orchestration.engine.needs import Amounts
from orchestration.language import Calendar, ClockTime, Condition, Resource
from orchestration.language.needs import HIGHEST_PRIORITY

from .night import Night, Workflow
from .outline import Approval
from .outlooks import Outlook, Reason
from .tasks import Claims, Entry, Pause, Stock, Task

MOST_WINDOWS = 500  # A resource is taken to be open after so many closed windows.
WINDOWS_AHEAD = 4 * 86400  # They are listed for so long after the last planned start.
MOST_TASKS_A_WORKFLOW = 30_000  # Nothing is forecast for a workflow's work beyond this.


class Trial(NamedTuple):
    """What a trial run of the forecast assumes, in place of how things stand."""

    resume_at: Mapping[int, float] = {}  # The key is the id of an order that is stopped.
    going_first: Collection[int] = ()  # These are the ids of workflows.


class Link(NamedTuple):
    """A condition that can be tied to what it waits for only when all entries have been made."""

    task: Task
    condition: Condition | Approval
    waits_now: bool
    words: str  # These follow "waits for".


class Network:
    def __init__(self, night: Night, trial: Trial) -> None:
        self.night, self.trial, self.now = night, trial, night.now
        self.tasks: list[Task] = []
        self.entries: list[Entry] = []
        self.entries_of: dict[int, list[Entry]] = defaultdict(list)  # The key is a workflow's id.
        self.links: list[Link] = []
        self.posts: dict[tuple[str, date], Task] = {}
        self.kept: list[tuple[Task, Claims]] = []  # Stopped orders keep these units until these tasks give them back.
        self.has_queues = False  # The simulation sets this if any task has waited for a slot or for units.
        self.tasks_made: Counter[int] = Counter()
        self._stocks: dict[object, Stock] = {}
        self._windows: dict[str, tuple[Pause, ...]] = {}
        self._holds: dict[tuple[int, tuple[str, ...]], tuple[Pause, ...]] = {}
        self._moments: dict[tuple[str, str, ClockTime, date], float] = {}
        outlines = [each.outline for each in night.workflows.values()] + [each.outline for each in night.orders]
        self._with_awaited_jobs = {
            night.workflows[each.workflow].id
            for outline in outlines
            for each in outline.awaits
            if each.job and each.workflow in night.workflows
        }
        self._last_start = max((start.at for start in night.starts), default=night.now)
        begins = [each.at for each in night.starts] + [each.start_at for each in night.orders]
        self._first_start = max(night.now, min(begins, default=0))

    def add_entry(
        self, workflow: Workflow, outlook: Outlook, start_at: float, priority: int, went_first: bool = False
    ) -> Entry:
        number = len(self.entries)
        priority = HIGHEST_PRIORITY if workflow.id in self.trial.going_first and not went_first else priority
        begin, end = self.add_task(number), self.add_task(number)
        entry = Entry(number, workflow, outlook.date, start_at, priority, outlook, begin, end, went_first)
        if workflow.id in self._with_awaited_jobs:
            entry.awaited_jobs = {}
        self.entries.append(entry)
        self.entries_of[workflow.id].append(entry)
        return entry

    def add_task(self, entry: int, *leaders: Task) -> Task:
        task = Task(len(self.tasks), entry)
        self.tasks.append(task)
        for leader in leaders:
            leader.lead(task)
        return task

    def stock(self, key: object, name: str, capacity: int) -> Stock:
        if key not in self._stocks:
            self._stocks[key] = Stock(name, capacity)
        return self._stocks[key]

    def claims(self, amounts: Amounts) -> Claims:
        """`all` stands for more than any capacity, so each amount is cut down to what there is."""
        resources = self.night.resources
        stocks = [self.stock(name, name, resources[name].capacity) for name in amounts if name in resources]
        return tuple((stock, min(amounts[stock.name], stock.capacity)) for stock in stocks)

    def moment(self, calendar: Calendar, clock_time: ClockTime, day: date) -> float:
        key = calendar.name, calendar.timezone, clock_time, day
        if key not in self._moments:
            self._moments[key] = calendar.moment_of(clock_time, day).timestamp()
        return self._moments[key]

    def closed_times(self, resources: Collection[str]) -> tuple[Pause, ...]:
        for name in resources:
            if name not in self._windows:
                resource = self.night.resources.get(name)
                until = self._last_start + WINDOWS_AHEAD
                self._windows[name] = _windows_of(resource, self._first_start, until) if resource else ()
        if len(resources) == 1:
            return self._windows[next(iter(resources))]
        return tuple(sorted(pause for name in resources for pause in self._windows[name]))

    def held_times(self, workflow: Workflow, resources: tuple[str, ...]) -> tuple[Pause, ...]:
        """Returns when holds keep a job of this workflow from starting under these resources."""
        if not self.night.holds:
            return ()
        if (key := (workflow.id, resources)) not in self._holds:
            self._holds[key] = tuple(
                sorted(
                    Pause(hold.begin, inf if hold.end is None else hold.end, Reason.HOLD, hold.reason)
                    for hold in self.night.holds
                    if fnmatchcase(workflow.name, hold.workflow)
                    or any(fnmatchcase(name, hold.resource) for name in resources)
                )
            )
        return self._holds[key]


def _windows_of(resource: Resource, since: float, until: float) -> tuple[Pause, ...]:
    pauses: list[Pause] = []
    moment = datetime.fromtimestamp(since, UTC)
    while len(pauses) < MOST_WINDOWS and (begin := resource.next_closing(moment)) and begin.timestamp() < until:
        moment = resource.closed_until(max(begin, moment)) or begin
        pauses.append(Pause(begin.timestamp(), moment.timestamp(), Reason.CLOSED, resource.name))
    return tuple(pauses)
