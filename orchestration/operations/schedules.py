"""Orders at set times: exactly one for each, however many workers look."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta
from itertools import islice, takewhile
from zoneinfo import ZoneInfo

from django.db.models import Max

from orchestration.db import time
from orchestration.db.transactions import transactional
from orchestration.db.writes import Update
from orchestration.engine.states import OPEN
from orchestration.hooks import Notice
from orchestration.language import Schedule
from orchestration.models import NextStart, Order
from orchestration.principal import Principal
from orchestration.store import StoredOrder, UnitOfWork

from .isolation import each_or_alone
from .submit import Submission, add_orders

LATE = timedelta(minutes=1)  # a time noticed later than this was missed
SCHEDULES_AT_ONCE, TIMES_AT_ONCE = 100, 20
NEVER = datetime.fromisoformat("8999-01-01T00:00Z")
PRINCIPAL = Principal("schedule")
UPDATE_NEXT_STARTS = Update(NextStart)


def replace_next_starts(timetables: Mapping[int, tuple[Sequence[Schedule], Sequence[Schedule]]]) -> None:
    """Takes the old and the new schedules of each of these locked workflows."""
    stored, old = NextStart.objects.filter(workflow_id__in=timetables), defaultdict[int, dict[int, NextStart]](dict)
    for next_start in stored:
        old[next_start.workflow_id][next_start.index] = next_start
    stored.delete()
    scheduled = Order.objects.filter(workflow_id__in=timetables, state__in=OPEN, submitted_by=PRINCIPAL.name)
    last_open = dict(scheduled.values_list("workflow_id").annotate(Max("id")))
    new = []
    for workflow, (before, schedules) in timetables.items():
        forerunners = _forerunners(schedules, before)
        for index, schedule in enumerate(schedules):
            kept = old[workflow].get(forerunners.get(index, -1))
            due = kept.due_at if kept else next(schedule.times_after(time.now()), NEVER)
            last = kept.last_order if kept else last_open.get(workflow)
            new.append(NextStart(workflow_id=workflow, index=index, due_at=due, last_order=last))
    NextStart.objects.bulk_create(new)


def _forerunners(schedules: Sequence[Schedule], before: Sequence[Schedule]) -> dict[int, int]:
    """Pairs schedules, by index, with old ones that had the same times, so that an edit loses no time that is due."""
    pairs: dict[int, int] = {}
    for alike in (Schedule.model_dump_json, lambda schedule: f"{schedule.cron} {schedule.timezone}"):
        paired = set(pairs.values())
        left = {alike(schedule): index for index, schedule in enumerate(before) if index not in paired}
        for index, schedule in enumerate(schedules):
            if index not in pairs and (key := alike(schedule)) in left:
                pairs[index] = left.pop(key)
    return pairs


def fire_due() -> bool:
    """Returns whether any fired, in which case there may be more."""
    due = list(NextStart.objects.filter(due_at__lte=time.now()).order_by("due_at")[:SCHEDULES_AT_ONCE])
    return len(each_or_alone(due, _fire)) < len(due)


@transactional
def _fire(seen: Sequence[NextStart]) -> None:
    unit, now = UnitOfWork(), time.now()
    unit.lock_workflows({next_start.workflow_id for next_start in seen})
    next_starts = list(
        NextStart.objects.filter(id__in=[each.id for each in seen], due_at__lte=now).select_related("workflow")
    )
    last = [next_start.last_order for next_start in next_starts if next_start.last_order]
    still_open = set(Order.objects.filter(id__in=last, ended_at=None).values_list("id", flat=True))
    wanted = [
        (next_start, moment)
        for next_start in next_starts
        for moment in _times_to_run(unit, next_start, now, next_start.last_order in still_open)
    ]
    orders = add_orders(unit, [_submission(next_start, moment) for next_start, moment in wanted], PRINCIPAL)
    unit.settle()
    for (next_start, _), order in zip(wanted, orders, strict=True):
        next_start.last_order = order.id if isinstance(order, StoredOrder) else order
    unit.pending.writes[UPDATE_NEXT_STARTS] += [
        {"id": each.id, "due_at": time.stamp(each.due_at.timestamp()), "last_order": each.last_order}
        for each in next_starts
    ]
    unit.commit()


def _times_to_run(unit: UnitOfWork, next_start: NextStart, now: datetime, overlaps: bool) -> list[datetime]:
    """Moves the trigger on, and warns of each time that is passed over."""
    schedule, first = next_start.schedule, next_start.due_at
    latest = schedule.last_time_between(first, now) or first
    times = [latest]

    def passed_over(since: datetime, why: str) -> None:
        text = f"The schedule's time {_local(schedule, since)} was passed over: {why}"
        workflow = next_start.workflow
        unit.pending.notices.append(Notice("warning", text, unit.now, False, workflow.id, workflow.name))

    if not next_start.workflow.enabled:
        passed_over(first, "the workflow is disabled")
        times = []
    elif schedule.missed == "all":
        times = [first, *islice(takewhile(now.__ge__, schedule.times_after(first)), TIMES_AT_ONCE)]
        latest = times[-1]
    elif schedule.missed == "skip" and now - latest > LATE:
        passed_over(first, f"no worker ran from then until {_local(schedule, now)}")
        times = []
    elif first < latest:
        passed_over(first, f"no worker ran, and only the latest time, {_local(schedule, latest)}, is made up for")

    if times and schedule.overlap == "skip" and (overlaps or len(times) > 1):
        passed_over(times[0 if overlaps else 1], "the last order is still open")
        times = [] if overlaps else times[:1]
    next_start.due_at = next(schedule.times_after(latest), NEVER)
    return times


def _submission(next_start: NextStart, moment: datetime) -> Submission:
    schedule = next_start.schedule
    day = moment.astimezone(ZoneInfo(schedule.timezone)).date()
    return Submission(
        next_start.workflow.name, schedule.variables, order_date=day, reason=f"for {_local(schedule, moment)}"
    )


def _local(schedule: Schedule, moment: datetime) -> str:
    return f"{moment.astimezone(ZoneInfo(schedule.timezone)):%Y-%m-%d %H:%M} {schedule.timezone}"
