"""`/metrics`, for Prometheus. Each figure is read from the database, so every web process gives the same."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from typing import Any

from django.db.models import Max, Sum
from django.http import HttpRequest, HttpResponse
from django.views.decorators.http import require_safe

from notifications.models import Destination
from orchestration.db import time
from orchestration.engine.states import RunState
from orchestration.models import CauseCount, NextStart, OrderCount, Run, Workflow

from .api.access import VIEWER
from .api.formats import ask_for_token
from .records import workstations

Gauge = tuple[str, str, Sequence[str], Iterable[Sequence[Any]]]  # name, help, labels, rows of labels and a value


def _age(moment: datetime | None) -> list[list[float]]:
    return [[max(0.0, (time.now() - moment).total_seconds()) if moment else 0.0]]


def _gauges() -> Iterator[Gauge]:
    orders = OrderCount.objects.filter(hour=0).values_list("workflow__name", "name").annotate(Sum("count"))
    yield "orders", "Orders in each state.", ["workflow", "state"], orders
    errors = CauseCount.totals().values_list("workflow__name", "phase").annotate(Sum("count"))
    yield "errors", "Failures that wait for a person.", ["workflow", "phase"], errors
    enabled = Workflow.objects.filter(retired=False).values_list("name", "enabled")
    yield "workflow_enabled", "1 unless the workflow is disabled.", ["workflow"], enabled

    ready = Run.objects.filter(state=RunState.READY.value).order_by("id").values_list("created_at", flat=True)
    yield "oldest_ready_run_seconds", "How long the oldest ready run has waited.", [], _age(ready.first())
    due = NextStart.objects.order_by("due_at").values_list("due_at", flat=True)
    yield "schedule_lag_seconds", "How far the most overdue schedule is behind.", [], _age(due.first())
    failures = Destination.objects.values_list("label").annotate(Max("failures"))
    yield "delivery_failures", "Failures in a row of the mail server or a channel.", ["destination"], failures

    stations = workstations.listing()
    yield "workers_online", "Workers whose clock ticks.", [], [[sum(each.online for each in stations)]]
    for name, meaning in (
        ("online", "1 while the workstation renews its lease."),
        ("draining", "1 while the workstation is told to take no new runs."),
        ("slots", "Jobs that the workstation can run at once."),
        ("running", "Jobs that the workstation runs now."),
    ):
        yield f"workstation_{name}", meaning, ["workstation"], [(each.name, getattr(each, name)) for each in stations]


class _Collector:
    def collect(self) -> Iterator[Any]:
        from prometheus_client.core import GaugeMetricFamily

        for name, meaning, labels, rows in _gauges():
            family = GaugeMetricFamily(f"orchmon_{name}", meaning, labels=labels)
            for *values, figure in rows:
                family.add_metric(values, float(figure))
            yield family


@require_safe
def metrics(request: HttpRequest) -> HttpResponse:
    # Imported late: most installations are never scraped, and need not hold it in memory.
    from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

    if not VIEWER(request):
        return ask_for_token(request)
    return HttpResponse(generate_latest(_Collector()), content_type=CONTENT_TYPE_LATEST)
