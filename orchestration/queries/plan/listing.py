"""A date's plan as one reader gets it: row by row, or folded and grouped for the page."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from datetime import date, timedelta
from math import inf

from django.conf import settings

from orchestration.db import time
from orchestration.engine.states import FINAL, OrderState
from orchestration.forecast import Risk
from orchestration.language import Calendar
from orchestration.language.calendars import ONE_DAY, always_open
from orchestration.models import NextStart, Order
from orchestration.principal import Principal
from orchestration.queries.calendars import get_calendar
from orchestration.queries.filters import is_glob, matches, selected_workflows, without_blanks
from orchestration.queries.paging import Page, PageRequest, page_by_position
from orchestration.queries.starts import check_days
from orchestration.queries.visibility import visible
from orchestration.store import plan

from .catalog import catalog, lock
from .costs import has_deadlines, ranked
from .days import Day, DayBuilder, Line, Row, plan_of_day
from .details import add_spans, plan_rows
from .rows import (
    MISSED,
    PLANNED,
    SKIPPED,
    UNSUCCESSFUL,
    DayPlan,
    DaySummary,
    Deadline,
    PlanFilter,
    PlanGroup,
    PlanLine,
    PlanRow,
    Tick,
    Upcoming,
)
from .snapshots import current_snapshot
from .view import View, moment

MOST_TICKS = 300
MOST_IN_SUMMARY = 5
UNDER_WAY = (OrderState.RUNNING, OrderState.WAITING)
GoalKey = tuple[int, float]  # This is the id of a workflow, and its deadline.


def current_date(who: Principal, for_reader: bool = True) -> date:
    """Returns the business day that most of the reader's workflows are in."""
    return usual_calendar(View.of(who, current_snapshot(for_reader=for_reader).value), who).business_day(time.now())


def usual_calendar(view: View, who: Principal) -> Calendar:
    headings = (each for id, each in view.snapshot.headings.items() if each.has_days and view.sees(id))
    used = Counter((each.calendar, each.timezone) for each in headings)
    name, timezone = max(used, key=used.__getitem__, default=("", settings.TIME_ZONE))
    return get_calendar(who, name).definition if name else always_open(timezone)


def _open(who: Principal, wanted: PlanFilter) -> tuple[Day, View, list[Line], list[Line]]:
    """Returns the lines that the reader may see, and those of them that pass the filter."""
    check_days(wanted.date, None)
    selected = selected_workflows(who, wanted.workflows) if without_blanks(wanted.workflows) else None
    day = plan_of_day(wanted.date or current_date(who))
    view, text = View.of(who, day.snapshot), wanted.search.strip().casefold()
    seen = [line for line in day.lines if view.sees(line.workflow)]
    chosen = seen if selected is None else [line for line in seen if line.workflow in selected]
    if text:
        patterns = [text if is_glob(text) else f"*{text.replace('[', '[[]')}*"]
        chosen = [line for line in chosen if matches(view.name(line.workflow).casefold(), patterns)]
    return day, view, seen, chosen


def list_rows(who: Principal, wanted: PlanFilter, request: PageRequest, spans: bool = False) -> Page[PlanRow]:
    """Lists a row for each order and each start, workflow by workflow. The cursor counts the rows before the page."""
    day, view, _, lines = _open(who, wanted)
    skip, found = request.cursor or 0, list[tuple[Line, Row]]()
    for line in lines:
        if skip < line.total and len(found) < request.size:
            found += [(line, row) for row in _part_of(day, line, max(skip, 0), request.size - len(found))]
        skip -= line.total
    after = (request.cursor or 0) + request.size
    rows = plan_rows(view, found)
    if spans:
        add_spans(rows)
    return Page(rows, after if after < sum(line.total for line in lines) else None)


def _part_of(day: Day, line: Line, skip: int, count: int) -> list[Row]:
    """A line with very many rows keeps only some, so its orders and then its starts are read again."""
    if len(line.rows) == line.total:
        return line.rows[skip : skip + count]
    with lock:
        catalog.bring_up_to_date(plan.revision())
        builder = DayBuilder(day.date, day.snapshot, day.snapshot.forecast.made_at)
        orders = line.total - sum(line.counts.get(state, 0) for state in (PLANNED, SKIPPED, MISSED))
        stored = plan.older_for_date(line.workflow, day.date, skip, min(count, orders - skip)) if skip < orders else []
        rows = builder.rows_of_orders(stored).get(line.workflow, [])
        if len(rows) < count:
            kept = [row for row in line.rows if row.order]
            starts = builder.rows_of_starts(catalog.listed[line.workflow], kept, len(kept) == orders)
            rows += starts[max(skip - orders, 0) :][: count - len(rows)]
    return rows


def rows_of_orders(who: Principal, orders: Iterable[Order]) -> dict[int, PlanRow]:
    """Returns the row of each open order that has a deadline on it or after it."""
    open_orders = [order for order in orders if order.state not in FINAL and not order.branch]
    if not (open_orders and has_deadlines()):
        return {}
    view, found = View.of(who, current_snapshot().value), []
    for order in open_orders:
        entry = view.snapshot.entry_of_order.get(order.id)
        if entry is not None and view.sees_entry(entry) and view.slack(outlook := view.outlooks[entry]):
            start = outlook.planned_start or order.start_at.timestamp()
            row = Row(order.state, start, order.id, deadline=outlook.deadline, entry=entry)
            found.append((Line(order.workflow_id, order.order_date, [row], {}, 1), row))
    return {row.order: row for row in plan_rows(view, found) if row.order}


def upcoming_starts(who: Principal) -> Upcoming | None:
    """It reads only each schedule's next start, so it needs no forecast."""
    starts = visible(who, NextStart.objects.filter(workflow__enabled=True, due_at__lt=NextStart.NEVER))
    if not (first := starts.order_by("due_at").values_list("workflow__name", "due_at").first()):
        return None
    soon = starts.filter(due_at__lte=time.now() + timedelta(days=1))
    return Upcoming(soon.values("workflow_id").distinct().count(), *first)


def day_plan(who: Principal, wanted: PlanFilter, request: PageRequest) -> DayPlan:
    day, view, seen, chosen = _open(who, wanted)
    goals = {line.workflow: _goal_of(view, line) for line in seen}
    troubled = {line.workflow for line in seen if line.troubled or _is_at_risk(view, line.rows[line.telling])}
    in_trouble = {goals[workflow] for workflow in troubled} - {None}

    def needs_a_look(line: Line) -> bool:
        is_under_way = any(line.counts.get(state) for state in UNDER_WAY)
        return is_under_way or line.workflow in troubled or goals[line.workflow] in in_trouble or _is_held(view, line)

    def place(line: Line) -> tuple[object, ...]:
        goal, row = goals[line.workflow], line.rows[line.telling]
        if goal is None:
            return 2, line.workflow not in troubled, line.total > 1, row.at or inf
        return goal not in in_trouble, goal[1], goal[0], line.workflow == goal[0], line.ends_at or row.at or inf

    chosen = sorted(filter(needs_a_look, chosen) if wanted.needs_a_look else chosen, key=place)
    page = page_by_position(chosen, request)
    rows = plan_rows(view, [(line, line.rows[line.telling]) for line in page.items])
    add_spans(rows)
    groups: dict[GoalKey | None, list[PlanLine]] = defaultdict(list)
    for line, row in zip(page.items, rows, strict=True):
        shown = PlanLine(row.workflow, row, line.total, Counter(line.counts), needs_a_look(line), _ticks(line))
        groups[goals[line.workflow]].append(shown)
    calendar = usual_calendar(view, who)
    return DayPlan(
        day.date,
        moment(view.now),
        calendar,
        calendar.day_begins(day.date),
        calendar.day_begins(day.date + ONE_DAY),
        _summary(day, view, seen),
        [PlanGroup(goal and _deadline_of(view, day, goal), lines) for goal, lines in groups.items()],
        len(chosen),
        page.next,
    )


def _goal_of(view: View, line: Line) -> GoalKey | None:
    row = line.rows[line.telling]
    if row.entry is None:
        return line.leads_to if line.leads_to and view.sees(line.leads_to[0]) else None
    slack = view.slack(view.outlooks[row.entry])
    return (view.outlooks[slack.goal.entry].workflow, slack.goal.at) if slack else None


def _deadline_of(view: View, day: Day, goal: GoalKey) -> Deadline:
    workflow, at = goal
    own = [row for line in day.lines if line.workflow == workflow for row in line.rows]
    order = next((row.order for row in own if row.deadline == at), own[-1].order if own else None)
    return Deadline(view.name(workflow), moment(at), order, bool(own) and all(row.deadline != at for row in own))


def _is_at_risk(view: View, row: Row) -> bool:
    slack = None if row.entry is None else view.slack(view.outlooks[row.entry])
    return slack is not None and slack.risk is not Risk.ON_TIME


def _is_held(view: View, line: Line) -> bool:
    row = line.rows[line.telling]
    return row.held or (row.entry is not None and view.outlooks[row.entry].held)


def _ticks(line: Line) -> list[Tick]:
    rows = [row for row in line.rows if row.at] if line.total > 1 else []
    if len(rows) > MOST_TICKS:
        every, bad = len(rows) // MOST_TICKS + 1, (OrderState.FAILED, UNSUCCESSFUL)
        failures = [row for row in rows if row.counted_as in bad][:MOST_TICKS]
        rows = sorted(
            [row for row in rows[::every] if row.counted_as not in bad] + failures, key=lambda row: row.at or 0
        )
    return [Tick(moment(row.at or 0), row.counted_as) for row in rows]


def _summary(day: Day, view: View, lines: Iterable[Line]) -> DaySummary:
    counts, deadlines, met, ends_at = Counter[str](), 0, 0, 0.0
    threatened = {threat.goal.entry for threat in day.snapshot.forecast.threats if not threat.goal.of_wait}
    at_risk, entries = [], []
    for line in lines:
        for state, count in line.counts.items():
            counts[state] += count
        deadlines, met, ends_at = deadlines + line.deadlines, met + line.deadlines_met, max(ends_at, line.ends_at)
        if line.troubled:
            in_forecast = [row for row in line.rows if row.entry is not None]
            entries += [row.entry for row in in_forecast if row.entry is not None]
            late = (row for row in in_forecast if row.entry in threatened or (row.deadline or inf) <= view.now)
            at_risk += [(line, row) for row in late][:1]
    # A deadline that can still be saved comes before one that has passed.
    at_risk.sort(key=lambda pair: ((pair[1].deadline or 0) <= view.now, pair[1].deadline or 0))
    return DaySummary(
        counts.total(),
        counts,
        deadlines,
        met,
        moment(ends_at or None),
        plan_rows(view, at_risk[:MOST_IN_SUMMARY]),
        ranked(view, MOST_IN_SUMMARY, entries),
    )
