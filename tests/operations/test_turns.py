"""When orders start: fair turns, serial lines, places, deadlines and disabled workflows."""

from datetime import UTC, datetime

import pytest

from orchestration.operations import orders, timers, workflows
from orchestration.refusals import WrongState


def define(shop, name, more="", steps="[a, b]"):
    shop.apply(f"workflow: {name}\nvariables: {{key: x}}\njobs: {{a: 'true', b: 'true'}}\nsteps: {steps}\n{more}")


def test_a_backlog_does_not_keep_another_workflow_from_its_turn(shop):
    define(shop, "flood"), define(shop, "urgent")
    shop.submit("flood", 300)
    (running,) = shop.claim(1)
    (urgent,) = shop.submit("urgent")
    assert [run.order.id for run in shop.claim(1, [shop.ending(running)])] == [urgent]


def test_nor_does_a_job_that_retries_without_delay(shop):
    define(shop, "spinning", steps="[{retry: a, tries: 9999}]"), define(shop, "urgent")
    shop.submit("spinning")
    (running,) = shop.claim(1)
    (urgent,) = shop.submit("urgent")
    assert [run.order.id for run in shop.claim(1, [shop.ending(running, "no")])] == [urgent]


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
