"""Gathers what the forecast is told."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Collection, Iterator
from datetime import UTC, date, datetime, timedelta
from math import inf
from typing import NamedTuple

from orchestration import models
from orchestration.engine.states import Outcome
from orchestration.forecast.night import Hold, Night, PlannedStart, Result, Workstation
from orchestration.language.calendars import ONE_DAY
from orchestration.store import plan

from .catalog import Listed, Start, catalog
from .orders import open_orders, share_of

LOOK_AHEAD = timedelta(hours=6)  # A business day joins the forecast this long before it begins.
MISSING_FOR = 86400  # An order that has not come is still expected for so many seconds after its deadline.


class Decisions(NamedTuple):
    """What people have decided about planned starts."""

    kinds: dict[tuple[int, float], str]  # The key is a workflow's id and the start.
    orders: dict[int, float]  # These orders stand for these starts.

    def is_skipped(self, workflow: int, start: Start) -> bool:
        return self.kinds.get((workflow, start.at)) == models.StartDecision.Kind.SKIPPED


def decisions_from(first: date, last: date = date.max) -> Decisions:
    found = Decisions({}, {})
    rows = models.StartDecision.objects.filter(order_date__range=(first, last))
    for workflow, start, kind, orders in rows.values_list("workflow_id", "planned_start", "kind", "orders"):
        found.kinds[workflow, start.timestamp()] = kind
        found.orders.update(dict.fromkeys(orders, start.timestamp()))
    return found


class Expected(NamedTuple):
    """A workflow with a clock deadline must have an order for this date, and none is planned or there."""

    workflow: int
    date: date
    deadline: float


def business_days(now: float) -> tuple[date, date]:
    """Returns the earliest date that is current in any calendar, and the latest that is or soon will be."""
    moment = datetime.fromtimestamp(now, UTC)
    calendars = {id(each.workflow.calendar): each.workflow.calendar for each in catalog.listed.values()}.values()
    first = min((each.business_day(moment) for each in calendars), default=moment.date())
    return first, max((each.business_day(moment + LOOK_AHEAD) for each in calendars), default=first)


def read_night(now: float, later_day: date | None = None) -> tuple[Night, list[Expected]]:
    """Reads all that is open or still to come of the current days, and of `later_day` if that follows them at once.

    A day further ahead is read alone, since today's orders say nothing about it.
    """
    today, last = business_days(now)
    alone = later_day is not None and later_day > last + ONE_DAY
    first, last = (later_day, later_day) if later_day and alone else (today, later_day or last)
    longest_delay = max((each.version.days_later for each in catalog.listed.values()), default=0)
    decisions = decisions_from(first - timedelta(days=longest_delay))
    night = Night(now, catalog.by_name)
    # The schedules are read before the orders, so a start that fires in between is not lost.
    overdue = models.NextStart.objects.filter(due_at__lte=datetime.fromtimestamp(now, UTC))
    due_since = {(id, index): at.timestamp() for id, index, at in overdue.values_list("workflow_id", "index", "due_at")}
    night.orders = [order for order in open_orders(decisions.orders) if not alone or order.date == later_day]
    candidates = _add_starts(night, first, last, alone, decisions, due_since)
    _add_results(night, candidates, decisions, range(first.toordinal(), last.toordinal() + 1), today)
    without_order = (Result.NO_ORDER, Result.NOT_PLANNED)
    expected = [each for each in candidates if night.results[each.workflow, each.date] in without_order]
    night.expected = [(catalog.listed[each.workflow].workflow, each.date, each.deadline) for each in expected]
    _add_surroundings(night)
    return night, expected


def _add_starts(
    night: Night, first: date, last: date, alone: bool, decisions: Decisions, due_since: dict[tuple[int, int], float]
) -> list[Expected]:
    """Returns the dates that have a clock deadline, but no start to come."""
    now, candidates, to_come = night.now, [], {}
    taken = {(order.workflow.id, order.planned_start) for order in night.orders} | decisions.kinds.keys()
    behind = {workflow for workflow, _ in due_since}
    days = {delay: list(_days(first - timedelta(days=delay), last)) for delay in {0, *_delays()}}
    for id, listed in catalog.listed.items():
        workflow, starts = listed.workflow, []
        for day in days[0 if alone else listed.version.days_later]:
            planned = listed.starts_on(day)
            pending = planned[bisect_right(planned, (now, inf)) :]
            if id in behind:
                pending = _overdue(listed, planned, now, due_since) + pending
            pending = [each for each in pending if (id, each.at) not in taken]
            if pending and workflow.enabled:
                starts += [(day, each) for each in pending]
            elif listed.version.has_clock_deadline:
                not_skipped = (each for each in planned if not decisions.is_skipped(id, each))
                if (deadline := listed.clock_deadline_on(day, not_skipped, now)) and deadline > now - MISSING_FOR:
                    candidates.append(Expected(id, day, deadline))
        if starts:
            to_come[id] = starts
    most = share_of(map(len, to_come.values()))
    for id, starts in to_come.items():
        listed = catalog.listed[id]
        night.starts += [
            PlannedStart(listed.workflow, day, each.at, listed.deadline_of(each, day), listed.line_of(each))
            for day, each in starts[:most]
        ]
    return candidates


def _delays() -> set[int]:
    return {each.version.days_later for each in catalog.listed.values()}


def _days(first: date, last: date) -> Iterator[date]:
    return map(date.fromordinal, range(first.toordinal(), last.toordinal() + 1))


def _overdue(listed: Listed, planned: list[Start], now: float, due_since: dict[tuple[int, int], float]) -> list[Start]:
    """Returns the starts that have passed, and that the scheduler has yet to make an order for."""
    found = []
    for index, schedule in enumerate(listed.version.heading.schedule):
        since = due_since.get((listed.workflow.id, index), inf)
        passed = planned[bisect_left(planned, (since, 0)) : bisect_right(planned, (now, inf))]
        own = [start for start in passed if start.schedule == index]
        found += own if schedule.missed == "all" else own[-1:]
    return sorted(found)


def _add_results(night: Night, candidates: list[Expected], decisions: Decisions, days: range, today: date) -> None:
    """Reads how each date stands that an order waits for, or will wait for."""
    wanted: dict[date, set[int]] = defaultdict(set)
    for each in candidates:
        sources = catalog.listed[each.workflow].workflow.outline.follows
        wanted[each.date] |= {each.workflow, *(night.workflows[name].id for name in sources if name in night.workflows)}
    dates = {each.date for each in night.starts} | {each.date for each in candidates}
    dates |= {order.date for order in night.orders if order.date.toordinal() in days}
    waiters = [each.workflow for each in catalog.listed.values() if each.workflow.outline.awaits]
    waiting = [(each, each.outline, day) for each in waiters for day in dates]
    waiting += [(order.workflow, order.outline, order.date) for order in night.orders if order.outline.awaits]
    for workflow, outline, day in waiting:
        for condition in outline.awaits:
            meant = workflow.calendar.previous_open_day(day) if condition.date == "previous" else day
            # Nothing is known of a future day that is not part of this forecast.
            is_known = meant and (meant == day or meant.toordinal() in days or meant < today)
            if meant and is_known and condition.workflow in night.workflows:
                wanted[meant].add(night.workflows[condition.workflow].id)
    for day, ids in wanted.items():
        night.results |= {(id, day): result for id, result in _results_for(ids, day, decisions).items()}
    dates |= {order.date for order in night.orders}
    night.posted = set(models.PostedEvent.objects.filter(order_date__in=dates).values_list("name", "order_date"))


def _results_for(ids: Collection[int], day: date, decisions: Decisions) -> dict[int, Result]:
    newest = plan.results_for_date(ids, day)
    # A purge stores the result before it deletes anything, so reading it last misses nothing.
    newest += models.PurgedResult.objects.filter(order_date=day).values_list("workflow_id", "order_id", "outcome")
    outcomes = {workflow: outcome for workflow, _, outcome in sorted(newest, key=lambda row: row[1])}
    results = {}
    for id in ids:
        listed = catalog.listed[id]
        if id in outcomes:
            results[id] = _RESULT_OF_OUTCOME[outcomes[id]]
        elif listed.workflow.outline.scheduled and all(
            decisions.is_skipped(id, each) for each in listed.starts_on(day)
        ):
            results[id] = Result.NOT_PLANNED
        else:
            results[id] = Result.NO_ORDER
    return results


_RESULT_OF_OUTCOME: dict[str | None, Result] = {
    None: Result.OPEN,
    Outcome.SUCCESSFUL: Result.SUCCEEDED,
    Outcome.FAILED: Result.UNSUCCESSFUL,
}


def _add_surroundings(night: Night) -> None:
    night.resources = {each.name: each.definition for each in models.Resource.objects.all()}
    night.breakers = set(models.Breaker.objects.values_list("workflow_id", "job"))
    for hold in models.Hold.objects.filter(ended=False):
        end = hold.ends_at.timestamp() if hold.ends_at else None
        night.holds.append(Hold(hold.workflow, hold.resource, hold.starts_at.timestamp(), end, hold.reason))
    night.workstations = [
        Workstation(each.name, each.pools, each.slots, each.takes_work) for each in models.Workstation.objects.all()
    ]
