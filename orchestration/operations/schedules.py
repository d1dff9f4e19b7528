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
from orchestration.models import Order, Trigger

from .change import Change, StoredOrder
from .isolation import each_or_alone
from .submit import Submission, add_orders

LATE = timedelta(minutes=1)  # a time noticed later than this was missed
TRIGGERS_AT_ONCE, TIMES_AT_ONCE = 100, 20
NEVER = datetime.fromisoformat("8999-01-01T00:00Z")
ACTOR = "schedule"
MOVE_TRIGGERS = Update(Trigger)


def replace_triggers(timetables: Mapping[int, tuple[Sequence[Schedule], Sequence[Schedule]]]) -> None:
    """Takes the old and the new schedules of each of these locked workflows."""
    stored, old = Trigger.objects.filter(workflow_id__in=timetables), defaultdict[int, dict[int, Trigger]](dict)
    for trigger in stored:
        old[trigger.workflow_id][trigger.index] = trigger
    stored.delete()
    scheduled = Order.objects.filter(workflow_id__in=timetables, state__in=OPEN, submitted_by=ACTOR)
    last_open = dict(scheduled.values_list("workflow_id").annotate(Max("id")))
    new = []
    for workflow, (before, schedules) in timetables.items():
        forerunners = _forerunners(schedules, before)
        for index, schedule in enumerate(schedules):
            kept = old[workflow].get(forerunners.get(index, -1))
            due = kept.due_at if kept else next(schedule.times_after(time.now()), NEVER)
            last = kept.last_order if kept else last_open.get(workflow)
            new.append(Trigger(workflow_id=workflow, index=index, due_at=due, last_order=last))
    Trigger.objects.bulk_create(new)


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
    due = list(Trigger.objects.filter(due_at__lte=time.now()).order_by("due_at")[:TRIGGERS_AT_ONCE])
    return len(each_or_alone(due, _fire)) < len(due)


@transactional
def _fire(seen: Sequence[Trigger]) -> None:
    change, now = Change(), time.now()
    change.lock_workflows({trigger.workflow_id for trigger in seen})
    triggers = list(
        Trigger.objects.filter(id__in=[each.id for each in seen], due_at__lte=now).select_related("workflow")
    )
    last = [trigger.last_order for trigger in triggers if trigger.last_order]
    still_open = set(Order.objects.filter(id__in=last, ended_at=None).values_list("id", flat=True))
    wanted = [
        (trigger, moment)
        for trigger in triggers
        for moment in _times_to_run(change, trigger, now, trigger.last_order in still_open)
    ]
    orders = add_orders(change, [_submission(trigger, moment) for trigger, moment in wanted], ACTOR)
    change.settle()
    for (trigger, _), order in zip(wanted, orders, strict=True):
        trigger.last_order = order.id if isinstance(order, StoredOrder) else order
    change.ledger.writes[MOVE_TRIGGERS] += [
        {"id": each.id, "due_at": time.stamp(each.due_at.timestamp()), "last_order": each.last_order}
        for each in triggers
    ]
    change.commit()


def _times_to_run(change: Change, trigger: Trigger, now: datetime, overlaps: bool) -> list[datetime]:
    """Moves the trigger on, and warns of each time that is passed over."""
    schedule, first = trigger.schedule, trigger.due_at
    latest = max(schedule.latest_until(now) or first, first)
    times = [latest]

    def passed_over(since: datetime, why: str) -> None:
        text = f"The schedule's time {_local(schedule, since)} was passed over: {why}"
        workflow = trigger.workflow
        change.ledger.notices.append(Notice("warning", text, change.now, False, workflow.id, workflow.name))

    if not trigger.workflow.enabled:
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
    trigger.due_at = next(schedule.times_after(latest), NEVER)
    return times


def _submission(trigger: Trigger, moment: datetime) -> Submission:
    schedule = trigger.schedule
    day = moment.astimezone(ZoneInfo(schedule.timezone)).date()
    return Submission(
        trigger.workflow.name, schedule.variables, order_date=day, reason=f"for {_local(schedule, moment)}"
    )


def _local(schedule: Schedule, moment: datetime) -> str:
    return f"{moment.astimezone(ZoneInfo(schedule.timezone)):%Y-%m-%d %H:%M} {schedule.timezone}"
