"""Which dates a workflow's schedules or calendar yield, and which of them a backfill must leave out."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import date, datetime, timedelta
from functools import cached_property

from django.db.models import Max, QuerySet

from orchestration.engine.states import Outcome
from orchestration.language import Timetable
from orchestration.models import Backfill, BackfillItem, NextStart, Order, PurgedResult, StartDecision, Workflow
from orchestration.models.calendars import calendar_of
from orchestration.queries.starts import timetables_of

from . import next_starts

Redo = Backfill.Redo


class WorkflowDates:
    """What is known about one workflow from `first` to `last`. Each part takes one query for all the dates."""

    def __init__(self, workflow: Workflow, first: date, last: date) -> None:
        self.workflow, self.first, self.last = workflow, first, last
        self._timetables = timetables_of(workflow.graph.workflow)

    def yielded(self) -> Iterator[tuple[date, list[Timetable]]]:
        """Yields each date with a schedule for each of its orders. Schedules with equal variables share one order.

        For a workflow without a schedule, it yields the open days, each with an empty list.
        """
        calendar = calendar_of(self.workflow.graph.workflow)
        for number in range((self.last - self.first).days + 1):
            day, chosen = self.first + timedelta(days=number), list[Timetable]()
            for timetable in self._timetables:
                is_new = all(each.schedule.variables != timetable.schedule.variables for each in chosen)
                if is_new and next(timetable.starts(day, day), None):
                    chosen.append(timetable)
            if chosen or (not self._timetables and calendar.is_open(day)):
                yield day, chosen

    def why_not_to_plan(self, day: date, redo: str) -> str:
        """Returns "" if a new backfill is to make the date's order."""
        if day in self._owed:
            return f"backfill {self._owed[day]} owes it"
        if cause := self.why_not_to_start(day, redo):
            return cause
        if self._has_start_to_come(day):
            return "its start is still to come"
        if redo != Redo.ALL and day not in self._results and self._was_skipped(day):
            return "its start was skipped"
        return ""

    def why_not_to_start(self, day: date, redo: str) -> str:
        """Goes by the date's orders alone, which can have changed since the backfill was asked for."""
        if day in self._open:
            return "it has an open order"
        if day not in self._results or redo == Redo.ALL:
            return ""
        if self._results[day] == Outcome.SUCCESSFUL:
            return "it has succeeded"
        return "" if redo == Redo.FAILED else "it has ended without success"

    @cached_property
    def _orders(self) -> QuerySet[Order]:
        return Order.objects.filter(workflow=self.workflow, branch="", order_date__range=(self.first, self.last))

    @cached_property
    def _open(self) -> set[date]:
        return set(self._orders.filter(ended_at=None).values_list("order_date", flat=True).distinct())

    @cached_property
    def _results(self) -> dict[date, str | None]:
        """Holds the outcome of each date's newest order, even if that was purged."""
        newest = self._orders.values("order_date").annotate(newest=Max("id")).values("newest")
        found = list(Order.objects.filter(id__in=newest).values_list("id", "order_date", "outcome"))
        # A purge stores the result before it deletes anything, so reading it last misses nothing.
        purged = PurgedResult.objects.filter(workflow_id=self.workflow.id, order_date__range=(self.first, self.last))
        found += purged.values_list("order_id", "order_date", "outcome")
        return {day: outcome for _, day, outcome in sorted(found, key=lambda row: row[0])}

    @cached_property
    def _owed(self) -> dict[date, int]:
        items = BackfillItem.objects.filter(workflow=self.workflow, order_date__range=(self.first, self.last))
        return dict(items.filter(state=BackfillItem.State.OWED).values_list("order_date", "backfill_id"))

    @cached_property
    def _decided(self) -> dict[date, set[datetime]]:
        found = defaultdict(set)
        rows = StartDecision.objects.filter(workflow=self.workflow, order_date__range=(self.first, self.last))
        for day, moment in rows.values_list("order_date", "planned_start"):
            found[day].add(moment)
        return found

    @cached_property
    def _next_starts(self) -> list[NextStart]:
        return next_starts.load(NextStart.objects.filter(workflow=self.workflow))

    def _was_skipped(self, day: date) -> bool:
        """Call it for a date without an order, so that each decision is a skip."""
        decided = self._decided[day]
        return bool(decided) and all(
            start.at in decided for each in self._timetables for start in each.starts(day, day)
        )

    def _has_start_to_come(self, day: date) -> bool:
        """A start that is overdue counts too, since the scheduler may catch up with it."""
        for row in self._next_starts:
            after = None if row.owed else row.due_at - timedelta(seconds=1)
            starts = row.timetable.starts(day, day, after) if row.due_at != NextStart.NEVER else ()
            if any(next_starts.is_to_come(row, each.at) and each.at not in self._decided[day] for each in starts):
                return True
        return False
