"""Which workflows a principal may see. Every query narrows its rows through this module."""

from collections.abc import Collection
from typing import Any, TypeVar

from django.db.models import QuerySet

from orchestration.models import ErrorEntry, Order, Rule, Run, Workflow
from orchestration.principal import Principal, Right

from .indexes import without_index

Rows = TypeVar("Rows", bound=QuerySet[Any, Any])


def visible_workflow_ids(who: Principal) -> Collection[int] | None:
    """Returns the ids of the workflows that `who` may see, or None for all of them."""
    return workflow_ids_with(who, Right.VIEW)


def workflow_ids_with(who: Principal, right: Right) -> Collection[int] | None:
    """Returns the ids of the workflows to which `who` has this right, or None for all of them."""
    if who.role.right >= right:
        return None
    return frozenset[int]().union(*(each.workflow_ids for each in who.memberships if each.right >= right))


def visible(who: Principal, rows: Rows, column: str = "workflow_id") -> Rows:
    """Keeps the rows that belong to a workflow which `who` may see. `column` holds the workflow's id.

    In the long tables the check is made row by row, so the query takes the same index as an admin's. Otherwise the
    database might read a team's whole history to find one order. A list that has no other filter needs
    `indexes.newest_with` on the workflow.
    """
    ids = visible_workflow_ids(who)
    if ids is None:
        return rows
    if rows.model in (Order, Run, ErrorEntry) or column == "order__workflow_id":
        return rows.filter(without_index(column, ids))
    return rows.filter(**{f"{column}__in": ids})


def visible_rules(who: Principal) -> QuerySet[Rule]:
    """A member sees the rules of their teams. Removed rules are included."""
    if sees_everything(who):
        return Rule.objects.all()
    return Rule.objects.filter(version__team__in=[team.name for team in who.teams_with(Right.VIEW)])


def visible_workflows(who: Principal) -> QuerySet[Workflow]:
    """Includes removed workflows, whose history is kept."""
    return visible(who, Workflow.objects.all(), "id")


def sees_everything(who: Principal) -> bool:
    return visible_workflow_ids(who) is None
