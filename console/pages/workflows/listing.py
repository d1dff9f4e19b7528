"""The workflows, by folder."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from datetime import datetime
from zoneinfo import ZoneInfo

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils.safestring import SafeString

from orchestration.db import sql
from orchestration.engine.states import OPEN
from orchestration.models import NextStart, Workflow

from .. import charts, paging, params
from ..catalogue import Catalogue
from ..looks import LOOKS, order_look

STRIP = 15


@dataclass
class Row:
    workflow: Workflow
    description: str
    strip: SafeString
    open: int
    failed: int
    next_start: str = ""
    due_at: datetime | None = None


def listing(request: HttpRequest) -> HttpResponse:
    catalogue, folder = Catalogue(), params.text(request, "folder")
    stored = {id for id, each in catalogue.workflows.items() if not each.retired}
    inside = catalogue.named(folder=folder)
    ids = [each.id for each in catalogue.containing(params.text(request, "q")) if each.id in stored]
    ids = [id for id in ids if inside is None or id in inside]
    skipped = params.number(request, "before") or 0
    context = {
        "rows": _rows(ids[skipped : skipped + paging.PAGE], catalogue),
        "page": paging.Page([], skipped + paging.PAGE if skipped + paging.PAGE < len(ids) else None),
        "folders": catalogue.folders(Counter(stored), folder),
        "folder": folder,
        "stored": len(stored),
        "day": charts.last_day(inside),
    }
    return render(request, "workflows/list.html", context)


def _rows(ids: list[int], catalogue: Catalogue) -> list[Row]:
    opened, failed, strips = catalogue.by_workflow(OPEN), catalogue.by_workflow(["failed"]), strips_of(ids)
    workflows = Workflow.objects.filter(id__in=ids).order_by("name")
    # Two keys of each definition, rather than 50 whole plans.
    keys = workflows.values_list("id", "version__data__description", "version__data__schedule")
    about = {id: (description or "", schedules) for id, description, schedules in keys}
    rows = {
        each.id: Row(each, about[each.id][0], strips[each.id], opened[each.id], failed[each.id]) for each in workflows
    }
    for next_start in NextStart.objects.filter(workflow_id__in=ids).order_by("-due_at"):
        row, schedules = rows[next_start.workflow_id], about[next_start.workflow_id][1] or []
        for schedule in schedules[next_start.index : next_start.index + 1]:
            row.due_at, row.next_start = next_start.due_at, in_zone(next_start.due_at, schedule["timezone"])
    return list(rows.values())


def in_zone(moment: datetime, zone: str) -> str:
    local = moment.astimezone(ZoneInfo(zone))
    return f"{local:%a} {local.day} {local:%b %H:%M} {zone}"


def strips_of(workflows: list[int]) -> dict[int, SafeString]:
    """Each one's last orders as marks, oldest first. Children count as their root."""
    marks = defaultdict(list)
    recent = paging.last_rows("orchestration_order", "workflow_id", workflows, ["root_id", "id"], STRIP * 2)
    roots = "SELECT workflow_id, id, state, outcome FROM orchestration_order WHERE id IN {ids}"
    for workflow, order, state, outcome in sorted(sql.query(roots, {root or id for root, id in recent})):
        look = LOOKS[order_look(state, outcome)]
        marks[workflow].append(f'<i class="{look.tone}" title="Order {order}: {look.word}"></i>')
    return {id: SafeString("".join(marks[id][-STRIP:])) for id in workflows}
