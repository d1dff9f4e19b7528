"""Builds the night's network: an entry for each order, and the ties between them."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from datetime import date
from itertools import pairwise
from operator import attrgetter

from orchestration.language import EventCondition, WorkflowCondition

from .expansion import add_open_order, add_order_to_come
from .network import Link, Network, Trial
from .night import Night, Result, Workflow
from .outlooks import Blame, Goal, Reason
from .tasks import Doubt, Entry, Stock, Task

MOST_TRIGGERED = 3000  # A workflow gets no more entries than this from its triggers.
_start_at = attrgetter("start_at")


def network_of(night: Night, trial: Trial) -> Network:
    return _Builder(Network(night, trial)).build()


class _Builder:
    def __init__(self, network: Network) -> None:
        self.network, self.night = network, network.night
        self.followers: dict[int, list[Workflow]] = defaultdict(list)
        for workflow in {each.id: each for each in self.night.workflows.values() if each.outline.follows}.values():
            for source in self._sources_of(workflow):
                self.followers[source.id].append(workflow)
        self.by_date: dict[tuple[int, date], list[Entry]] = defaultdict(list)
        self.entries_seen = 0
        self._sorted: dict[tuple[int, date, int], tuple[list[Entry], Entry | None]] = {}

    def build(self) -> Network:
        network = self.network
        self._add_orders_and_starts()
        self._follow_new_entries()
        for workflow, day, deadline in self.night.expected:
            entry = self._expect(workflow, day)
            entry.outlook.listed, entry.outlook.deadline = True, entry.outlook.deadline or deadline
        for entries in network.entries_of.values():
            entries.sort(key=_start_at)
        for link in network.links:  # An awaited order that is added here may bring more links.
            self._tie(link)
        self._tie_serial_lines()
        self._tie_kept_units()
        for entry in network.entries:
            if entry.outlook.deadline is not None:
                entry.end.goal = Goal(entry.number, entry.outlook.deadline)
        return network

    def _add_orders_and_starts(self) -> None:
        """Of tasks that are ready at the same moment, those made first go first."""
        for order in sorted(self.night.orders, key=lambda order: (-order.state.priority, order.id)):
            add_open_order(self.network, order)
        for start in sorted(self.night.starts, key=lambda start: (start.at, -start.workflow.outline.priority)):
            entry = add_order_to_come(self.network, start.workflow, start.date, start.at, start.line)
            entry.begin.ready = entry.outlook.planned_start = start.at
            entry.outlook.deadline, entry.relative_deadline = start.deadline, None

    def _sources_of(self, workflow: Workflow) -> list[Workflow]:
        return [self.night.workflows[name] for name in workflow.outline.follows if name in self.night.workflows]

    def _follow_new_entries(self) -> None:
        """Adds the orders that triggers will make after the new entries, and after those in turn."""
        network = self.network
        while self.entries_seen < len(network.entries):
            source = network.entries[self.entries_seen]
            self.entries_seen += 1
            self.by_date[source.workflow.id, source.date].append(source)
            for workflow in self.followers.get(source.workflow.id, ()):
                if workflow.enabled and len(network.entries_of[workflow.id]) < MOST_TRIGGERED:
                    entry = add_order_to_come(network, workflow, source.date, source.start_at)
                    self._depend(entry.begin, source.end)

    def _expect(self, workflow: Workflow, day: date) -> Entry:
        """Makes sure that there is an entry for an order which a person, a file or a webhook has yet to make."""
        for source in self._sources_of(workflow):
            if self.night.results.get((source.id, day)) is Result.NO_ORDER and not source.outline.scheduled:
                self._expect(source, day)
        if found := self.by_date.get((workflow.id, day)):
            return found[0]
        network, usual = self.network, workflow.usual.start
        by_itself = workflow.enabled and not (workflow.outline.scheduled or workflow.outline.follows)
        day_begins = workflow.calendar.day_begins(day).timestamp()
        due = day_begins + usual if by_itself and usual is not None else None
        entry = add_order_to_come(network, workflow, day, max(due or day_begins, network.now))
        entry.outlook.listed, entry.outlook.awaited, entry.outlook.usual_arrival = False, True, due
        entry.begin.ready, entry.begin.doubt = entry.start_at, Doubt.ARRIVAL if due is None else Doubt.NONE
        if due is None or due < network.now:
            late_by = network.now - due if due else 0
            entry.begin.trouble = Blame(Reason.MISSING, entry.number, seconds=late_by, open_ended=True)
        self._follow_new_entries()
        return entry

    def _depend(self, task: Task, leader: Task) -> None:
        leader.lead(task)
        waits_for = self.network.entries[task.entry].outlook.waits_for
        if leader.entry != task.entry and leader.entry not in waits_for:
            waits_for.append(leader.entry)

    def _tie(self, link: Link) -> None:
        task, condition, entry = link.task, link.condition, self.network.entries[link.task.entry]
        if isinstance(condition, WorkflowCondition):
            self._tie_to_workflow(link, condition, entry)
        elif not isinstance(condition, EventCondition):
            self._expect_arrival(link, entry)
        elif (key := (condition.event, entry.date)) in self.night.posted:
            pass
        elif key in self.network.posts:
            self._depend(task, self.network.posts[key])
        else:
            self._expect_arrival(link, entry)

    def _expect_arrival(self, link: Link, entry: Entry) -> None:
        task, usual, now = link.task, entry.workflow.usual.arrivals.get(link.condition.summary), self.network.now
        if usual is None:
            task.doubt = Doubt.ARRIVAL
        else:
            origin = (
                entry.workflow.calendar.day_begins(entry.date).timestamp() if usual.by_the_clock else entry.start_at
            )
            task.ready = origin + usual.seconds
            entry.outlook.usual_arrival = entry.outlook.usual_arrival or task.ready
        if link.waits_now and task.ready < now:
            late_by = now - task.ready if usual else 0
            task.trouble = Blame(Reason.LATE_ARRIVAL, entry.number, link.words, late_by, open_ended=True)

    def _tie_to_workflow(self, link: Link, condition: WorkflowCondition, entry: Entry) -> None:
        if not (workflow := self.night.workflows.get(condition.workflow)):
            link.task.doubt = Doubt.ARRIVAL
            return
        if condition.date == "before":
            upstream = self._start_before(workflow, entry)
        else:
            day = self._date_meant(workflow, condition, entry)
            upstream = self._order_for(workflow, day, entry, condition) if day else None
        if upstream and not condition.job:
            self._depend(link.task, upstream.end)
        elif upstream and upstream.awaited_jobs and condition.job in upstream.awaited_jobs:
            self._depend(link.task, upstream.awaited_jobs[condition.job])
        elif upstream and (link.waits_now or not upstream.has_started):
            self._depend(link.task, upstream.end)  # The job is not on the way that the order is expected to take.
            link.task.doubt = Doubt.ARRIVAL

    def _date_meant(self, workflow: Workflow, condition: WorkflowCondition, entry: Entry) -> date | None:
        if condition.date == "same":
            return entry.date
        if condition.date == "previous":
            return entry.workflow.calendar.previous_open_day(entry.date)
        if self.night.results.get((workflow.id, entry.date)) in (Result.SUCCEEDED, Result.UNSUCCESSFUL):
            return entry.date
        dates = (each.date for each in self.network.entries_of.get(workflow.id, ()) if each.date <= entry.date)
        return max(dates, default=None)

    def _start_before(self, workflow: Workflow, entry: Entry) -> Entry | None:
        entries = self.network.entries_of.get(workflow.id, [])
        if workflow is entry.workflow:
            earlier = entries.index(entry, bisect_left(entries, entry.start_at, key=_start_at))
        else:
            earlier = bisect_left(entries, entry.outlook.planned_start or entry.start_at, key=_start_at)
        return entries[earlier - 1] if earlier else None

    def _order_for(self, workflow: Workflow, day: date, entry: Entry, condition: WorkflowCondition) -> Entry | None:
        """Returns the date's newest order as of the waiter's start, or None if the condition is met already."""
        result = self.night.results.get((workflow.id, day), Result.SUCCEEDED)
        is_met = result is Result.SUCCEEDED or (result is Result.NOT_PLANNED and condition.if_not_planned == "pass")
        entries = self.by_date.get((workflow.id, day), [])
        to_come, newest = self._sorted_out(workflow, day)
        if begun := bisect_right(to_come, entry.start_at, key=_start_at):
            return to_come[begun - 1]
        if result is Result.OPEN:
            return newest
        if is_met and (workflow.id, day) in self.night.results:
            return None
        if not (entries or is_met):
            return self._expect(workflow, day)
        return (to_come or entries)[0] if entries else None

    def _sorted_out(self, workflow: Workflow, day: date) -> tuple[list[Entry], Entry | None]:
        """Returns the date's entries that have no order yet, soonest first, and the one with the newest order."""
        entries = self.by_date.get((workflow.id, day), [])
        if (key := (workflow.id, day, len(entries))) not in self._sorted:
            to_come = sorted((each for each in entries if not each.outlook.order), key=_start_at)
            stored = (each for each in entries if each.outlook.order)
            self._sorted[key] = to_come, max(stored, key=lambda each: each.outlook.order or 0, default=None)
        return self._sorted[key]

    def _tie_serial_lines(self) -> None:
        """Makes each order of a serial line depend on the one ahead, so that a failure shows what it holds up."""
        for entries in self.network.entries_of.values():
            lines: dict[Stock, list[Entry]] = defaultdict(list)
            for entry in entries if len(entries) > 1 and entries[0].workflow.outline.serial else ():
                has_its_time = entry.outlook.order or entry.outlook.planned_start
                if has_its_time and entry.end.gives and entry.turn:
                    lines[entry.end.gives[0][0]].append(entry)
            for line in lines.values():
                line.sort(key=lambda entry: (bool(entry.turn and entry.turn.takes), entry.start_at))
                for earlier, later in pairwise(line):
                    if later.turn and later.turn.takes:
                        self._depend(later.turn, earlier.end)

    def _tie_kept_units(self) -> None:
        """Makes a task depend on a stopped order if it cannot start while that order keeps its units."""
        takers = defaultdict(list)
        for task in self.network.tasks if self.network.kept else ():
            for stock, amount in () if task.passes else task.takes:
                takers[stock].append((task, amount))
        for giver, claims in self.network.kept:
            for stock, kept in claims:
                for task, amount in takers[stock]:
                    if amount > stock.capacity - kept and task.entry != giver.entry:
                        self._depend(task, giver)
