"""A result's locks and reads share one round trip, and still see all that was committed while they waited."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from django.db import connection, transaction

from orchestration import wakeup
from orchestration.db import sql
from orchestration.db.transactions import transactional
from orchestration.engine.waits import WaitKind
from orchestration.models import Order, Variables, Wait
from orchestration.store import UnitOfWork, refs_of
from tests.support.waiting import until

GUARDED = """
workflow: flow
variables: {region: emea}
max_parallel: 5
jobs: {a: x, b: x, c: x}
steps: [a, {if: 'region == "emea"', then: [b], else: [c]}]
"""
STREAM = "workflow: flow\njobs: {a: x, b: x}\nsteps: [{stream: {a: {}, b: {follows: [a]}}}]"


def in_own_connection(work):
    try:
        return work()
    finally:
        connection.close()


def somebody_waits_for_a_lock():
    return sql.query("SELECT 1 FROM pg_locks WHERE NOT granted AND pg_backend_pid() = ANY(pg_blocking_pids(pid))")


@pytest.mark.postgresql_only
@pytest.mark.parametrize("flow", [GUARDED, STREAM])
def test_after_the_locks_a_result_needs_only_one_write(orchestrator, monkeypatch, flow):
    orchestrator.apply(flow)
    orchestrator.submit("flow")
    (first,) = orchestrator.claim()
    statements, query = [], sql.query
    monkeypatch.setattr(sql, "query", lambda text, *values: statements.append(text) or query(text, *values))
    (second,) = orchestrator.claimer.finish_and_claim([orchestrator.result(first)], 1)
    assert (second.job, [text[:11] for text in statements]) == ("b", ["WITH write0"])


@pytest.mark.postgresql_only
def test_a_result_that_waited_for_its_order_sees_the_variables_that_were_changed_meanwhile(
    transactional_db, orchestrator
):
    orchestrator.apply(GUARDED)
    (order,) = orchestrator.submit("flow")
    (first,) = orchestrator.claim()
    with ThreadPoolExecutor(1) as thread:
        with transaction.atomic():
            Order.objects.select_for_update().get(id=order)
            claimed = thread.submit(in_own_connection, lambda: orchestrator.claim(1, [orchestrator.result(first)]))
            until(somebody_waits_for_a_lock)
            Variables.objects.filter(order=order).update(text='{"region":"apac"}')
        assert [(each.job, each.variables) for each in claimed.result()] == [("c", {"region": "apac"})]


@pytest.mark.postgresql_only
def test_a_deadlock_inside_a_pipeline_is_tried_again(transactional_db):
    both_have_their_first, tries = threading.Barrier(2), []

    @transactional
    def lock_both(first, second):
        tries.append(first)
        sql.query("SELECT pg_advisory_xact_lock(%s)", first)
        if tries.count(first) == 1:
            both_have_their_first.wait()
        with sql.pipeline():
            sql.send("SELECT pg_advisory_xact_lock(%s)", second)
            answer = sql.send("SELECT %s", first)
        return answer()

    with ThreadPoolExecutor(2) as threads:
        answers = threads.map(in_own_connection, [lambda: lock_both(1, 2), lambda: lock_both(2, 1)])
        assert (list(answers), len(tries)) == ([[(1,)], [(2,)]], 3)


def test_an_order_keeps_a_wait_that_it_began_after_ending_all_others(orchestrator):
    orchestrator.apply(f"{STREAM}\ndeadline: 2h")
    unit = UnitOfWork()
    unit.lock(refs_of(orchestrator.submit("flow", 2)))
    again, other = unit.orders.values()
    assert Wait.objects.filter(kind=WaitKind.DEADLINE.value).count() == 2
    unit.pending.waits.end_all(again)
    unit.pending.waits.end_all(other)
    unit.pending.waits.start(again, WaitKind.DEADLINE, 60)
    unit.commit()
    assert list(Wait.objects.values_list("order_id", "kind")) == [(again.id, WaitKind.DEADLINE.value)]


def test_a_process_is_not_woken_again_by_its_own_message(monkeypatch):
    heard = []
    monkeypatch.setattr(wakeup, "listeners", [heard.append])
    wakeup.receive(["default", wakeup._publisher.sender])
    wakeup.receive(["default", "#from another"])
    assert heard == [["default", "#from another"]]
