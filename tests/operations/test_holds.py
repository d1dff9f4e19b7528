from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from django.db import connection

from orchestration.db import sql, time
from orchestration.engine.waits import WaitKind
from orchestration.models import AuditRecord, Hold, Order, QueuedRun, Run, Wait
from orchestration.operations import holds, orders, resources, runs, waits
from orchestration.operations.holds import HoldRequest
from orchestration.principal import Principal
from orchestration.queries.orders import order_history
from orchestration.refusals import Invalid

TESTER = Principal("tester")


def define(orchestrator, name="erp/load", steps="[a, b]", job="x", more=""):
    orchestrator.apply(f"workflow: {name}\njobs: {{a: {job}, b: x, r: x}}\nsteps: {steps}\n{more}")


def hold(glob="erp/*", begins_in=None, ends_in=None, reason=""):
    times = (None if each is None else time.now() + timedelta(seconds=each) for each in (begins_in, ends_in))
    return holds.hold(HoldRequest(glob, "", *times, reason), TESTER)


def tick():
    sweep = holds.QueueSweep()
    while sweep.withdraw_held_runs() | holds.release():
        pass
    holds.note_expired()
    resources.hand_out_units()


def test_a_running_job_ends_and_the_next_waits_until_the_hold_ends_by_itself(orchestrator, clock):
    define(orchestrator)
    (order,) = orchestrator.submit("erp/load")
    (running,) = orchestrator.claim()
    made = hold(ends_in=60, reason="patching")
    assert orchestrator.claim(results=[orchestrator.result(running)]) == []
    tick()
    assert orchestrator.states([order]) == ["waiting"]
    assert list(Run.objects.values_list("job", "state")) == [("a", "succ")]
    last_line = list(order_history(TESTER, Order.objects.get()))[-1]
    assert last_line.message == f"b waits for the end of hold {made.id}: “patching”"
    clock.advance(60)
    tick()
    assert orchestrator.work() == [order]
    assert AuditRecord.objects.filter(kind="hold", name=made.id).count() == 2
    assert not Wait.objects.exists()


def test_ready_runs_leave_the_queue_and_other_workflows_go_on(orchestrator):
    define(orchestrator)
    define(orchestrator, "shop/sync")
    held, (other,) = orchestrator.submit("erp/load", 3), orchestrator.submit("shop/sync")
    made = hold()
    held += orchestrator.submit("erp/load")
    assert orchestrator.work() == [other] * 2
    assert (orchestrator.states(held), QueuedRun.objects.count()) == (["waiting"] * 4, 0)
    holds.end(made.id, TESTER)
    tick()
    assert orchestrator.work() == held * 2


def test_a_planned_hold_counts_from_its_first_moment_with_no_periodic_task(orchestrator, clock):
    define(orchestrator, steps="[a]")
    first, second = orchestrator.submit("erp/load", 2)
    hold(begins_in=60, ends_in=120)
    clock.advance(59.999)
    assert [run.order.id for run in orchestrator.claim(1)] == [first]
    clock.advance(0.001)
    assert orchestrator.claim() == []
    clock.advance(60)
    assert [run.order.id for run in orchestrator.claim()] == [second]


def test_an_order_waits_for_the_last_of_several_holds(orchestrator):
    define(orchestrator)
    first, second = hold(), hold("*/load")
    (order,) = orchestrator.submit("erp/load")
    holds.end(first.id, TESTER)
    tick()
    assert (orchestrator.work(), Wait.objects.get().resource) == ([], f"hold {second.id}")
    holds.end(second.id, TESTER)
    tick()
    assert orchestrator.work() == [order] * 2


@pytest.mark.parametrize(
    ("recovery", "next_job"),
    [("{on_failure: restart}", "a"), ("{on_failure: restart, every: 5s}", "a"), ("{after: r}", "r")],
)
def test_reruns_and_recovery_jobs_wait_too(orchestrator, clock, recovery, next_job):
    define(orchestrator, job=f"{{run: x, recovery: {recovery}}}")
    orchestrator.submit("erp/load")
    (running,) = orchestrator.claim()
    made = hold()
    assert orchestrator.claim(results=[orchestrator.result(running, "broken")]) == []
    clock.advance(5)
    waits.end_due_waits()
    assert orchestrator.claim() == []
    holds.end(made.id, TESTER)
    tick()
    assert [run.job for run in orchestrator.claim()] == [next_job]


def test_a_recovery_job_that_is_borrowed_from_a_held_workflow_waits(orchestrator):
    define(orchestrator)
    define(orchestrator, "shop/sync", job="{run: x, recovery: {after: {job: r, workflow: erp/load}}}")
    (order,) = orchestrator.submit("shop/sync")
    hold()
    assert orchestrator.work("broken") == [order]
    assert orchestrator.states([order]) == ["waiting"]


def test_a_persons_resume_or_rerun_waits_and_the_preview_says_so(orchestrator):
    define(orchestrator)
    resumed, rerun = orchestrator.submit("erp/load", 2)
    orchestrator.work("broken")
    hold()
    preview = orders.preview_resume(resumed, TESTER)
    assert (preview.waits, preview.steps) == ([WaitKind.HOLD], ["a", "b"])
    orders.resume([resumed], TESTER).check()
    runs.rerun(Run.objects.get(order_id=rerun).id, TESTER)
    assert (orchestrator.claim(), orchestrator.states([resumed, rerun])) == ([], ["waiting"] * 2)


def test_a_suspended_order_stays_so_after_the_hold_and_a_cancelled_one_leaves_no_wait(orchestrator):
    define(orchestrator)
    made = hold()
    suspended, cancelled = orchestrator.submit("erp/load", 2)
    orders.suspend([suspended], TESTER).check()
    orders.cancel([cancelled], TESTER).check()
    holds.end(made.id, TESTER)
    tick()
    assert (orchestrator.work(), Wait.objects.count()) == ([], 0)
    orders.resume([suspended], TESTER).check()
    assert orchestrator.work() == [suspended] * 2


@pytest.mark.parametrize(
    ("steps", "job", "more"),
    [
        ("[a, a]", "{run: x, needs: db}", ""),
        ("[{needs: db, steps: [a, b]}]", "x", ""),
        ("[a, b]", "x", "needs: db"),
        ("[a, {fork: {left: [b]}}]", "x", "needs: db"),
        ("[a, {call: shop/sync}]", "x", "needs: db"),
    ],
    ids=["job", "block", "workflow", "child", "callee"],
)
def test_a_hold_on_a_resource_stops_every_job_that_runs_under_it(orchestrator, steps, job, more):
    orchestrator.apply("resource: db\ncapacity: 5")
    define(orchestrator, "shop/sync", steps="[a]")
    define(orchestrator, steps=steps, job=job, more=more)
    ids = orchestrator.submit("erp/load", 2)
    (running,) = orchestrator.claim(1)
    made = holds.hold(HoldRequest(resource="d*"), TESTER)
    ids += orchestrator.submit("erp/load")
    assert orchestrator.claim(results=[orchestrator.result(running)]) == []
    free = orchestrator.submit("shop/sync")
    tick()
    assert (orchestrator.work(), orchestrator.states(ids)) == (free, ["waiting"] * 3)
    holds.end(made.id, TESTER)
    tick()
    orchestrator.work()
    assert orchestrator.states(ids) == ["finished"] * 3


def test_many_held_runs_take_several_transactions(orchestrator, monkeypatch):
    monkeypatch.setattr(holds, "CHUNK", 4)
    monkeypatch.setattr(waits, "CHUNK", 4)
    define(orchestrator, steps="[a]")
    ids = orchestrator.submit("erp/load", 10)
    made = hold()
    assert orchestrator.states(ids).count("waiting") == 4
    assert orchestrator.claim() == []
    tick()
    holds.end(made.id, TESTER)
    assert holds.release()
    assert orchestrator.states(ids) == ["running"] * 4 + ["waiting"] * 6


@pytest.mark.parametrize(
    ("wanted", "message"),
    [
        ({"glob": ""}, "Give one of the two"),
        ({"glob": "erp/laod"}, "No workflow matches 'erp/laod', so nothing would be held. Did you mean 'erp/load'"),
        ({"ends_in": 0}, "has passed already"),
        ({"begins_in": 60, "ends_in": 30}, "must end after it begins"),
        ({"glob": "erp/\0"}, "NUL"),
    ],
)
def test_a_hold_that_would_hold_nothing_is_refused(orchestrator, wanted, message):
    define(orchestrator)
    with pytest.raises(Invalid, match=message):
        hold(**wanted)
    assert not Hold.objects.exists()


def test_a_transaction_reads_the_holds_once(orchestrator, monkeypatch):
    define(orchestrator)
    orchestrator.submit("erp/load", 8)
    running, statements, send = orchestrator.claim(4), [], sql.send
    monkeypatch.setattr(sql, "send", lambda text, *values: statements.append(text) or send(text, *values))
    assert len(orchestrator.claim(8, [orchestrator.result(run) for run in running])) == 8
    assert sum("orchestration_hold" in text for text in statements) == 1


def test_no_claim_commits_after_a_hold_has_been_made(transactional_db, orchestrator):
    """Without the lock on the table, PostgreSQL lets a claim that read no hold commit after the hold."""
    define(orchestrator, steps="[a]")
    orchestrator.submit("erp/load", 600)
    claiming = True

    def claim_one_by_one():
        try:
            while claiming:
                orchestrator.claim(1)
        finally:
            connection.close()

    def running():
        return Run.objects.filter(state="running").count()

    with ThreadPoolExecutor(1) as thread:
        worker = thread.submit(claim_one_by_one)
        try:
            for _ in range(15):
                made = holds._store(HoldRequest("erp/*"), TESTER)
                at_first = running()
                assert [running() for _ in range(10)] == [at_first] * 10
                holds.end(made.id, TESTER)
        finally:
            claiming = False
        worker.result()
