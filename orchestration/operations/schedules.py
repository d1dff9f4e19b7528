"""Submits orders at their scheduled times: exactly one for each time, however many workers look."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from datetime import UTC, datetime, timedelta
from itertools import groupby, islice, takewhile

from orchestration.db import time
from orchestration.db.transactions import transactional
from orchestration.hooks import Notice
from orchestration.language import Timetable
from orchestration.language.clock_times import show_time_of_day
from orchestration.models import NextStart, Order, StartDecision
from orchestration.principal import Principal
from orchestration.store import StoredOrder, UnitOfWork

from . import next_starts
from .isolation import each_or_alone
from .submit import Submission, add_orders

PRINCIPAL = Principal(next_starts.SUBMITTED_BY)
LATE = timedelta(minutes=1)  # With `missed: skip`, a time that is noticed later than this gets no order.
MISSED_AFTER = timedelta(seconds=5)  # A time that is noticed within this was not missed; the worker was only busy.
SCHEDULES_PER_TRANSACTION = 100
TIMES_PER_TRANSACTION = 20  # This is for each schedule that has `missed: all`.
MAX_TIMES_LISTED = 200
MAX_TIMES_COUNTED = 2000


def fire_due() -> bool:
    """Returns whether any schedule moved on, in which case there may be more to do."""
    now = time.now()
    found = list(NextStart.objects.filter(next_starts.stale(now))[:SCHEDULES_PER_TRANSACTION])
    found += NextStart.objects.filter(due_at__lte=now).order_by("due_at")[:SCHEDULES_PER_TRANSACTION]
    return len(each_or_alone(found, _fire)) < len(found)


@transactional
def _fire(seen: Sequence[NextStart]) -> None:
    unit = UnitOfWork()
    unit.lock_workflows({next_start.workflow_id for next_start in seen})
    now = time.now(exact=True)  # After a jump of the clock, the workers' estimates of it disagree for a while.
    rows = next_starts.load(NextStart.objects.filter(id__in=[each.id for each in seen]))
    for next_start in rows:
        if next_starts.is_stale(next_start, now):
            _recalculate(unit, next_start, now)
    due = [next_start for next_start in rows if next_start.due_at <= now]
    decided = {next_start: next_starts.decisions_due(next_start, now) for next_start in due}
    for next_start in due:
        _note_held_order(next_start, decided[next_start])
    last_orders = [next_start.last_order for next_start in due if next_start.last_order]
    still_open = set(Order.objects.filter(id__in=last_orders, ended_at=None).values_list("id", flat=True))
    starts = [
        (next_start, moment)
        for next_start in due
        for moment in _advance(unit, next_start, now, next_start.last_order in still_open, decided[next_start].keys())
    ]
    orders = add_orders(unit, [_submission(next_start, moment) for next_start, moment in starts], PRINCIPAL)
    unit.settle()
    for (next_start, _), order in zip(starts, orders, strict=True):
        next_start.last_order = order.id if isinstance(order, StoredOrder) else order
    next_starts.save(rows)
    unit.commit()


def _note_held_order(next_start: NextStart, decided: Mapping[datetime, StartDecision]) -> None:
    """From its planned time on, a held order is the last one as far as `overlap: skip` is concerned."""
    for moment, decision in sorted(decided.items()):
        if decision.kind == StartDecision.Kind.HELD and next_start.timetable.start_at(moment):
            next_start.last_order = decision.orders[0]


def _advance(
    unit: UnitOfWork, next_start: NextStart, now: datetime, last_is_open: bool, decided: Collection[datetime]
) -> list[datetime]:
    """Moves a due schedule on, and reports the times that get no order. Returns those that get one.

    The times in `decided` were skipped, held or started early by a person. They get no order, and are not missed.
    """
    owed, next_start.owed = [datetime.fromtimestamp(each, UTC) for each in next_start.owed], []
    owed = [moment for moment in owed if moment not in decided]
    if not next_start.workflow.enabled:
        next_starts.move_past(next_start, now, now)
        return []
    if owed and next_start.schedule.overlap == "skip" and last_is_open:
        _warn_of_overlap(unit, next_start, owed[0])
    elif owed:
        return owed  # The schedule stays due, and its other times follow in the next round.
    # An upgrade can bring new holidays or rules for a zone, so the stored time is checked against the timetable.
    next_starts.move_past(next_start, next_start.due_at - timedelta(seconds=1), now)
    while next_start.due_at in decided:
        next_starts.record_fired(next_start, next_start.due_at, next_start.due_at)
        next_starts.move_past(next_start, next_start.due_at, now)
    timetable, schedule, first = next_start.timetable, next_start.schedule, next_start.due_at
    if first > now:
        return []
    in_time = now - first <= MISSED_AFTER
    if (in_time or schedule.missed == "all") and schedule.overlap == "allow":
        times = list(islice(_times_between(next_start, first, now), TIMES_PER_TRANSACTION))
        next_starts.record_fired(next_start, times[0], times[-1])
        next_starts.move_past(next_start, times[-1], now)
        return [moment for moment in times if moment not in decided]

    latest = timetable.last_time_between(first, now) or first
    chosen = first if schedule.missed == "all" else latest
    too_late = schedule.missed == "skip" and now - chosen > LATE
    overlaps = schedule.overlap == "skip" and last_is_open
    fired_early = chosen != first and next_starts.end_of_fired_span(next_start, chosen)
    times = [] if too_late or overlaps or fired_early or chosen in decided else [chosen]
    if (first < latest and not in_time) or too_late:
        missed = _describe(timetable, _times_between(next_start, first, now), latest, leave_out={*times, *decided})
        made_up = f" Only {timetable.show(chosen)} got an order." if times else ""
        _notify(unit, next_start, "error", f"No worker ran when the schedule was due, so it missed {missed}.{made_up}")
    elif overlaps or first < latest:
        _warn_of_overlap(unit, next_start, first)
    if times or first == latest:
        next_starts.record_fired(next_start, chosen, chosen)
    next_starts.move_past(next_start, now, now)
    return times


def _warn_of_overlap(unit: UnitOfWork, next_start: NextStart, moment: datetime) -> None:
    shown = next_start.timetable.show(moment)
    text = f"The schedule's time {shown} got no order, because the last order is still open."
    _notify(unit, next_start, "warning", text)


def _recalculate(unit: UnitOfWork, next_start: NextStart, now: datetime) -> None:
    """Mends a stale next start, and reports what a clock that was ahead did to the schedule."""
    timetable, old_due_at, clock_was_ahead = next_start.timetable, next_start.due_at, bool(next_start.calculated_at)
    next_starts.recalculate(next_start, now)
    if not next_start.workflow.enabled:
        return
    has_ended = next_start.due_at == NextStart.NEVER
    resumes = (
        "The schedule has ended." if has_ended else f"The schedule's next start is {timetable.show(next_start.due_at)}."
    )
    if fired_early := _describe_fired_early(next_start, now):
        text = f"The clock was ahead, so orders were submitted early for {fired_early}, and will not be again."
        _notify(unit, next_start, "error", f"{text} {resumes}")
    elif clock_was_ahead and next_start.due_at != old_due_at:
        _notify(unit, next_start, "warning", f"The clock was ahead, and has gone back. {resumes}")


def _describe_fired_early(next_start: NextStart, now: datetime) -> str:
    timetable, parts = next_start.timetable, []
    for first, last in next_start.fired_spans:
        after = max(now, datetime.fromtimestamp(first - 1, now.tzinfo))
        if latest := timetable.last_time_between(after, datetime.fromtimestamp(last, now.tzinfo)):
            parts.append(_describe(timetable, takewhile(latest.__ge__, timetable.times_after(after)), latest))
    return " and ".join(parts)


def _times_between(next_start: NextStart, first: datetime, last: datetime) -> Iterator[datetime]:
    """Yields the times that have not fired, both ends included."""
    return takewhile(last.__ge__, next_starts.unfired_times_after(next_start, first - timedelta(seconds=1)))


def _submission(next_start: NextStart, moment: datetime) -> Submission:
    timetable = next_start.timetable
    start = timetable.start_at(moment)
    day = start.order_date if start else timetable.business_days.business_day(moment)
    reason = f"for {timetable.show(moment)}"
    name, variables = next_start.workflow.name, next_start.schedule.variables
    return Submission(name, variables, order_date=day, reason=reason, schedule=next_start.index)


def _notify(unit: UnitOfWork, next_start: NextStart, kind: str, text: str) -> None:
    workflow = next_start.workflow
    unit.pending.notices.append(Notice(kind, text, unit.now, kind == "error", workflow.id, workflow.name))


def _describe(
    timetable: Timetable, times: Iterable[datetime], latest: datetime, leave_out: Collection[datetime] = ()
) -> str:
    """Names each of the times, which end at `latest`. Too many for a list are named as a range of the cron line."""
    found = list(islice((moment for moment in times if moment not in leave_out), MAX_TIMES_COUNTED + 1))
    if len(found) > MAX_TIMES_LISTED:
        count = f"more than {MAX_TIMES_COUNTED:,}" if len(found) > MAX_TIMES_COUNTED else f"{len(found):,}"
        end = f"{'until before' if latest in leave_out else 'to'} {timetable.show(latest)}"
        return f"{count} times: all of '{timetable.schedule.cron}' from {timetable.show(found[0])} {end}"
    by_day = groupby(map(timetable.local, found), datetime.date)
    listed = "; ".join(
        f"{day} {', '.join(show_time_of_day(each.time()) for each in moments)}" for day, moments in by_day
    )
    return f"{listed} {timetable.timezone}" if len(found) == 1 else f"{len(found)} times: {listed} {timetable.timezone}"
