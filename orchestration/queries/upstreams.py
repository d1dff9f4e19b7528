"""How the thing stands that a `workflow` or `event` condition waits for. Workers and pages judge it alike.

These functions take no principal. A page must check that its reader may see the awaited workflow.
"""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from enum import Enum, auto
from typing import NamedTuple

from django.db.models import Exists, F, Max, OuterRef, Q, QuerySet

from orchestration import language
from orchestration.engine import history
from orchestration.engine.states import FINAL, Outcome
from orchestration.engine.waits import WaitKind
from orchestration.language import Fork, WorkflowCondition
from orchestration.language.dates import FIRST_DAY
from orchestration.models import HistoryLine, Order, PostedEvent, PurgedResult, Workflow
from orchestration.models.calendars import calendar_of, calendars_for
from orchestration.models.workflows import graph_of
from orchestration.store import StoredOrder, conditions, reports
from orchestration.store.signals import AwaitedEvent
from orchestration.store.signals import Upstream as Upstream

from .planned_starts import is_skipped, without_skipped

PLANNED_LOOK_BACK = timedelta(days=40)  # For `date: latest`, an older start counts only if it got an order.
SCHEDULERS_LAG = timedelta(seconds=5)


class Progress(Enum):
    MET = auto()
    UNDER_WAY = auto()  # Its order is open.
    ENDED = auto()  # Its order has ended without meeting the condition.
    RESUBMITTED = auto()  # Another order stands in for the awaited one.
    TO_COME = auto()  # There is no order yet, or the event has not been posted.
    NOT_PLANNED = auto()
    DISABLED = auto()
    REMOVED = auto()


@dataclass(frozen=True)
class Standing:
    progress: Progress
    name: str  # This is the workflow's or the event's.
    date: str
    order_id: int | None = None
    state: str = ""  # This is the order's state in a few words.
    purged: bool = False
    planned_at: datetime | None = None

    @property
    def problem(self) -> str:
        """Says why the wait will not end without a person, and what to do. It is empty if there is no such cause."""
        no_order = f"and has no order for {self.date}"
        match self.progress:
            case Progress.ENDED:
                again = f"Submit it for {self.date}" if self.purged else "Resubmit that order"
                return f"order {self.order_id} of {self.name} {self.state}. {again}, or release this one"
            case Progress.NOT_PLANNED:
                return f"{self.name} is not planned {no_order}. Submit one, or release this order"
            case Progress.DISABLED:
                return f"{self.name} is disabled {no_order}. Enable it and submit one, or release this order"
            case Progress.REMOVED:
                return f"{self.name} was removed {no_order}. Apply it and submit one, or release this order"
        return ""


class _Start(NamedTuple):
    start_at: datetime
    id: int
    order_date: date


class _Result(NamedTuple):
    id: int
    state: str
    outcome: str | None
    version_id: int


def standing_of(kind: str, resource: str) -> Standing:
    """Takes those of a wait for a workflow or an event."""
    return Standings()[kind, resource]


class Standings(dict[tuple[str, str], Standing]):
    """Reads the standing for each kind and resource once."""

    def __missing__(self, key: tuple[str, str]) -> Standing:
        self.read([key])
        return self[key]

    def read(self, keys: Collection[tuple[str, str]]) -> None:
        """Reads many with about as few queries as one."""
        events = {key: AwaitedEvent.from_resource(key[1]) for key in keys if key[0] == WaitKind.EVENT}
        upstreams = {key: Upstream.from_resource(key[1]) for key in keys if key not in events}
        if events:
            self.update(zip(events, _event_standings(events.values()), strict=True))
        if upstreams:
            self.update(zip(upstreams, _workflow_standings(upstreams.values()), strict=True))


def _event_standings(events: Collection[AwaitedEvent]) -> Iterator[Standing]:
    rows = PostedEvent.objects.filter(
        name__in={each.name for each in events}, order_date__in={each.date for each in events}
    )
    posted = {AwaitedEvent(each.order_date.isoformat(), each.name): each.order_id for each in rows}
    for event in events:
        yield Standing(Progress.MET if event in posted else Progress.TO_COME, event.name, event.date, posted.get(event))


def _workflow_standings(upstreams: Collection[Upstream]) -> Iterator[Standing]:
    workflows = Workflow.objects.in_bulk({each.workflow_id for each in upstreams})
    resubmissions = _resubmissions_of({each.order_id for each in upstreams if each.order_id})
    orders = _awaited_orders(upstreams)
    jobs = {
        each: jobs_that_succeeded(order.id, each.workflow_id, order.version_id)
        for each, order in orders.items()
        if each.job
    }
    # A purge stores the result before it deletes anything, so reading it last misses nothing.
    rows = PurgedResult.objects.filter(workflow_id__in=workflows, order_date__in={each.date for each in upstreams})
    purged = {(each.workflow_id, each.order_date.isoformat()): each for each in rows}
    for upstream in upstreams:
        workflow, order = workflows[upstream.workflow_id], orders.get(upstream)
        kept = purged.get((workflow.id, upstream.date))
        if again := resubmissions.get(upstream.order_id):
            yield Standing(Progress.RESUBMITTED, workflow.name, upstream.date, again)
        elif kept and kept.order_id >= (order.id if order else upstream.order_id):
            result = _Result(kept.order_id, kept.state, kept.outcome, 0)
            yield _standing_of_order(workflow, upstream, result, kept.succeeded_jobs, purged=True)
        elif order:
            yield _standing_of_order(workflow, upstream, order, jobs.get(upstream, []))
        else:
            yield _standing_without_order(workflow, upstream.date)


def _awaited_orders(upstreams: Collection[Upstream]) -> dict[Upstream, _Result]:
    """Leaves out those whose order does not exist."""
    ids = reports.newest_orders_up_to({(each.workflow_id, each.date) for each in upstreams if not each.order_id})
    orders = Order.objects.filter(id__in=ids | {each.order_id for each in upstreams}).order_by("id")
    found = {}
    for workflow_id, day, *columns in orders.values_list("workflow_id", "order_date", *_Result._fields):
        order = _Result(*columns)
        # The id 0 stands for the date's newest order, which is the last of these rows.
        found[workflow_id, day.isoformat(), order.id] = found[workflow_id, day.isoformat(), 0] = order
    keys = {each: (each.workflow_id, each.date, each.order_id) for each in upstreams}
    return {each: found[key] for each, key in keys.items() if key in found}


def jobs_that_succeeded(order_id: int, workflow_id: int, version_id: int) -> list[str]:
    """Includes the jobs in the branches of its forks."""
    forks = (node for node in graph_of(version_id).nodes.values() if isinstance(node.step, Fork))
    return conditions.succeeded_jobs(order_id, workflow_id, {branch for fork in forks for branch in fork.arms})


def _standing_of_order(
    workflow: Workflow, upstream: Upstream, order: _Result, jobs: list[str], purged: bool = False
) -> Standing:
    if upstream.job in jobs if upstream.job else order.outcome == Outcome.SUCCESSFUL:
        progress, state = Progress.MET, "has succeeded"
    elif order.state not in FINAL:
        progress, state = Progress.UNDER_WAY, f"is {order.state}"
    elif order.state == "cancelled":
        progress, state = Progress.ENDED, "was cancelled"
    else:
        progress = Progress.ENDED
        state = f"has ended without a success of {upstream.job}" if upstream.job else "has ended as failed"
    return Standing(progress, workflow.name, upstream.date, order.id, state, purged)


def _standing_without_order(workflow: Workflow, day: str) -> Standing:
    planned_at = _first_start_for(workflow, date.fromisoformat(day))
    if workflow.graph.workflow.schedule and not planned_at:
        progress = Progress.NOT_PLANNED
    elif workflow.retired:
        progress = Progress.REMOVED
    else:
        progress = Progress.TO_COME if workflow.enabled else Progress.DISABLED
    return Standing(progress, workflow.name, day, planned_at=planned_at)


def _first_start_for(workflow: Workflow, day: date) -> datetime | None:
    """A start that was skipped is not planned."""
    definition = workflow.graph.workflow
    starts = language.starts_between(definition, calendars_for([definition]), day, day)
    start = next(without_skipped(workflow.id, starts), None)
    return start.at if start else None


def upstream_of(order: StoredOrder, condition: WorkflowCondition, workflow_id: int) -> Upstream | None:
    """Finds the date or the order that a condition means. Returns None if there is no such earlier one."""
    job = condition.job or ""
    if condition.date == "same":
        return Upstream(workflow_id, order.date, 0, job)
    if condition.date == "previous":
        day = calendar_of(order.graph.workflow).previous_open_day(date.fromisoformat(order.date))
        return Upstream(workflow_id, day.isoformat(), 0, job) if day else None
    if condition.date == "latest":
        day = _latest_date(workflow_id, date.fromisoformat(order.date))
        return Upstream(workflow_id, day.isoformat(), 0, job) if day else None
    return _start_before(_first_submission_of(order.id), workflow_id, job)


def _latest_date(workflow_id: int, ours: date) -> date | None:
    """Returns the workflow's last date up to ours that has an order, or a start since its schedule was applied."""
    tables = (_top_orders(workflow_id), PurgedResult.objects.filter(workflow_id=workflow_id))
    found = [each.filter(order_date__lte=ours).aggregate(day=Max("order_date"))["day"] for each in tables]
    ordered: date | None = max(filter(None, found), default=None)
    if ordered == ours:
        return ours
    workflow = Workflow.objects.select_related("version").get(id=workflow_id)
    definition = workflow.graph.workflow
    first = max(ordered or FIRST_DAY, max(ours, FIRST_DAY) - PLANNED_LOOK_BACK)
    starts = language.starts_between(definition, calendars_for([definition]), first, ours)
    last_of_each_day = {start.order_date: start for start in starts if start.at >= workflow.version.created_at}
    latest_first = (last_of_each_day[day] for day in sorted(last_of_each_day, reverse=True))
    planned = next(without_skipped(workflow_id, latest_first), None)
    return planned.order_date if planned else ordered


def _start_before(ours: Order, workflow_id: int, job: str) -> Upstream | None:
    """A planned start counts even if its order is late or was never made. A workflow's own starts are its orders."""
    workflow, is_own = Workflow.objects.select_related("version").get(id=workflow_id), workflow_id == ours.workflow_id
    # Two starts that are planned for the same moment do not come before each other, whichever order is made first.
    on_time = None if is_own else _last_start(ours.graph.workflow, ours.start_at - SCHEDULERS_LAG, ours.start_at)
    moment = on_time.at if on_time else ours.start_at
    newest = _newest_order_before(workflow_id, moment, ours)
    # The schedule says nothing about the time before it was applied.
    known_since = max(workflow.version.created_at, newest.start_at) if newest else workflow.version.created_at
    planned = None if is_own else _last_start_not_skipped(workflow, known_since, moment)
    if planned:
        return Upstream(workflow_id, planned.order_date.isoformat(), 0, job)
    return Upstream(workflow_id, newest.order_date.isoformat(), newest.id, job) if newest else None


def _last_start_not_skipped(workflow: Workflow, after: datetime, before: datetime) -> language.Start | None:
    while start := _last_start(workflow.graph.workflow, after, before - timedelta(microseconds=1)):
        if not is_skipped(workflow.id, start.at):
            break
        before = start.at
    return start


def _last_start(definition: language.Workflow, after: datetime, until: datetime) -> language.Start | None:
    timetables = language.timetables_of(definition, calendars_for([definition])) if after < until else []
    starts = [each.start_at(at) for each in timetables if (at := each.last_time_between(after, until))]
    return max(filter(None, starts), default=None)


def _newest_order_before(workflow_id: int, moment: datetime, ours: Order) -> _Start | None:
    """A resubmission is no start of its own. It stands in for the order that it repeats."""
    repeats = HistoryLine.objects.filter(order_id=OuterRef("id"), kind="resubmission")
    earlier = Q(start_at__lt=moment) | Q(start_at=moment, id__lt=ours.id)
    orders = _top_orders(workflow_id).filter(earlier, ~Exists(repeats))
    # Orders without a start time of their own start in the sequence of their ids.
    at_once = orders.filter(start_at=F("submitted_at")).order_by("-id")
    candidates = [
        (at_once if ours.start_at > ours.submitted_at else at_once.filter(id__lt=ours.id)),
        orders.filter(start_at__gt=F("submitted_at")).order_by("-start_at", "-id"),
    ]
    starts = [each.values_list("start_at", "id", "order_date").first() for each in candidates]
    purged = PurgedResult.objects.filter(workflow_id=workflow_id, start_at__lt=moment).order_by(
        "-start_at", "-order_id"
    )
    starts.append(purged.values_list("start_at", "order_id", "order_date").first())
    return max((_Start(*each) for each in starts if each), default=None)


def _first_submission_of(order_id: int) -> Order:
    """Goes from a branch to the order of its fork, and from a resubmission to the order that it repeats."""
    order = Order.objects.get(id=order_id)
    while order.branch and order.parent:
        order = order.parent
    while line := HistoryLine.objects.filter(order=order, kind="resubmission").first():
        assert isinstance(line.entry, history.Resubmission)
        if not (repeated := Order.objects.filter(id=line.entry.of_order).first()):
            break
        order = repeated
    return order


def _resubmissions_of(order_ids: Collection[int]) -> dict[int, int]:
    """Returns the order that last repeated each of these."""
    lines = HistoryLine.objects.filter(order_id__in=order_ids, kind="resubmitted").order_by("id")
    return {line.order_id: line.entry.as_order for line in lines if isinstance(line.entry, history.Resubmitted)}


def _top_orders(workflow_id: int) -> QuerySet[Order]:
    """The children of a fork or for_each never count."""
    return Order.objects.filter(workflow_id=workflow_id, branch="")
