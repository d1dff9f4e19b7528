"""Puts one date's plan together from its orders, its starts and the forecast. It is the same for every reader."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from datetime import date
from math import inf

from msgspec import Struct

from orchestration.engine.states import FINAL, OrderState, Outcome
from orchestration.forecast import Outlook, Risk
from orchestration.models import PurgedResult
from orchestration.store import plan
from orchestration.store.plan import OrderRow

from . import copies
from .catalog import Listed, Start, catalog
from .copies import Copy
from .night import Decisions, business_days, decisions_from
from .orders import deadlines_by_definition, planned_starts_of, share_of, were_announced_late
from .rows import MISSED, PLANNED, SKIPPED, UNSUCCESSFUL
from .snapshots import Snapshot, current_snapshot, make_snapshot

SIZE_OF_A_ROW = 2
ORDERS_COUNTED_FOR_A_TASK = 10
SCHEDULERS_LAG = 5  # A start that has had no order for longer than this was missed.


class Row(Struct, array_like=True, gc=False):
    state: str
    at: float | None  # This is its planned start.
    order: int | None = None
    outcome: str | None = None
    ended_at: float | None = None
    deadline: float | None = None
    entry: int | None = None  # This is its place in the forecast.
    missed: bool = False
    held: bool = False
    disabled: bool = False

    @property
    def counted_as(self) -> str:
        return MISSED if self.missed else counted_as(self.state, self.outcome)


class Line(Struct, array_like=True):
    """All rows of one workflow."""

    workflow: int
    date: date
    rows: list[Row]  # Of very many, these are the newest orders, those in the forecast and the next starts.
    counts: dict[str, int]
    total: int
    telling: int = 0  # This is the position of the row that says most about the workflow's day.
    troubled: bool = False
    leads_to: tuple[int, float] | None = None  # By the definitions, it comes before this workflow's deadline.
    deadlines: int = 0
    deadlines_met: int = 0
    ends_at: float = 0


class Day(Struct):
    date: date
    snapshot: Snapshot
    lines: list[Line]  # They are ordered by the workflow's name.


def counted_as(state: str, outcome: str | None) -> str:
    return UNSUCCESSFUL if state == OrderState.FINISHED and outcome == Outcome.FAILED else state


def plan_of_day(day: date, since: float = 0, for_reader: bool = True) -> Day:
    def make(now: float) -> Copy[Day]:
        is_later = day > business_days(now)[1]
        made = make_snapshot(now, day) if is_later else current_snapshot(since, for_reader)
        lines = DayBuilder(day, made.value, now).lines()
        size = sum(SIZE_OF_A_ROW * len(line.rows) + line.total // ORDERS_COUNTED_FOR_A_TASK for line in lines)
        return Copy(Day(day, made.value, lines), made.made_at, size + made.size, activity=made.activity)

    return copies.get(day.isoformat(), Day, make, since, for_reader).value


class DayBuilder:
    def __init__(self, day: date, snapshot: Snapshot, now: float) -> None:
        self.day, self.snapshot, self.now = day, snapshot, now
        self.outlooks = snapshot.forecast.outlooks
        self.decisions: Decisions = decisions_from(day, day)
        self.entry_of_start: dict[tuple[int, float], int] = {}
        self.without_start: dict[int, list[int]] = defaultdict(list)  # Triggers are expected to make these entries.
        for number, outlook in enumerate(self.outlooks):
            if outlook.date == day and outlook.planned_start:
                self.entry_of_start[outlook.workflow, outlook.planned_start] = number
            elif outlook.date == day and outlook.listed and not outlook.order:
                self.without_start[outlook.workflow].append(number)

    def lines(self) -> list[Line]:
        counts: dict[int, Counter[str]] = defaultdict(Counter)
        for workflow, state, outcome, count in plan.counts_for_date(self.day):
            if workflow in catalog.listed and workflow in self.snapshot.headings:
                counts[workflow][counted_as(state, outcome)] += count
        everything = [each for id, each in catalog.listed.items() if id in self.snapshot.headings]
        totals = {id: each.total() for id, each in counts.items()}
        most = share_of(max(totals.get(each.workflow.id, 0), len(each.starts_on(self.day))) for each in everything)
        stored = plan.newest_for_date(counts, self.day, most)
        crowded, have = {id for id, total in totals.items() if total > most}, {row.id for row in stored}
        in_forecast = {each.order or 0 for each in self.outlooks if each.workflow in crowded and each.date == self.day}
        stored += plan.orders_by_id(in_forecast - have)
        orders, purged = self.rows_of_orders(stored), self._purged_rows()
        lines = []
        for listed in everything:
            id = listed.workflow.id
            rows = orders.get(id, [])
            if id not in crowded:
                rows = purged[id] + rows if id in purged and not rows else rows
                counts[id] = Counter(row.counted_as for row in rows) if rows else counts[id]
            starts = self.rows_of_starts(listed, rows, all_orders_known=id not in crowded and id not in purged)
            if rows or starts:
                lines.append(self._line(id, rows, starts, counts[id], most))
        _add_deadlines_ahead(lines)
        return sorted(lines, key=lambda line: self.snapshot.headings[line.workflow].name)

    def rows_of_orders(self, stored: Sequence[OrderRow]) -> dict[int, list[Row]]:
        """Returns each workflow's rows, oldest first."""
        starts = planned_starts_of(stored, self.decisions.orders)
        deadlines = deadlines_by_definition(stored, starts)
        past = [row.id for row in stored if deadlines.get(row.id, inf) < (row.ended_at or self.now)]
        for id in set(past) - were_announced_late(past):
            del deadlines[id]  # It does not apply to this order.
        found = defaultdict(list)
        for each in sorted(stored):
            start = starts.get(each.id)
            entry = self.snapshot.entry_of_order.get(each.id, self.entry_of_start.get((each.workflow_id, start or 0)))
            row = Row(each.state, start or each.start_at, each.id, each.outcome, each.ended_at, deadlines.get(each.id))
            if entry is not None and each.state not in FINAL:
                row.entry, row.deadline = entry, self.outlooks[entry].deadline
            row.held = each.state == OrderState.SUSPENDED and each.id in self.decisions.orders
            if entry is None and start is None and each.submitted_at >= self.snapshot.forecast.made_at:
                self.without_start[each.workflow_id][:1] = []  # The forecast still expected this order.
            found[each.workflow_id].append(row)
        return found

    def _purged_rows(self) -> dict[int, list[Row]]:
        return {
            each.workflow_id: [Row(each.state, each.start_at.timestamp(), each.order_id, each.outcome)]
            for each in PurgedResult.objects.filter(order_date=self.day)
        }

    def rows_of_starts(self, listed: Listed, orders: Iterable[Row], all_orders_known: bool) -> list[Row]:
        """Returns the rows that have no order. Only with `all_orders_known` can it tell which starts were missed."""
        workflow, starts, orders = listed.workflow, listed.starts_on(self.day), list(orders)
        entries = list(self.without_start.get(workflow.id, ()))
        if not (starts or entries or listed.is_triggered_on(self.day)):
            return []
        made = Counter(row.at for row in orders)
        rows = []
        for start in starts:
            if made[start.at] > 0:
                made[start.at] -= 1
            else:
                rows.append(self._row_of_start(listed, start))
        # An order that a person or a backfill has made for the date makes up for its missed starts.
        if not all_orders_known or made.total():
            rows = [row for row in rows if not row.missed]
        if entries and self.outlooks[entries[0]].awaited and (unmade := [row for row in rows if row.state == PLANNED]):
            unmade[-1].entry = entries.pop(0)
        rows += [Row(PLANNED, None, deadline=self.outlooks[entry].deadline, entry=entry) for entry in entries]
        if not (rows or orders) and listed.is_triggered_on(self.day):
            rows.append(Row(PLANNED, None, deadline=listed.clock_deadline_on(self.day, (), self.now)))
        for row in rows:
            if row.at is None and row.deadline is not None and (row.entry is None or self.outlooks[row.entry].awaited):
                row.missed = row.deadline < self.now
        return rows

    def _row_of_start(self, listed: Listed, start: Start) -> Row:
        workflow = listed.workflow
        if self.decisions.is_skipped(workflow.id, start):
            return Row(SKIPPED, start.at)
        row = Row(PLANNED, start.at, entry=self.entry_of_start.get((workflow.id, start.at)))
        if row.entry is not None:
            row.deadline = self.outlooks[row.entry].deadline
            return row
        row.missed, row.disabled = start.at < self.now - SCHEDULERS_LAG, not workflow.enabled
        is_to_come = workflow.enabled and not row.missed
        deadline = listed.deadline_of(start, self.day) if is_to_come else None
        row.deadline = deadline or listed.clock_deadline_on(self.day, [start], self.now)
        return row

    def _line(self, workflow: int, orders: list[Row], starts: list[Row], counts: Counter[str], most: int) -> Line:
        for row in starts:
            counts[row.counted_as] += 1
        if len(starts) > most:
            missed = [row for row in starts if row.missed]
            starts = missed[-most:] + [row for row in starts if not row.missed][:most]
        line = Line(workflow, self.day, orders + starts, dict(counts), counts.total())
        if orders and starts:
            line.rows.sort(key=lambda row: row.at or inf)
        ranks = []
        for position, row in enumerate(line.rows):
            outlook = None if row.entry is None else self.outlooks[row.entry]
            rank = _rank(row, outlook, self.now)
            ranks.append((rank, -position if rank >= _ENDED_BADLY else position))
            line.ends_at = max(line.ends_at, row.ended_at or (outlook and outlook.end) or 0)
            if row.deadline is not None:
                line.deadlines += 1
                line.deadlines_met += row.outcome == Outcome.SUCCESSFUL and (row.ended_at or 0) <= row.deadline
        rank, position = min(ranks)
        line.telling, line.troubled = abs(position), rank <= _IN_DANGER or _ENDED_BADLY in {each for each, _ in ranks}
        return line


_STOPPED, _IN_DANGER, _UNDER_WAY, _TO_COME, _ENDED_BADLY, _OVER = range(6)


def _rank(row: Row, outlook: Outlook | None, now: float) -> int:
    if row.state in FINAL or row.missed or row.state == SKIPPED:
        was_late = row.deadline is not None and row.deadline < (row.ended_at or now)
        return _ENDED_BADLY if was_late or row.counted_as in (UNSUCCESSFUL, MISSED) else _OVER
    if row.state in (OrderState.FAILED, OrderState.SUSPENDED) or (outlook and outlook.stopped):
        return _STOPPED
    # Only its own teams' deadlines count here, since the rank is the same for every reader.
    if outlook and (slack := outlook.team_slack or outlook.slack) and slack.risk is not Risk.ON_TIME:
        return _IN_DANGER
    return _TO_COME if row.state in (PLANNED, OrderState.PENDING) else _UNDER_WAY


def _add_deadlines_ahead(lines: list[Line]) -> None:
    """An order that has ended is in no forecast, but still belongs with the deadline that it led to."""
    by_workflow, before = {line.workflow: line for line in lines}, defaultdict(list)
    for workflow, dependants in catalog.after.items():
        for dependant in dependants:
            before[dependant].append(workflow)
    deadlines = [(at, line.workflow) for line in lines if (at := line.rows[line.telling].deadline) is not None]
    for at, workflow in deadlines:
        by_workflow[workflow].leads_to = workflow, at
    for at, workflow in sorted(deadlines):
        todo = list(before.get(workflow, ()))
        while todo:
            if (line := by_workflow.get(todo.pop())) and line.leads_to is None:
                line.leads_to = workflow, at
                todo += before.get(line.workflow, ())
