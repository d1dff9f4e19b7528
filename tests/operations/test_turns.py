"""When orders start: fair turns, serial lines, places, deadlines and disabled workflows."""

from collections import Counter
from datetime import UTC, datetime

import pytest

from orchestration.engine.states import RunState
from orchestration.operations import endings, orders, timers, workflows
from orchestration.operations.claims import TURN
from orchestration.refusals import WrongState

LATEST = orders.ResumeOptions(latest=True)


def define(shop, name, more="", steps="[a, b]"):
    shop.apply(f"workflow: {name}\nvariables: {{key: x}}\njobs: {{a: 'true', b: 'true'}}\nsteps: {steps}\n{more}")


def test_a_backlog_does_not_keep_another_workflow_from_its_turn(shop, clock):
    define(shop, "flood"), define(shop, "urgent")
    shop.submit("flood", 300)
    (running,) = shop.claim(1)
    (urgent,) = shop.submit("urgent")
    clock.advance(TURN)
    assert [run.order.id for run in shop.claim(1, [shop.ending(running)])] == [urgent]


def test_nor_does_a_job_that_retries_without_delay(shop, clock):
    define(shop, "spinning", steps="[{retry: a, tries: 9999}]"), define(shop, "urgent")
    shop.submit("spinning")
    (running,) = shop.claim(1)
    (urgent,) = shop.submit("urgent")
    served = []
    for _ in range(3):
        clock.advance(0.4 * TURN)
        (running,) = shop.claim(1, [shop.ending(running, "no")])
        served.append(running.order.id == urgent)
    assert served == [False, False, True]


def test_slots_that_one_lane_cannot_fill_go_to_the_others(shop):
    for name, count in {"few": 1, "many": 20, "some": 3}.items():
        define(shop, name), shop.submit(name, count)
    assert Counter(run.plan.workflow.name for run in shop.claim(12)) == {"few": 1, "many": 8, "some": 3}


def test_within_a_workflow_a_successor_goes_first(shop):
    define(shop, "flood")
    first, *_ = shop.submit("flood", 3)
    (running,) = shop.claim(1)
    assert [(run.order.id, run.job) for run in shop.claim(1, [shop.ending(running)])] == [(first, "b")]


def test_a_failed_or_suspended_order_holds_its_serial_line(shop):
    define(shop, "ledger", "serial: key")
    x1, x2, x3 = shop.submit("ledger", 3)
    orders.suspend([x2], "tester")
    assert shop.work("no") == [x1]
    other = shop.submit("ledger", variables={"key": "y"})
    assert shop.work() == other * 2
    orders.cancel([x1], "tester")
    assert shop.work() == []
    orders.resume([x2], "tester")
    assert shop.work() == [x2, x2, x3, x3]


def test_max_parallel_holds_after_a_mass_restart_and_a_raised_limit_counts_at_once(shop):
    define(shop, "api", "max_parallel: 2")
    ids = shop.submit("api", 6)
    assert shop.work("no") == ids
    orders.resume(ids, "tester")
    assert shop.states(ids) == ["running"] * 2 + ["waiting"] * 4
    define(shop, "api", "max_parallel: 5")
    workflows.fill_places()
    assert shop.states(ids) == ["running"] * 5 + ["waiting"]


@pytest.mark.parametrize("steps", ["[a, b]", "[{fork: {x: [a, b]}}]"])
@pytest.mark.parametrize("still_running", [True, False])
def test_an_order_whose_lost_run_comes_back_starts_nothing_until_it_has_a_place(shop, steps, still_running):
    define(shop, "api", "max_parallel: 1", steps)
    ids = shop.submit("api", 3)
    (lost,) = shop.claim()
    (second,) = shop.claim(endings=[endings.Ending(lost.run, lost.order, RunState.LOST, "lost")])
    if still_running:
        assert endings.take_back("token", [lost.run]) == {lost.run}
    assert shop.claim(endings=[shop.ending(lost)]) == []
    started = []
    while len(claimed := shop.claim(endings=[shop.ending(second)])) == 1:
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
def test_a_child_that_is_resumed_alone_waits_until_its_parent_has_a_place(shop, step, suspended):
    define(shop, "api", "max_parallel: 1", f"[{step}]")
    first, _, _ = shop.submit("api", 3)
    (failing,) = shop.claim()
    if suspended:
        orders.suspend([first], "tester")
    (second,) = shop.claim(endings=[shop.ending(failing, "no")])
    orders.resume([failing.order.id], "tester").check()
    workflows.fill_places()
    assert shop.claim() == []
    assert [run.order.id for run in shop.claim(endings=[shop.ending(second)])] == [failing.order.id]


@pytest.mark.parametrize(("limit", "running"), [("max_parallel: 2", 2), ("serial: true", 1)])
def test_orders_that_are_resumed_on_the_latest_version_come_under_its_limit(shop, limit, running):
    define(shop, "api")
    ids = shop.submit("api", 4)
    shop.work("overloaded")
    define(shop, "api", limit)
    orders.resume(ids, "tester", options=LATEST)
    assert shop.states(ids) == ["running"] * running + ["waiting"] * (4 - running)
    shop.work()
    assert shop.states(ids) == ["finished"] * 4


def test_a_version_that_is_not_serial_takes_an_order_out_of_its_line(shop):
    define(shop, "ledger", "serial: true")
    ids = shop.submit("ledger", 3)
    shop.work("no")
    define(shop, "ledger")
    orders.resume(ids[:1], "tester", options=LATEST)
    assert shop.states(ids) == ["running", "running", "waiting"]


def test_a_resume_that_changes_the_serial_variable_moves_the_order_to_that_line(shop):
    define(shop, "ledger", "serial: key")
    mistyped, next_x = shop.submit("ledger", 2)
    shop.work("no")
    (y,) = shop.submit("ledger", variables={"key": "y"})
    orders.resume([mistyped], "tester", options=orders.ResumeOptions(variables={"key": "y"}))
    assert shop.states([mistyped, next_x, y]) == ["waiting", "running", "running"]
    assert shop.work()[-2:] == [mistyped] * 2


@pytest.mark.parametrize(
    ("old", "new", "missed_in"),
    [("", "3h", [3]), ("4h", "", []), ("3h", "5h", [5]), ("1h", "4h", [1, 4]), ("5h", "1h", [3]), ("1h", "2h", [1])],
)
def test_the_latest_version_brings_its_deadline(shop, clock, notices, old, new, missed_in):
    define(shop, "close", f"deadline: {old}")
    ids, hours = shop.submit("close"), []
    orders.suspend(ids, "tester")
    define(shop, "close", f"deadline: {new}")
    for hour in range(1, 7):
        clock.advance(3600)
        timers.fire_due()
        hours += [hour] * (len(notices) - len(hours))
        if hour == 2:
            orders.resume(ids, "tester", options=LATEST).check()
    assert hours == missed_in


def test_a_deadline_counts_from_the_start_time_and_the_order_goes_on(shop, clock, notices):
    define(shop, "close", "deadline: 1h")
    ids = shop.submit("close", start_at=datetime.fromtimestamp(clock.seconds + 600, UTC))
    clock.advance(3601)
    timers.fire_due()
    assert (shop.states(ids), notices) == (["running"], [])
    clock.advance(600)
    timers.fire_due()
    assert [(notice.type, notice.order) for notice in notices] == [("error", ids[0])]
    assert shop.work() == ids * 2


def test_an_order_that_ends_in_time_raises_nothing(shop, clock, notices):
    define(shop, "close", "deadline: 1h")
    shop.submit("close"), shop.work()
    clock.advance(7200)
    assert (timers.fire_due(), notices) == (False, [])


def test_disabling_holds_orders_that_have_not_started_and_lets_the_others_end(shop):
    define(shop, "load")
    started, held = shop.submit("load", 2)
    (running,) = shop.claim(1)
    workflows.disable("load", "tester", "bad input files")
    with pytest.raises(WrongState, match="bad input files"):
        shop.submit("load")
    shop.claim(0, [shop.ending(running)])
    assert (shop.work(), shop.states([held])) == ([started], ["waiting"])
    workflows.enable("load", "tester")
    assert shop.work() == [held, held]
