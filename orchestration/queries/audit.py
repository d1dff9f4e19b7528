"""The audit record. People see the rows of the workflows that they may view, and only admins see the others."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

from django.db.models import Q, QuerySet

from orchestration.models import AuditRecord, Workflow
from orchestration.principal import Principal, Role
from orchestration.store.audit import actors

from .filters import expand_globs, selected_workflow_ids, without_blanks
from .indexes import newest_with, without_index
from .paging import Page, PageRequest, in_order, page_of_ids
from .scanning import FIRST_DEPTH, Period, end_of_scan
from .visibility import visible

ROWS_AT_ONCE = 2000


@dataclass(frozen=True)
class AuditFilter:
    actors: Sequence[str] = ()
    actions: Sequence[str] = ()
    workflows: Sequence[str] = ()
    orders: Sequence[int] = ()
    since: datetime | None = None
    until: datetime | None = None
    must_exist: bool = True


def _records(who: Principal) -> QuerySet[AuditRecord]:
    rows = AuditRecord.objects.all()
    return rows if who.has_role(Role.ADMIN) else visible(who, rows.filter(workflow__isnull=False))


def list_records(who: Principal, wanted: AuditFilter, request: PageRequest) -> Page[AuditRecord]:
    """Lists rows newest first."""
    page = page_of_ids(_search(who, wanted), request)
    return page.with_items(in_order(_records(who).select_related("workflow"), page.items))


def all_records(who: Principal, wanted: AuditFilter, columns: Sequence[str]) -> Iterator[list[tuple[Any, ...]]]:
    """Yields these columns of all rows that match, newest first, in batches. A bad filter is refused at once.

    Each batch has a short query of its own, so a slow reader holds neither memory nor a transaction.
    """
    rows = _search(who, wanted, for_export=True)

    def batches(request: PageRequest) -> Iterator[list[tuple[Any, ...]]]:
        while True:
            older = rows if request.cursor is None else rows.filter(id__lt=request.cursor)
            found = list(older.values_list("id", *columns)[: request.size])
            yield [row[1:] for row in found]
            if len(found) < request.size:
                return
            request = replace(request, cursor=found[-1][0])

    return batches(PageRequest(ROWS_AT_ONCE))


def _search(who: Principal, wanted: AuditFilter, for_export: bool = False) -> QuerySet[AuditRecord]:
    """The index of the rarest filter gives the rows, and the other filters are checked row by row."""
    given: dict[str, Collection[object] | None] = {
        "order_id": set(wanted.orders) or None,
        "workflow_id": selected_workflow_ids(who, wanted.workflows, wanted.must_exist),
        "actor": expand_globs(wanted.actors, actors),
        "action": without_blanks(wanted.actions) or None,
    }
    filters = {column: list(values) for column, values in given.items() if values is not None}
    rows = AuditRecord.objects.filter(Period("at", wanted.since, wanted.until).along_ids(AuditRecord)).order_by("-id")
    # An index gives the rows of one value in sequence. For several, each batch of an export would sort them anew.
    options = {
        column: newest_with(rows, column, values)
        for column, values in filters.items()
        if not (for_export and len(values) > 1)
    }
    chosen = next(iter(options), None)
    if len(options) > 1 and chosen != "order_id":
        chosen = min(options, key=lambda column: end_of_scan(options[column], FIRST_DEPTH) or 0)
    rest = [without_index(column, values) for column, values in filters.items() if column != chosen]
    if not (who.has_role(Role.ADMIN) or "workflow_id" in filters):
        rest.append(Q(workflow__isnull=False))
    return (options[chosen] if chosen else rows).filter(*rest)


def recent_changes(who: Principal, workflow: Workflow, count: int) -> list[AuditRecord]:
    """Returns who last changed the workflow or its settings, newest first."""
    return list(_records(who).filter(workflow=workflow, kind="workflow").order_by("-id")[:count])
