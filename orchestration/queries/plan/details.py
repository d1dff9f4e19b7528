"""Makes the rows that a reader gets. It reads more about their orders, so it is for one page at a time."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime

from orchestration.db import time
from orchestration.engine.states import FAILED_RUN, OrderState, Outcome, RunState
from orchestration.forecast import Outlook, Risk
from orchestration.models import Order, Run
from orchestration.store import plan

from .days import Line, Row
from .rows import PLANNED, SKIPPED, Awaited, Deadline, PlanRow, Span, SpanKind
from .view import View, moment

MOST_AWAITED = 20
MOST_RUNS_DRAWN = 2000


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
        shown.started_at = moment(started.get(row.order or 0))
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
    if slack := view.slack(outlook):
        shown.risk, shown.leads_to = slack.risk, view.deadline(slack.goal)
        shown.latest_start, shown.resume_by = moment(slack.latest_start), moment(slack.resume_by)
    for other in (view.outlooks[entry] for entry in outlook.waits_for[:MOST_AWAITED] if view.sees_entry(entry)):
        shown.waits_for.append(Awaited(view.name(other.workflow), other.order, states.get(other.order or 0, PLANNED)))


def add_spans(rows: Sequence[PlanRow]) -> None:
    ids, now = [row.order for row in rows if row.order], time.now()
    changed_at = dict(Order.objects.filter(id__in=ids).values_list("id", "changed_at"))
    drawn = [state.value for state in (*FAILED_RUN, RunState.RUNNING)]
    runs = defaultdict(list)
    # The states are compared here, or the database might walk through every run that has ever failed.
    found = Run.objects.filter(order_id__in=ids).exclude(state__in=set(map(str, RunState)).difference(drawn))
    for order, begin, end in found.values_list("order_id", "started_at", "ended_at")[:MOST_RUNS_DRAWN]:
        if begin:
            runs[order].append(Span(SpanKind.FAILED if end else SpanKind.RUNNING, begin, end or now))
    for row in rows:
        spans = _spans(
            row, sorted(runs[row.order or 0], key=lambda span: span.begin), changed_at.get(row.order or 0), now
        )
        row.spans = [span for span in spans if span.begin <= span.end]


def _spans(row: PlanRow, runs: list[Span], changed_at: datetime | None, now: datetime) -> list[Span]:
    waiting = SpanKind.HELD if row.held else SpanKind.WAITING
    start, end, spans = row.expected_start, row.expected_end, []
    waited_until = start or (now if row.order and not row.outcome else None)
    if row.planned_start and waited_until and waited_until > row.planned_start and not row.missed:
        spans.append(Span(waiting, row.planned_start, waited_until))
    if row.started_at:
        worked_until = now if row.state == OrderState.RUNNING else changed_at or now
        drawn_until = row.started_at
        for run in runs:
            if run.end > drawn_until:
                if run.begin > drawn_until:
                    spans.append(Span(SpanKind.DONE, drawn_until, run.begin))
                spans.append(Span(run.kind, max(run.begin, drawn_until), run.end))
                drawn_until = run.end
        if not runs or (worked_until > drawn_until and row.state != OrderState.FAILED):
            spans.append(Span(SpanKind.DONE, drawn_until, worked_until))
        if row.state == OrderState.WAITING:
            spans.append(Span(waiting, worked_until, max(row.next_start or now, now)))
    if end and not row.outcome and not row.missed:
        spans.append(Span(SpanKind.EXPECTED, max(row.next_start or now, now), end))
    return spans
