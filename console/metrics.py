"""`/metrics`, for Prometheus. Each figure is read from the database, so every web process gives the same."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from functools import partial
from typing import Any

from django.http import HttpRequest, HttpResponse
from django.views.decorators.http import require_safe

from notifications.queries.deliveries import failed_attempts
from orchestration.db import time
from orchestration.principal import Principal
from orchestration.queries import metrics as figures
from orchestration.queries.holds import list_holds
from orchestration.queries.paging import all_items
from orchestration.queries.resources import list_resources
from orchestration.queries.rules import list_rules
from orchestration.queries.workstations import list_workstations

from .accounts.access import principal_of
from .api.access import VIEWER
from .api.formats import ask_for_token
from .schemas import HoldRecord, WorkstationRecord

# A gauge has a name, a help text, the names of its labels, and rows of labels that each end in a value.
Gauge = tuple[str, str, Sequence[str], Iterable[Sequence[Any]]]


def _age(moment: datetime | None) -> list[list[float]]:
    return [[max(0.0, (time.now() - moment).total_seconds()) if moment else 0.0]]


def _gauges(who: Principal) -> Iterator[Gauge]:
    orders = figures.orders_by_workflow_and_state(who)
    yield "orders", "Orders in each state.", ["workflow", "state"], orders
    errors = figures.errors_by_workflow_and_phase(who)
    yield "errors", "Failures that wait for a person.", ["workflow", "phase"], errors
    enabled = figures.workflows_enabled(who)
    yield "workflow_enabled", "1 unless the workflow is disabled.", ["workflow"], enabled

    yield from _hold_gauges(who)

    ready = figures.oldest_ready_run_at(who)
    yield "oldest_ready_run_seconds", "How long the oldest ready run has waited.", [], _age(ready)
    due = figures.next_scheduled_start_at(who)
    yield "schedule_lag_seconds", "How far the most overdue schedule is behind.", [], _age(due)
    failures = failed_attempts(who).items()
    yield "delivery_failures", "Failed attempts at messages that have not arrived.", ["destination"], failures

    resources = list_resources(who)
    for name, meaning in (
        ("capacity", "Units that the resource has."),
        ("in_use", "Units that orders hold now."),
        ("waiting", "Orders, and jobs of streams, that wait for units."),
    ):
        yield f"resource_{name}", meaning, ["resource"], [(each.name, getattr(each, name)) for each in resources]

    stations = [WorkstationRecord.from_orm(each) for each in list_workstations(who)]
    yield "workers_online", "Workers that renew their lease.", [], [[sum(each.online for each in stations)]]
    for name, meaning in (
        ("online", "1 while the workstation renews its lease."),
        ("draining", "1 while the workstation is told to take no new runs."),
        ("slots", "Jobs that the workstation can run at once."),
        ("running", "Jobs that the workstation runs now."),
    ):
        yield f"workstation_{name}", meaning, ["workstation"], [(each.name, getattr(each, name)) for each in stations]


def _hold_gauges(who: Principal) -> Iterator[Gauge]:
    holds = [HoldRecord.from_orm(each) for each in all_items(partial(list_holds, who))]
    active = [(str(hold.id), hold.workflow or "", hold.resource or "", hold.state == "active") for hold in holds]
    yield "hold_active", "1 while the hold is active, and 0 before.", ["hold", "workflow", "resource"], active
    waiting = [(str(hold.id), hold.waiting) for hold in holds]
    yield "hold_waiting", "Jobs that wait for the hold's end.", ["hold"], waiting
    rules = [rule for rule in all_items(partial(list_rules, who)) if rule.definition.hold_after]
    is_open = [(rule.name, rule.breaker_open) for rule in rules]
    yield "breaker_open", "1 while the rule's circuit breaker is open.", ["rule"], is_open
    behind = [(rule.name, rule.waiting) for rule in rules]
    yield "breaker_waiting", "Jobs that wait behind the rule's circuit breaker.", ["rule"], behind


class _Collector:
    def __init__(self, who: Principal) -> None:
        self.who = who

    def collect(self) -> Iterator[Any]:
        from prometheus_client.core import GaugeMetricFamily

        for name, meaning, labels, rows in _gauges(self.who):
            family = GaugeMetricFamily(f"orchmon_{name}", meaning, labels=labels)
            for *values, figure in rows:
                family.add_metric(values, float(figure))
            yield family


@require_safe
def metrics(request: HttpRequest) -> HttpResponse:
    # This is imported late, because most installations are never scraped and need not hold it in memory.
    from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

    if not VIEWER(request):
        return ask_for_token(request)
    return HttpResponse(generate_latest(_Collector(principal_of(request))), content_type=CONTENT_TYPE_LATEST)
