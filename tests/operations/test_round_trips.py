"""A result's locks and reads share one round trip, and still see all that was committed while they waited."""

import threading
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import patch

import pytest
from django.db import connection, transaction

from notifications.recording import Recorder
from orchestration import wakeup
from orchestration.db import sql, time
from orchestration.db.transactions import transactional
from orchestration.engine.waits import WaitKind
from orchestration.models import Order, Variables, Wait
from orchestration.operations import holds
from orchestration.operations.holds import HoldRequest
from orchestration.operations.isolation import is_outage
from orchestration.principal import SYSTEM
from orchestration.store import UnitOfWork, locks, refs_of, sessions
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
@pytest.mark.parametrize(("waited", "claimed_jobs"), [(1, ["b"]), (3, [])])
def test_a_planned_hold_counts_if_it_begins_while_a_result_waits_for_its_order(
    transactional_db, orchestrator, clock, waited, claimed_jobs
):
    orchestrator.apply(STREAM)
    (order,) = orchestrator.submit("flow")
    (first,) = orchestrator.claim()
    holds.hold(HoldRequest("flow", starts_at=time.from_now(2)), SYSTEM)
    with ThreadPoolExecutor(1) as thread:
        with transaction.atomic():
            Order.objects.select_for_update().get(id=order)
            sent = threading.Event()
            with patch.object(Recorder, "expect", lambda *_: sent.set()):  # This comes last in the pipeline.
                claimed = thread.submit(in_own_connection, lambda: orchestrator.claim(1, [orchestrator.result(first)]))
                until(sent.is_set)
            clock.advance(waited)
        assert [each.job for each in claimed.result()] == claimed_jobs


@pytest.mark.postgresql_only
def test_a_worker_that_freezes_inside_a_pipeline_loses_its_locks(transactional_db):
    thawed = threading.Event()

    @transactional
    def freeze():
        sql.query("SELECT set_config('application_name', 'orchmon frozen', true)")
        with sql.pipeline():
            locks.lock_until_commit(7)
            thawed.wait()

    def is_locked():
        return not locks.try_lock_until_commit(7)

    def look_after_a_short_timeout():
        with transaction.atomic():
            sql.query("SELECT set_config('idle_in_transaction_session_timeout', '500', true)")
            sessions.end_frozen_pipelines()
        return not is_locked()

    with ThreadPoolExecutor(1) as thread:
        frozen = thread.submit(in_own_connection, freeze)
        try:
            until(is_locked)
            sessions.end_frozen_pipelines()
            assert is_locked()
            until(look_after_a_short_timeout)
        finally:
            thawed.set()
        assert is_outage(frozen.exception())


def test_a_reply_can_be_read_again(db):
    with sql.pipeline():
        reply = sql.send("SELECT 1")
    assert reply() == reply() == [(1,)]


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
