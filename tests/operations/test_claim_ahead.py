"""Claiming beyond the free slots, and giving back the runs that were never started."""

from types import SimpleNamespace

import pytest

from orchestration.engine.states import RunState
from orchestration.models import Order, QueuedRun, Run
from orchestration.operations import claim_ahead, orders, waits, workflows, workstations
from orchestration.operations.results import RunResult
from orchestration.principal import Principal

TESTER = Principal("tester")


@pytest.fixture(autouse=True)
def pace(monkeypatch):
    """The clock by which the worker judges its own pace."""
    pace = SimpleNamespace(now=0.0)
    monkeypatch.setattr(claim_ahead, "monotonic", lambda: pace.now)
    return pace


def claim(orchestrator, results=(), free=1, most=5):
    orchestrator.claimer.look(again=True)
    return orchestrator.claimer.finish_and_claim(list(results), free, most)


def succeeded(run, seconds=0.001):
    return RunResult(run.run, run.order, RunState.SUCC, "exit 0", 0, started_at=1000, at=1000 + seconds)


def given_back(run):
    return RunResult(run.run, run.order, RunState.READY)


@pytest.fixture
def first(orchestrator, pace):
    """The run of the first of ten orders. Its job has not been seen to be short yet, so it is claimed alone."""
    orchestrator.apply("{workflow: w, jobs: {a: 'true'}, steps: [a]}")
    orchestrator.submit("w", 10)
    (run,) = claim(orchestrator)
    pace.now += 1
    return run


def test_short_jobs_are_claimed_ahead(orchestrator, first):
    assert len(claim(orchestrator, [succeeded(first)])) == 5


def test_nothing_is_claimed_ahead_after_a_long_job(orchestrator, first):
    assert len(claim(orchestrator, [succeeded(first, seconds=2)])) == 1


def test_nothing_is_claimed_ahead_after_a_failure(orchestrator, first):
    assert len(claim(orchestrator, [orchestrator.result(first, "refused")])) == 1


def test_a_job_that_may_be_long_gets_a_real_slot_in_its_turn(orchestrator, first):
    orchestrator.apply("{workflow: other, jobs: {slow: 'true'}, steps: [slow]}")
    orchestrator.submit("other")
    (one,) = claim(orchestrator, [succeeded(first)])
    (two,) = claim(orchestrator, [succeeded(one)])
    assert {one.job, two.job} == {"a", "slow"}


def test_nothing_is_claimed_ahead_while_priorities_compete(orchestrator, first):
    (urgent,) = orchestrator.submit("w", priority=90)
    assert [run.order.id for run in claim(orchestrator, [succeeded(first)])] == [urgent]


def test_a_run_that_is_given_back_keeps_its_place(orchestrator, first):
    ahead = claim(orchestrator, [succeeded(first)])
    claim(orchestrator, map(given_back, ahead), free=0)
    assert set(
        Run.objects.filter(id__in=[run.run for run in ahead]).values_list("state", "workstation", "started_at")
    ) == {("ready", "", None)}
    assert [run.run for run in orchestrator.claim(5)] == [run.run for run in ahead]


def test_giving_back_twice_does_no_harm(orchestrator, first):
    for _ in range(2):
        claim(orchestrator, [given_back(first)], free=0)
    assert QueuedRun.objects.filter(run=first.run).count() == 1


@pytest.mark.parametrize(("action", "state"), [(orders.cancel, "cancelled"), (orders.suspend, "suspended")])
def test_an_action_takes_effect_on_a_run_that_is_given_back(orchestrator, first, action, state):
    action([first.order.id], TESTER)
    claim(orchestrator, [given_back(first)], free=0)
    assert orchestrator.states([first.order.id]) == [state]
    assert not QueuedRun.objects.filter(run=first.run).exists()


def test_a_run_that_was_declared_lost_before_it_started_goes_on(orchestrator, first):
    claim(orchestrator, [RunResult(first.run, first.order, RunState.LOST, "lost", may_be_alive=True)], free=0)
    assert orchestrator.states([first.order.id]) == ["failed"]
    claim(orchestrator, [given_back(first)], free=0)
    orchestrator.work()
    assert Order.objects.get(id=first.order.id).outcome == "successful"


def test_a_lost_run_that_is_given_back_waits_for_the_units_that_it_lost(orchestrator):
    orchestrator.apply("resource: tape")
    job = "{run: 'true', needs: tape, recovery: {on_machine_failure: failover}}"
    orchestrator.apply(f"{{workflow: w, jobs: {{a: {job}}}, steps: [a]}}")
    (lost,) = orchestrator.submit("w")
    (unstarted,) = orchestrator.claim()
    (urgent,) = orchestrator.submit("w", priority=90)
    workstations.lose_runs("here", "Workstation here was lost")
    (holder,) = orchestrator.claim(5, [given_back(unstarted)])
    assert (holder.order.id, orchestrator.claim(5)) == (urgent, [])
    assert [run.order.id for run in orchestrator.claim(5, [orchestrator.result(holder)])] == [lost]


def test_a_run_that_is_given_back_is_held_if_its_workflow_was_disabled(orchestrator, first):
    workflows.disable("w", TESTER)
    claim(orchestrator, [given_back(first)], free=0)
    assert orchestrator.claim() == []
    waits.hold_and_release()
    assert orchestrator.states([first.order.id]) == ["waiting"]
    workflows.enable("w", TESTER)
    assert first.order.id in orchestrator.work()


def test_a_run_shows_when_it_started_and_not_when_it_was_claimed(orchestrator, first):
    claim(orchestrator, [succeeded(first, seconds=3)], free=0)
    assert Run.objects.get(id=first.run).duration.total_seconds() == 3


def test_an_order_that_has_started_goes_before_older_runs_in_its_queue(orchestrator):
    orchestrator.apply("{workflow: w, jobs: {a: 'true', b: 'true'}, steps: [a, b]}")
    orchestrator.submit("w", 5)
    (run,) = orchestrator.claim(1)
    orchestrator.claim(0, [orchestrator.result(run)])
    assert [(each.order.id, each.job) for each in orchestrator.claim(1)] == [(run.order.id, "b")]
