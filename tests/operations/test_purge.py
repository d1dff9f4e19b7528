from django.apps import apps
from django.db import connection

from notifications.models import Notification
from orchestration.models import LogChunk, Order, Run
from orchestration.operations import orders, purge
from orchestration.principal import SYSTEM, Principal
from orchestration.queries.counts import orders_in_each_state

DAY = 86400
FORK = "workflow: fork\njobs: {a: 'true', b: 'true'}\nsteps: [{fork: {x: [{fork: {y: a}}], z: b}}]"


def test_old_final_orders_go_with_all_that_is_theirs(orchestrator, clock, monkeypatch):
    monkeypatch.setattr(purge, "CHUNK", 2), monkeypatch.setattr(purge, "RUNS_AT_ONCE", 3)
    orchestrator.apply(FORK)
    orchestrator.submit("fork", 3)
    orders.resume(orchestrator.work("no"), Principal("tester"))
    orchestrator.work()
    LogChunk.objects.bulk_create(LogChunk(run=run, number=0, line=1, text="x", marks="[]") for run in Run.objects.all())
    clock.advance(2 * DAY)
    assert (purge.purge(3), purge.purge(1)) == (0, 12)
    connection.check_constraints()
    left = {model.__name__ for model in apps.get_app_config("orchestration").get_models() if model.objects.exists()}
    assert left == {"AuditRecord", "CauseCount", "OrderCount", "PurgedResult", "Version", "Workflow", "Workstation"}
    assert (set(orders_in_each_state(SYSTEM).values()), Notification.objects.count()) == ({0}, 0)


def test_an_open_order_and_its_finished_children_stay(orchestrator, clock):
    orchestrator.apply(FORK)
    orchestrator.submit("fork")
    orchestrator.claim(
        results=[orchestrator.result(run, "no" if run.job == "a" else "") for run in orchestrator.claim()]
    )
    clock.advance(100 * DAY)
    assert (purge.purge(1), orders_in_each_state(SYSTEM)["finished"], Order.objects.count()) == (0, 1, 4)


def test_age_counts_from_an_orders_end(orchestrator, clock):
    orchestrator.apply(FORK)
    orchestrator.submit("fork")
    clock.advance(100 * DAY)
    orchestrator.work()
    assert purge.purge(1) == 0
