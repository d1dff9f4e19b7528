"""The workflows, by folder."""

from collections import Counter
from dataclasses import dataclass
from datetime import datetime
from zoneinfo import ZoneInfo

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils.safestring import SafeString

from console.accounts.access import principal_of
from orchestration.engine.states import OPEN, OrderState
from orchestration.models import Workflow
from orchestration.queries.workflows import (
    ListedWorkflow,
    RecentOrder,
    WorkflowFilter,
    WorkflowIndex,
    list_workflows,
    recent_orders,
)

from .. import charts, params
from ..folders import folder_tree
from ..looks import LOOKS, order_look

ORDERS_IN_STRIP = 15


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
    who, folders = principal_of(request), params.texts(request, "folder")
    index, folder = WorkflowIndex(who), next(iter(folders), "")
    names, search = params.texts(request, "workflow"), params.text(request, "q")
    only_removed = bool(params.text(request, "removed"))
    # Whoever asks for a workflow by its name finds it, also if it was removed.
    removed = None if (names or search) and not only_removed else only_removed
    wanted = WorkflowFilter(names, folders, search, must_exist=False, removed=removed)
    page = list_workflows(who, wanted, params.page_request(request), by_name=True, index=index)
    stored = [each.id for each in index.workflows.values() if not each.retired]
    context = {
        "rows": _rows(page.items, index),
        "page": page,
        "folders": folder_tree(index, Counter(stored), folder),
        "folder": folder,
        "stored": len(stored),
        "removed": len(index.workflows) - len(stored),
        "only_removed": only_removed,
        "day": charts.last_day(who, index.select([], folders, must_exist=False)),
    }
    return render(request, "workflows/list.html", context)


def _rows(listed: list[ListedWorkflow], index: WorkflowIndex) -> list[Row]:
    opened, failed = index.counts.by_workflow(OPEN), index.counts.by_workflow([OrderState.FAILED])
    recent = recent_orders(index.who, [each.workflow.id for each in listed], ORDERS_IN_STRIP)
    rows = []
    for each in listed:
        id = each.workflow.id
        rows.append(row := Row(each.workflow, each.description, _strip(recent[id]), opened[id], failed[id]))
        for start in each.next_starts[:1]:
            row.due_at, row.next_start = start.at, with_decision(in_zone(start.at, start.timezone), start.decision)
    return rows


def with_decision(start: str, decision: str | None) -> str:
    return f"{start} ({'started early' if decision == 'started' else decision})" if decision else start


def in_zone(moment: datetime, zone: str) -> str:
    local = moment.astimezone(ZoneInfo(zone))
    return f"{local:%a} {local.day} {local:%b %Y %H:%M}{f':{local:%S}' if local.second else ''} {zone}"


def _strip(orders: list[RecentOrder]) -> SafeString:
    """Draws each order as a coloured mark."""
    looks = ((order.id, LOOKS[order_look(order.state, order.outcome)]) for order in orders)
    return SafeString("".join(f'<i class="{look.tone}" title="Order {id}: {look.word}"></i>' for id, look in looks))
