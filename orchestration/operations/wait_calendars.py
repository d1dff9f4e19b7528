"""Makes a change to a calendar count for the orders that are waiting already."""

from collections.abc import Collection
from datetime import date

from orchestration.db import time
from orchestration.engine import StepGraph
from orchestration.engine.waits import WAIT_LIMITS, WaitKind, condition_at
from orchestration.language import ClockTime, TimeCondition, WorkflowCondition
from orchestration.models import Wait
from orchestration.models.calendars import calendar_of
from orchestration.models.workflows import graph_of

KINDS = [kind.value for kind in (WaitKind.WORKFLOW, WaitKind.TIME, WaitKind.APPROVAL, *WAIT_LIMITS)]


def calendars_changed(names: Collection[str]) -> None:
    """Call it in the transaction that has stored them. The waits of one step and date change together."""
    if not names:
        return
    waits = Wait.objects.filter(kind__in=KINDS, order__version__data__calendar__in=list(names))
    for version, day, kind, step in waits.values_list("order__version", "order__order_date", "kind", "step").distinct():
        if changes := _changes(graph_of(version), day, WaitKind(kind), step):
            Wait.objects.filter(order__version=version, order__order_date=day, kind=kind, step=step).update(**changes)


def _changes(graph: StepGraph, day: date, kind: WaitKind, step: str) -> dict[str, object]:
    due: float | ClockTime | None = None
    if kind is WaitKind.APPROVAL:
        due = approval.timeout if step and (approval := graph.nodes[step].approval) else None
    elif kind in WAIT_LIMITS and (wait := graph.nodes[step].wait):
        due = wait.deadline if kind is WaitKind.WAIT_DEADLINE else wait.timeout
    elif isinstance(condition := condition_at(graph, step), TimeCondition):
        due = condition.time
    elif isinstance(condition, WorkflowCondition) and condition.date == "previous":
        return {"resource": "", "look_at": time.now()}  # The next look finds out anew which day is meant.
    return {"due_at": calendar_of(graph.workflow).moment_of(due, day)} if isinstance(due, ClockTime) else {}
