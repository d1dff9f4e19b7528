"""Notifications name their workflow and hold no id of it, so the shared filters are applied to them by name."""

from collections.abc import Collection
from typing import Any, TypeVar

from django.db.models import QuerySet

from orchestration.principal import Principal
from orchestration.queries.filters import selected_workflows

Rows = TypeVar("Rows", bound=QuerySet[Any, Any])


def of_workflows(who: Principal, rows: Rows, wanted: Collection[str] = (), must_exist: bool = True) -> Rows:
    """Keeps the notifications, series or job settings of the wanted workflows that `who` may see."""
    selected = selected_workflows(who, wanted, must_exist)
    return rows if selected is None else rows.filter(workflow__in=list(selected.values()))
