"""What went wrong on one business day, and what people did about it. The report of the night lists this."""

from collections.abc import Collection
from datetime import date
from typing import NamedTuple

from django.db.models import Count, Min

from orchestration.models import HistoryLine
from orchestration.principal import Principal

from .other_orders import as_seen_by
from .visibility import visible

TROUBLE = ("failed", "wait_overdue", "wait_stuck", "deadline_missed", "rule_gave_up", "disabled_workflow")
ACTIONS = (
    "resumed",
    "skipped",
    "restarted",
    "restarted_by_rule",
    "confirmed",
    "rerun_requested",
    "wait_released",
    "suspended",
    "cancelled",
    "resubmitted",
    "priority_set",
)


class LogLine(NamedTuple):
    workflow: str
    first: HistoryLine
    times: int  # It happened so often in that workflow, so an outage of 3,000 orders is one line.


def day_log(who: Principal, day: date, workflows: Collection[str] | None, count: int) -> list[LogLine]:
    """Returns the oldest `count` lines, of these workflows or with None of all."""
    lines = visible(who, HistoryLine.objects.filter(order__order_date=day), "order__workflow_id")
    if workflows is not None:
        lines = lines.filter(order__workflow__name__in=workflows)
    # An action's data holds its reason, which a reader of the report wants to see each time.
    trouble = lines.filter(kind__in=TROUBLE).values("order__workflow__name", "kind")
    actions = lines.filter(kind__in=ACTIONS).values("order__workflow__name", "kind", "actor", "data")
    found = sorted(
        (group["first"], group["order__workflow__name"], group["times"])
        for groups in (trouble, actions)
        for group in groups.annotate(first=Min("id"), times=Count("id")).order_by("first")[:count]
    )[:count]
    firsts = HistoryLine.objects.in_bulk([first for first, _, _ in found])
    firsts = {line.id: line for line in as_seen_by(who, list(firsts.values()))}
    return [LogLine(workflow, firsts[first], times) for first, workflow, times in found if first in firsts]
