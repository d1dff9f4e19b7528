"""The figures behind `/metrics`. Each row holds a gauge's labels and then its value."""

from datetime import datetime

from django.db.models import Sum

from orchestration.engine.states import RunState
from orchestration.models import CauseCount, NextStart, OrderCount, Run
from orchestration.principal import Principal

from .visibility import visible, visible_workflows


def orders_by_workflow_and_state(who: Principal) -> list[tuple[str, str, int]]:
    counts = visible(who, OrderCount.objects.filter(hour=0))
    return list(counts.values_list("workflow__name", "name").annotate(Sum("count")))


def errors_by_workflow_and_phase(who: Principal) -> list[tuple[str, str, int]]:
    return list(visible(who, CauseCount.totals()).values_list("workflow__name", "phase").annotate(Sum("count")))


def workflows_enabled(who: Principal) -> list[tuple[str, bool]]:
    return list(visible_workflows(who).filter(retired=False).values_list("name", "enabled"))


def oldest_ready_run_at(who: Principal) -> datetime | None:
    ready = visible(who, Run.objects.filter(state=RunState.READY.value))
    return ready.order_by("id").values_list("created_at", flat=True).first()


def next_scheduled_start_at(who: Principal) -> datetime | None:
    return visible(who, NextStart.objects.order_by("due_at")).values_list("due_at", flat=True).first()
