from dataclasses import dataclass
from datetime import datetime
from typing import Annotated, Any
from zoneinfo import ZoneInfo

from django.db.models import TextField
from django.db.models.fields.json import KeyTextTransform
from django.db.models.functions import Cast

from orchestration.language import Schedule
from orchestration.models import NextStart, Rule, Workflow
from orchestration.queries.definitions import workflow_named
from orchestration.queries.errors import workflows_like

from .paging import Column, Page, page

_DESCRIPTION = Cast(KeyTextTransform("description", "version__data"), TextField())


@dataclass
class StartTime:
    at: datetime  # in its zone
    timezone: str
    cron: str


@dataclass
class WorkflowRecord:
    id: int
    name: str
    description: Annotated[str, Column(_DESCRIPTION, lambda text: text or "")]
    version: Annotated[int, Column("version__number")]
    enabled: bool
    disabled_because: str
    next_starts: Annotated[list[StartTime], Column("id", lambda _: [])]


@dataclass
class RuleRecord:
    id: int
    name: str
    version: Annotated[int, Column("version__number")]
    match: Annotated[dict[str, Any], Column("version__data__match")]
    paused: bool
    stage: str
    due_at: datetime
    probe_at: datetime | None
    probe_passed: bool
    probe_output: str
    restarted: int


def ids_named(pattern: str) -> list[int]:
    """The workflows that a name or a glob stands for. A name that is none is refused."""
    found = workflows_like(pattern)
    return found if found or set(pattern) & set("*?[") else [workflow_named(pattern, retired_too=True).id]


def next_start(schedule: Schedule, at: datetime) -> StartTime:
    return StartTime(at.astimezone(ZoneInfo(schedule.timezone)), schedule.timezone, schedule.cron)


def listing(pattern: str, limit: int, cursor: int | None) -> Page[WorkflowRecord]:
    rows = Workflow.objects.filter(id__in=ids_named(pattern)) if pattern else Workflow.objects.all()
    found = page(WorkflowRecord, rows.filter(retired=False), limit, cursor, newest_first=False)
    by_id = {each.id: each for each in found.items}
    next_starts = NextStart.objects.filter(workflow_id__in=by_id).order_by("due_at")
    columns = "workflow_id", "workflow__version__data__schedule", "index", "due_at"
    for workflow, schedules, index, due_at in next_starts.values_list(*columns):
        by_id[workflow].next_starts.append(next_start(Schedule.model_validate(schedules[index]), due_at))
    return found


def rules(limit: int, cursor: int | None) -> Page[RuleRecord]:
    return page(RuleRecord, Rule.objects.filter(retired=False), limit, cursor, newest_first=False)
