"""When orders start: fair turns, serial lines, places, deadlines and disabled workflows."""

from collections import Counter
from datetime import UTC, datetime

import pytest

from orchestration.engine.states import RunState
from orchestration.operations import orders, results, waits, workflows
from orchestration.operations.claims import KEEP_SLOT_FOR
from orchestration.principal import Principal
from orchestration.refusals import WrongState

LATEST = orders.ResumeOptions(latest=True)


def define(orchestrator, name, more="", steps="[a, b]"):
    orchestrator.apply(
        f"workflow: {name}\nvariables: {{key: x}}\njobs: {{a: 'true', b: 'true'}}\nsteps: {steps}\n{more}"
    )


def test_a_backlog_does_not_keep_another_workflow_from_its_turn(orchestrator, clock):
    define(orchestrator, "flood"), define(orchestrator, "urgent")
    orchestrator.submit("flood", 300)
    (running,) = orchestrator.claim(1)
    (urgent,) = orchestrator.submit("urgent")
    clock.advance(KEEP_SLOT_FOR)
    assert [run.order.id for run in orchestrator.claim(1, [orchestrator.result(running)])] == [urgent]


def test_nor_does_a_job_that_retries_without_delay(orchestrator, clock):
    define(orchestrator, "spinning", steps="[{retry: a, tries: 9999}]"), define(orchestrator, "urgent")
    orchestrator.submit("spinning")
    (running,) = orchestrator.claim(1)
    (urgent,) = orchestrator.submit("urgent")
    served = []
    for _ in range(3):
        clock.advance(0.4 * KEEP_SLOT_FOR)
        (running,) = orchestrator.claim(1, [orchestrator.result(running, "no")])
        served.append(running.order.id == urgent)
    assert served == [False, False, True]


def test_slots_that_one_lane_cannot_fill_go_to_the_others(orchestrator):
    for name, count in {"few": 1, "many": 20, "some": 3}.items():
        define(orchestrator, name), orchestrator.submit(name, count)
    assert Counter(run.graph.workflow.name for run in orchestrator.claim(12)) == {"few": 1, "many": 8, "some": 3}


def test_within_a_workflow_a_successor_goes_first(orchestrator):
    define(orchestrator, "flood")
    first, *_ = orchestrator.submit("flood", 3)
    (running,) = orchestrator.claim(1)
    assert [(run.order.id, run.job) for run in orchestrator.claim(1, [orchestrator.result(running)])] == [(first, "b")]


def test_a_failed_or_suspended_order_holds_its_serial_line(orchestrator):
    define(orchestrator, "ledger", "serial: key")
    x1, x2, x3 = orchestrator.submit("ledger", 3)
    orders.suspend([x2], Principal("tester"))
    assert orchestrator.work("no") == [x1]
    other = orchestrator.submit("ledger", variables={"key": "y"})
    assert orchestrator.work() == other * 2
    orders.cancel([x1], Principal("tester"))
    assert orchestrator.work() == []
    orders.resume([x2], Principal("tester"))
    assert orchestrator.work() == [x2, x2, x3, x3]


def test_max_parallel_holds_after_a_mass_restart_and_a_raised_limit_counts_at_once(orchestrator):
    define(orchestrator, "api", "max_parallel: 2")
    ids = orchestrator.submit("api", 6)
    assert orchestrator.work("no") == ids
    orders.resume(ids, Principal("tester"))
    assert orchestrator.states(ids) == ["running"] * 2 + ["waiting"] * 4
    define(orchestrator, "api", "max_parallel: 5")
    waits.fill_places()
    assert orchestrator.states(ids) == ["running"] * 5 + ["waiting"]


@pytest.mark.parametrize("steps", ["[a, b]", "[{fork: {x: [a, b]}}]"])
@pytest.mark.parametrize("still_running", [True, False])
def test_an_order_whose_lost_run_comes_back_starts_nothing_until_it_has_a_place(orchestrator, steps, still_running):
    define(orchestrator, "api", "max_parallel: 1", steps)
    ids = orchestrator.submit("api", 3)
    (lost,) = orchestrator.claim()
    (second,) = orchestrator.claim(results=[results.RunResult(lost.run, lost.order, RunState.LOST, "lost")])
    if still_running:
        assert results.take_back("token", [lost.run]) == {lost.run}
    assert orchestrator.claim(results=[orchestrator.result(lost)]) == []
    started = []
    while len(claimed := orchestrator.claim(results=[orchestrator.result(second)])) == 1:
        (second,) = claimed
        started.append((ids.index(second.order.root), second.job))
    assert started == [(1, "b"), (0, "b"), (2, "a"), (2, "b")]


@pytest.mark.parametrize(
    ("step", "suspended"),
    [
        ("{fork: {x: a}}", False),
        ("{for_each: item, in: key, steps: a}", True),
        ("{for_each: item, in: key, max_parallel: 2, steps: [{fork: {x: a}}]}", True),
    ],
)
def test_a_child_that_is_resumed_alone_waits_until_its_parent_has_a_place(orchestrator, step, suspended):
    define(orchestrator, "api", "max_parallel: 1", f"[{step}]")
    first, _, _ = orchestrator.submit("api", 3)
    (failing,) = orchestrator.claim()
    if suspended:
        orders.suspend([first], Principal("tester"))
    (second,) = orchestrator.claim(results=[orchestrator.result(failing, "no")])
    orders.resume([failing.order.id], Principal("tester")).check()
    waits.fill_places()
    assert orchestrator.claim() == []
    assert [run.order.id for run in orchestrator.claim(results=[orchestrator.result(second)])] == [failing.order.id]


@pytest.mark.parametrize(("limit", "running"), [("max_parallel: 2", 2), ("serial: true", 1)])
def test_orders_that_are_resumed_on_the_latest_version_come_under_its_limit(orchestrator, limit, running):
    define(orchestrator, "api")
    ids = orchestrator.submit("api", 4)
    orchestrator.work("overloaded")
    define(orchestrator, "api", limit)
    orders.resume(ids, Principal("tester"), options=LATEST)
    assert orchestrator.states(ids) == ["running"] * running + ["waiting"] * (4 - running)
    orchestrator.work()
    assert orchestrator.states(ids) == ["finished"] * 4


def test_a_version_that_is_not_serial_takes_an_order_out_of_its_line(orchestrator):
    define(orchestrator, "ledger", "serial: true")
    ids = orchestrator.submit("ledger", 3)
    orchestrator.work("no")
    define(orchestrator, "ledger")
    orders.resume(ids[:1], Principal("tester"), options=LATEST)
    assert orchestrator.states(ids) == ["running", "running", "waiting"]


def test_a_resume_that_changes_the_serial_variable_moves_the_order_to_that_line(orchestrator):
    define(orchestrator, "ledger", "serial: key")
    mistyped, next_x = orchestrator.submit("ledger", 2)
    orchestrator.work("no")
    (y,) = orchestrator.submit("ledger", variables={"key": "y"})
    orders.resume([mistyped], Principal("tester"), options=orders.ResumeOptions(variables={"key": "y"}))
    assert orchestrator.states([mistyped, next_x, y]) == ["waiting", "running", "running"]
    assert orchestrator.work()[-2:] == [mistyped] * 2


@pytest.mark.parametrize(
    ("old", "new", "missed_in"),
    [("", "3h", [3]), ("4h", "", []), ("3h", "5h", [5]), ("1h", "4h", [1, 4]), ("5h", "1h", [3]), ("1h", "2h", [1])],
)
def test_the_latest_version_brings_its_deadline(orchestrator, clock, notices, old, new, missed_in):
    define(orchestrator, "close", f"deadline: {old}")
    ids, hours = orchestrator.submit("close"), []
    orders.suspend(ids, Principal("tester"))
    define(orchestrator, "close", f"deadline: {new}")
    for hour in range(1, 7):
        clock.advance(3600)
        waits.end_due_waits()
        hours += [hour] * (len(notices) - len(hours))
        if hour == 2:
            orders.resume(ids, Principal("tester"), options=LATEST).check()
    assert hours == missed_in


def test_a_deadline_counts_from_the_start_time_and_the_order_goes_on(orchestrator, clock, notices):
    define(orchestrator, "close", "deadline: 1h")
    ids = orchestrator.submit("close", start_at=datetime.fromtimestamp(clock.seconds + 600, UTC))
    clock.advance(3601)
    waits.end_due_waits()
    assert (orchestrator.states(ids), notices) == (["running"], [])
    clock.advance(600)
    waits.end_due_waits()
    assert [(notice.type, notice.order) for notice in notices] == [("error", ids[0])]
    assert orchestrator.work() == ids * 2


def test_an_order_that_ends_in_time_raises_nothing(orchestrator, clock, notices):
    define(orchestrator, "close", "deadline: 1h")
    orchestrator.submit("close"), orchestrator.work()
    clock.advance(7200)
    assert (waits.end_due_waits(), notices) == (False, [])


def test_disabling_holds_orders_that_have_not_started_and_lets_the_others_end(orchestrator):
    define(orchestrator, "load")
    started, held = orchestrator.submit("load", 2)
    (running,) = orchestrator.claim(1)
    workflows.disable("load", Principal("tester"), "bad input files")
    with pytest.raises(WrongState, match="bad input files"):
        orchestrator.submit("load")
    orchestrator.claim(0, [orchestrator.result(running)])
    assert (orchestrator.work(), orchestrator.states([held])) == ([started], ["waiting"])
    workflows.enable("load", Principal("tester"))
    assert orchestrator.work() == [held, held]
