"""Lists of workflows."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

from django.db.models import F, OuterRef, Subquery, TextField
from django.db.models.fields.json import KeyTextTransform
from django.db.models.functions import Cast

from orchestration.models import Calendar, NextStart, Order, StartDecision, Workflow
from orchestration.models.calendars import definitions_of
from orchestration.principal import Principal
from orchestration.store import reports

from .counts import OrderCounts, order_counts
from .families import callees_above
from .filters import is_glob, matches, selected_workflow_ids, without_blanks
from .paging import Page, PageRequest, page_by_position, page_oldest_first
from .visibility import visible, visible_workflows


class WorkflowHeading(NamedTuple):
    id: int
    name: str
    disabled_because: str
    retired: bool


class WorkflowIndex:
    """The names and order counts of all workflows that a principal may see. A request reads each at most once."""

    def __init__(self, who: Principal) -> None:
        self.who = who

    @cached_property
    def workflows(self) -> dict[int, WorkflowHeading]:
        """They are keyed by id and ordered by name. Removed workflows are included."""
        rows = visible_workflows(self.who).order_by("name").values_list(*WorkflowHeading._fields)
        return {each.id: each for each in map(WorkflowHeading._make, rows)}

    @cached_property
    def counts(self) -> OrderCounts:
        return order_counts(self.who)

    @property
    def names(self) -> list[str]:
        return [each.name for each in self.workflows.values()]

    def select(self, names: Collection[str], folders: Collection[str], must_exist: bool) -> set[int] | None:
        """Returns the ids of the workflows that pass both filters, or None if no workflow is to be left out."""
        named = selected_workflow_ids(self.who, names, must_exist)
        if not (prefixes := tuple(f"{folder}/" for folder in without_blanks(folders))):
            return None if named is None else set(named)
        inside = {each.id for each in self.workflows.values() if each.name.startswith(prefixes)}
        return inside if named is None else inside.intersection(named)

    def search(self, text: str) -> list[WorkflowHeading]:
        """Returns the workflows whose name contains `text`, or fits it if it has a `*`, in any letter case."""
        text = text.casefold()
        if is_glob(text):
            return [each for each in self.workflows.values() if matches(each.name.casefold(), [text])]
        return [each for each in self.workflows.values() if text in each.name.casefold()]


@dataclass(frozen=True)
class WorkflowFilter:
    names: Sequence[str] = ()
    folders: Sequence[str] = ()
    search: str = ""
    must_exist: bool = True
    removed: bool | None = False  # With None, those that were removed are listed among the others.


@dataclass
class StartTime:
    at: datetime  # This is in the schedule's own zone.
    timezone: str
    cron: str
    decision: str | None = None  # A person has skipped it, held it or started it early.


@dataclass
class ListedWorkflow:
    workflow: Workflow
    description: str
    version: int
    next_starts: list[StartTime] = field(default_factory=list)  # There is one for each schedule, soonest first.


def list_workflows(
    who: Principal,
    wanted: WorkflowFilter,
    request: PageRequest,
    by_name: bool = False,
    index: WorkflowIndex | None = None,
) -> Page[ListedWorkflow]:
    """Lists workflows, oldest first or by name."""
    index, workflows = index or WorkflowIndex(who), visible_workflows(who)
    if wanted.removed is not None:
        workflows = workflows.filter(retired=wanted.removed)
    if (selected := index.select(wanted.names, wanted.folders, wanted.must_exist)) is not None:
        workflows = workflows.filter(id__in=selected)
    if wanted.search:
        workflows = workflows.filter(id__in=[each.id for each in index.search(wanted.search)])
    # A few keys of each definition are much cheaper to read than a page of whole definitions.
    description = Cast(KeyTextTransform("description", "version__data"), TextField())
    calendar = Cast(KeyTextTransform("calendar", "version__data"), TextField())
    found = workflows.annotate(
        text=description, number=F("version__number"), schedules=F("version__data__schedule"), calendar=calendar
    )
    page = (
        page_by_position(found.order_by("name"), request)
        if by_name
        else page_oldest_first(found.order_by("id"), request)
    )
    rows: list[Any] = page.items
    listed = {each.id: ListedWorkflow(each, each.text or "", each.number) for each in rows}
    schedules = {each.id: [{"calendar": each.calendar} | keys for keys in each.schedules or []] for each in rows}
    names = {keys["calendar"] for each in schedules.values() for keys in each if "timezone" not in keys}
    calendars = definitions_of(Calendar.objects.filter(name__in=names))
    enabled = [each.id for each in rows if each.enabled]
    next_starts = NextStart.objects.filter(workflow_id__in=enabled, due_at__lt=NextStart.NEVER).order_by("due_at")
    decisions = StartDecision.objects.filter(workflow_id=OuterRef("workflow_id"), planned_start=OuterRef("due_at"))
    for start in next_starts.annotate(decision=Subquery(decisions.values("kind"))):
        # The slice is empty if the workflow lost this schedule between the two queries.
        for schedule in schedules[start.workflow_id][start.index : start.index + 1]:
            zone = schedule.get("timezone") or calendars[schedule["calendar"]].timezone
            at = start.due_at.astimezone(ZoneInfo(zone))
            listed[start.workflow_id].next_starts.append(StartTime(at, zone, schedule["cron"], start.decision))
    return page.with_items(list(listed.values()))


def workflow_names(who: Principal) -> list[str]:
    """Returns the names of the workflows that are not removed, sorted."""
    return list(visible_workflows(who).filter(retired=False).order_by("name").values_list("name", flat=True))


class RecentOrder(NamedTuple):
    id: int
    state: str
    outcome: str | None


def recent_orders(who: Principal, workflow_ids: Collection[int], count: int) -> dict[int, list[RecentOrder]]:
    """Returns each workflow's last `count` orders, oldest first. A branch counts as the order that it belongs to."""
    newest = reports.newest_orders_of_workflows(workflow_ids, count * 2)
    callees = callees_above(who, [id for id, root in newest if root])
    roots = {callees.get(id) or root or id for id, root in newest}
    orders = visible(who, Order.objects.filter(id__in=roots)).order_by("id")
    found = defaultdict(list)
    for workflow, *order in orders.values_list("workflow_id", *RecentOrder._fields):
        found[workflow].append(RecentOrder._make(order))
    return {id: found[id][-count:] for id in workflow_ids}
