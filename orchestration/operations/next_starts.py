"""Keeps each schedule's stored next start right: through edits, enabling, upgrades and changes of the clock."""

from collections.abc import Iterable, Iterator
from datetime import UTC, datetime, timedelta

from django.db.models import Exists, Max, Min, OuterRef, Q, QuerySet

from orchestration.db import time
from orchestration.language.timetables import timetable_of
from orchestration.models import NextStart, Order, StartDecision
from orchestration.models.calendars import calendars_for

SUBMITTED_BY = "schedule"
CLOCK_TOLERANCE = timedelta(seconds=5)  # A smaller step back delays a start by no more than itself.
MAX_SPANS = 20
_STATE_FIELDS = ["due_at", "calculated_at", "fired_spans", "last_order", "owed"]


def load(rows: QuerySet[NextStart]) -> list[NextStart]:
    """Reads the rows, and gives each its timetable. The caller has locked their workflows."""
    decisions = Exists(StartDecision.objects.filter(workflow_id=OuterRef("workflow_id")))
    rows = rows.select_related("workflow").annotate(has_decisions=decisions)  # type: ignore[no-redef]
    found = list(rows)
    calendars = calendars_for(each.workflow.graph.workflow for each in found)
    for each in found:
        definition = each.workflow.graph.workflow
        each.timetable = timetable_of(definition, calendars, each.index)
    return found


def is_to_come(next_start: NextStart, moment: datetime) -> bool:
    """Whether the scheduler has yet to deal with this time of the schedule. It may be overdue."""
    if int(moment.timestamp()) in next_start.owed:
        return True
    return moment >= next_start.due_at and not end_of_fired_span(next_start, moment)


def decisions_due(next_start: NextStart, now: datetime) -> dict[datetime, StartDecision]:
    """Returns what people have decided about the times that are due. Most workflows need no query for that."""
    if not next_start.has_decisions:
        return {}
    first = min([next_start.due_at, *(datetime.fromtimestamp(each, UTC) for each in next_start.owed)])
    rows = StartDecision.objects.filter(workflow_id=next_start.workflow_id, planned_start__range=(first, now))
    return {row.planned_start: row for row in rows}


def skip_passed_times(workflow_id: int) -> None:
    """Makes sure that no time before now gets an order. The caller has locked the workflow."""
    now = time.now()
    passed = load(NextStart.objects.filter(workflow_id=workflow_id, due_at__lte=now))
    for next_start in passed:
        next_start.owed = []
        move_past(next_start, now, now)
    save(passed)


def save(next_starts: Iterable[NextStart]) -> None:
    # The rows exist. This is one plain statement, where `bulk_update` would build a slow CASE for each field.
    NextStart.objects.bulk_create(next_starts, update_conflicts=True, unique_fields=["id"], update_fields=_STATE_FIELDS)


def move_past(next_start: NextStart, moment: datetime, now: datetime) -> None:
    next_start.due_at = next(unfired_times_after(next_start, moment), NextStart.NEVER)
    next_start.calculated_at = now


def unfired_times_after(next_start: NextStart, moment: datetime) -> Iterator[datetime]:
    """Yields the schedule's times, less those that fired already because the clock was ahead."""
    times = next_start.timetable.times_after(moment)
    while following := next(times, None):
        if span_end := end_of_fired_span(next_start, following):
            times = next_start.timetable.times_after(span_end)
        else:
            yield following


def end_of_fired_span(next_start: NextStart, moment: datetime) -> datetime | None:
    """Returns None if `moment` is in no span."""
    ends = (last for first, last in next_start.fired_spans if first <= moment.timestamp() <= last)
    return next((datetime.fromtimestamp(last, UTC) for last in ends), None)


def record_fired(next_start: NextStart, first: datetime, last: datetime) -> None:
    """Remembers that the times from `first` to `last` must never fire again. Call it before `move_past`."""
    earlier = [span for span in next_start.fired_spans if span[1] < first.timestamp()]
    follows_without_gap = first == next_start.due_at
    if earlier and follows_without_gap:
        earlier[-1][1] = int(last.timestamp())
    else:
        add_span(next_start, first, last)


def add_span(next_start: NextStart, first: datetime, last: datetime) -> None:
    spans = next_start.fired_spans
    spans.append([int(first.timestamp()), int(last.timestamp())])
    spans.sort()
    if len(spans) > MAX_SPANS:
        spans[:2] = [[spans[0][0], max(spans[0][1], spans[1][1])]]


def stale(now: datetime) -> Q:
    """Selects the rows that `is_stale` is true for."""
    return Q(calculated_at=None) | Q(calculated_at__gt=now + CLOCK_TOLERANCE)


def is_stale(next_start: NextStart, now: datetime) -> bool:
    """Whether it was calculated while the clock was ahead, or by a release that did not record when."""
    return next_start.calculated_at is None or next_start.calculated_at > now + CLOCK_TOLERANCE


def recalculate(next_start: NextStart, now: datetime) -> None:
    """Mends a stale row. A time that is due stays due."""
    start = min(now, next_start.due_at - timedelta(seconds=1))
    if next_start.calculated_at is None:
        next_start.fired_spans = [[0, int(start.timestamp())], *_spans_fired_early(next_start, now)]
    move_past(next_start, start, now)


def _spans_fired_early(next_start: NextStart, now: datetime) -> list[list[int]]:
    """For a row without spans, orders that were submitted in the future show which times have fired."""
    early = Order.objects.filter(workflow_id=next_start.workflow_id, submitted_by=SUBMITTED_BY, submitted_at__gt=now)
    submitted = early.aggregate(first=Min("submitted_at"), last=Max("submitted_at"))
    if submitted["first"] is None:
        return []
    timetable = next_start.timetable
    first = None if timetable.schedule.missed == "all" else timetable.last_time_between(now, submitted["first"])
    return [[int((first or now).timestamp()), int(submitted["last"].timestamp())]]
