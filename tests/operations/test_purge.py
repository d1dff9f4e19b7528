from django.apps import apps
from django.db import connection

from notifications.models import Notification
from orchestration.models import LogChunk, Order, Run
from orchestration.operations import orders, purge
from orchestration.queries.orders import counts

DAY = 86400
FORK = "workflow: fork\njobs: {a: 'true', b: 'true'}\nsteps: [{fork: {x: [{fork: {y: a}}], z: b}}]"


def test_old_final_orders_go_with_all_that_is_theirs(shop, clock, monkeypatch):
    monkeypatch.setattr(purge, "CHUNK", 2), monkeypatch.setattr(purge, "RUNS_AT_ONCE", 3)
    shop.apply(FORK)
    shop.submit("fork", 3)
    orders.resume(shop.work("no"), "tester")
    shop.work()
    LogChunk.objects.bulk_create(LogChunk(run=run, number=0, line=1, text="x", marks="[]") for run in Run.objects.all())
    clock.advance(2 * DAY)
    assert (purge.purge(3), purge.purge(1)) == (0, 12)
    connection.check_constraints()
    left = {model.__name__ for model in apps.get_app_config("orchestration").get_models() if model.objects.exists()}
    assert left == {"AuditLine", "CauseTally", "Tally", "Version", "Workflow", "Workstation"}
    assert (set(counts().values()), Notification.objects.count()) == ({0}, 0)


def test_an_open_order_and_its_finished_children_stay(shop, clock):
    shop.apply(FORK)
    shop.submit("fork")
    shop.claim(endings=[shop.ending(run, "no" if run.job == "a" else "") for run in shop.claim()])
    clock.advance(100 * DAY)
    assert (purge.purge(1), counts()["finished"], Order.objects.count()) == (0, 1, 4)


def test_age_counts_from_an_orders_end(shop, clock):
    shop.apply(FORK)
    shop.submit("fork")
    clock.advance(100 * DAY)
    shop.work()
    assert purge.purge(1) == 0
