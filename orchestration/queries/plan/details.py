"""Makes the rows that a reader gets. It reads more about their orders, so it is for one page at a time."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import timedelta
from operator import attrgetter

from orchestration.db import time
from orchestration.engine.states import OrderState, Outcome
from orchestration.forecast import Outlook, Risk
from orchestration.store import plan

from .days import Line, Row
from .rows import PLANNED, SKIPPED, Awaited, Deadline, PlanRow, Span, SpanKind
from .view import View, moment

MOST_AWAITED = 20
MOST_RUNS_DRAWN = 40  # This is for each order.
LONGEST_GAP = timedelta(seconds=1)


def plan_rows(view: View, rows: Sequence[tuple[Line, Row]]) -> list[PlanRow]:
    orders = [row.order for _, row in rows if row.order]
    started = {id: min(filter(None, times), default=None) for id, *times in plan.first_starts(orders)}
    outlooks = [view.outlooks[row.entry] for _, row in rows if row.entry is not None]
    awaited = {view.outlooks[entry].order or 0 for each in outlooks for entry in each.waits_for[:MOST_AWAITED]}
    states = {each.id: each.state for each in plan.orders_by_id(awaited - {0})}
    found = []
    for line, row in rows:
        shown = PlanRow(view.name(line.workflow), line.date, row.order, row.state, row.outcome, moment(row.at))
        shown.deadline, shown.missed, shown.held, shown.disabled = (
            moment(row.deadline),
            row.missed,
            row.held,
            row.disabled,
        )
        if row.entry is None:
            _add_result(shown, view, line, row)
        else:
            _add_outlook(shown, view, view.outlooks[row.entry], states)
        shown.started_at, shown.as_of = moment(started.get(row.order or 0)), moment(view.now)
        shown.expected_start = shown.started_at or shown.next_start
        found.append(shown)
    return found


def _add_result(shown: PlanRow, view: View, line: Line, row: Row) -> None:
    """This is for a row that is over, or of which the forecast says nothing."""
    shown.expected_end = moment(row.ended_at)
    if row.deadline is not None:
        shown.leads_to = Deadline(shown.workflow, moment(row.deadline), row.order)
        gave_up = row.outcome == Outcome.FAILED and row.deadline < view.now
        shown.risk = Risk.LATE if gave_up or row.deadline < (row.ended_at or view.now) else Risk.ON_TIME
    elif line.leads_to and view.sees(line.leads_to[0]) and line.leads_to[0] != line.workflow and row.state != SKIPPED:
        shown.leads_to, shown.risk = Deadline(view.name(line.leads_to[0]), moment(line.leads_to[1]), None), Risk.ON_TIME


def _add_outlook(shown: PlanRow, view: View, outlook: Outlook, states: dict[int, str]) -> None:
    shown.next_start, shown.expected_end = moment(outlook.start), moment(outlook.end)
    shown.blame, shown.at_best, shown.progress = view.blame(outlook.blame), outlook.at_best, outlook.progress
    shown.usual_arrival, shown.held = moment(outlook.usual_arrival), shown.held or outlook.held
    if outlook.earliest:
        shown.earliest_start, shown.earliest_end = map(moment, outlook.earliest)
    if slack := view.slack(outlook):
        shown.risk, shown.leads_to = slack.risk, view.deadline(slack.goal)
        shown.latest_start, shown.resume_by = moment(slack.latest_start), moment(slack.resume_by)
    for other in (view.outlooks[entry] for entry in outlook.waits_for[:MOST_AWAITED] if view.sees_entry(entry)):
        shown.waits_for.append(Awaited(view.name(other.workflow), other.order, states.get(other.order or 0, PLANNED)))


def add_spans(rows: Sequence[PlanRow]) -> None:
    ids, now = [row.order for row in rows if row.order], time.now()
    runs = defaultdict(list)
    for order, went_well, began, ended in plan.work_of(ids, MOST_RUNS_DRAWN):
        kind = SpanKind.RUNNING if ended is None else SpanKind.DONE if went_well else SpanKind.FAILED
        runs[order].append(Span(kind, moment(began), moment(ended) or now))
    for row in rows:
        spans = _past_spans(row, runs[row.order or 0])
        start, end = row.next_start or row.earliest_start, row.expected_end or row.earliest_end
        if not (row.outcome or row.missed):
            since = spans[-1].end if spans else row.planned_start
            waits_until = max(start, now) if start else now if row.order else None
            if since and waits_until and since < waits_until and row.state != OrderState.FAILED:
                spans.append(Span(SpanKind.HELD if row.held else SpanKind.WAITING, since, waits_until))
            if start and end:
                spans.append(Span(SpanKind.EXPECTED, max(start, now), max(end, now)))
        row.spans = spans


def _past_spans(row: PlanRow, runs: list[Span]) -> list[Span]:
    """Runs that overlap or follow each other closely become one span. Time without a run is drawn as waiting."""
    if not row.started_at:
        return []
    spans, until = [], min(row.planned_start or row.started_at, row.started_at)
    runs = sorted(runs, key=attrgetter("begin"))
    if len(runs) >= MOST_RUNS_DRAWN:  # Only the newest runs of a long order are read.
        runs.insert(0, Span(SpanKind.DONE, row.started_at, runs[0].begin))
    for run in runs:
        if run.end < until:
            continue
        if run.begin - until > LONGEST_GAP:
            spans.append(Span(SpanKind.WAITING, until, run.begin))
            until = run.begin
        if spans and spans[-1].kind is run.kind:
            until = spans.pop().begin
        spans.append(Span(run.kind, until, run.end))
        until = run.end
    return spans
