"""A row says what its order waits for, whatever that is."""

from datetime import timedelta

import pytest

from console.pages.orders import diagram
from orchestration.db import time
from orchestration.operations import logs, orders, workflows, workstations


def flow(shop, text="", job="x", steps="[a]"):
    shop.apply(f"workflow: w\njobs: {{a: {job}, r: x}}\nsteps: {steps}\n{text}")


def fail_once(shop, text="disk is full"):
    shop.claim(0, [shop.ending(run, text) for run in shop.claim()])


@pytest.mark.parametrize(
    ("job", "steps", "expected"),
    [
        ("x", "[a]", "Exit 7: disk is full"),
        ("x", "[{retry: a, tries: 10, delays: 40s}]", "Try 2 of 10 in 40 s: disk is full"),
        ("x", "[{retry: a, tries: unlimited, delays: 5m}]", "Try 2 in 5 min: disk is full"),
        (
            "{run: x, recovery: {on_failure: restart, attempts: 3, every: 1m}}",
            "[a]",
            "Rerun 1 of 3 in 60 s: disk is full",
        ),
        (
            "{run: x, recovery: {on_failure: restart, every: 1m}}",
            "[{stream: {a: {}}}]",
            "Rerun of a in 60 s: disk is full",
        ),
        ("x", "[{fail: no input}]", "no input"),
        ("x", "[{finish: failed, message: gave up}]", "gave up"),
        ("x", "[{fork: {left: [a], right: [{finish: successful}]}}]", "1 of 2 done · 1 child failed"),
    ],
)
def test_after_a_failure(desk, shop, job, steps, expected):
    flow(shop, job=job, steps=steps)
    (order,) = shop.submit("w")
    fail_once(shop)
    assert desk.why(order) == expected
    assert expected.rpartition(": ")[2] in desk.text(f"/orders/{order}/")


def test_a_failed_recovery_job(desk, shop):
    flow(shop, job="{run: x, recovery: stop after r}")
    (order,) = shop.submit("w")
    fail_once(shop)
    shop.work("no broom", 2)
    assert desk.why(order) == "Recovery job r, exit 2: no broom"
    assert "a failed, and its recovery job r ended with exit 2." in desk.text(f"/orders/{order}/")


def test_a_failure_that_disables_its_workflow_says_so(desk, shop):
    flow(shop, job="{run: x, recovery: {on_failure: disable}}")
    (order,) = shop.submit("w")
    fail_once(shop)
    assert f"The workflow is disabled (a failed in order {order})." in desk.text(f"/orders/{order}/")


def test_a_serial_line(desk, shop):
    flow(shop, "serial: true")
    first, _, third = shop.submit("w", 3)
    assert desk.why(third) == f"Serial: behind {first}"
    fail_once(shop)
    assert desk.why(third) == f"Serial: behind {first}, which is failed"


def test_max_parallel_and_slots(desk, shop):
    flow(shop, "max_parallel: 1")
    first, second = shop.submit("w", 2)
    assert desk.why(first) == "Waits for a free slot in default"
    assert desk.why(second) == "Waits for a place: at most 1 at once (max_parallel)"
    shop.claim()
    assert desk.why(first) == "On here"


def test_no_workstation(desk, shop):
    flow(shop, "workstation: gpu")
    assert desk.why(*shop.submit("w")) == "Cannot start: no workstation in gpu is online"
    flow(shop)
    workstations.drain("here", "ann")
    assert desk.why(*shop.submit("w")) == "Cannot start: no workstation in default takes new runs"
    flow(shop, "workstation: here")
    assert desk.why(*shop.submit("w")) == "Cannot start: here takes no new runs"


def test_a_start_time_and_a_disabled_workflow(desk, shop):
    flow(shop)
    assert desk.why(*shop.submit("w", start_at=time.now() + timedelta(hours=3))) == "Starts in 3 h"
    (order,) = shop.submit("w")
    workflows.disable("w", "ann", "audit")
    assert desk.why(order) == "Its workflow is disabled (by ann: audit)"


def test_an_operators_hand(desk, shop):
    flow(shop)
    suspended, cancelled = shop.submit("w", 2)
    running = shop.claim()
    orders.suspend([suspended], "ann", "until 06:00")
    orders.cancel([cancelled], "bob")
    assert desk.why(suspended) == "Waits for its job to end; being suspended by ann: “until 06:00”"
    assert desk.why(cancelled) == "Waits for its job to stop; being cancelled by bob"
    shop.claim(0, map(shop.ending, running))
    assert desk.why(suspended) == "By ann: “until 06:00”"
    assert desk.why(cancelled) == "By bob"


def test_a_lost_workstation(desk, shop):
    flow(shop)
    (order,) = shop.submit("w")
    shop.claim()
    workstations.lose_runs("here", "Workstation here was lost")
    assert "here was lost" in desk.why(order)
    assert "may still be alive" in desk.text(f"/orders/{order}/")
    assert desk.rows("/?workstation=here") == [order]


def test_a_jobs_progress(desk, shop):
    flow(shop)
    (order,) = shop.submit("w")
    (run,) = shop.claim()
    assert "<progress" not in desk.html("/")
    for percent in (0, 64):
        logs.save_reports([logs.Report(run.run, [], progress=(percent, "3.2M of 5M rows"))])
        assert desk.why(order) == f"{percent}% · 3.2M of 5M rows"
        assert f'max="100" value="{percent}"' in desk.html("/")


def test_a_failure_in_a_stream_that_still_runs(desk, shop):
    flow(shop, steps="[{stream: {a: {}, r: {}}}]")
    (order,) = shop.submit("w")
    first, _ = shop.claim()
    shop.claim(0, [shop.ending(first, "disk is full")])
    assert desk.why(order) == "r runs on here; 1 other job failed"
    page = desk.text(f"/orders/{order}/")
    assert "a failed (exit 7), and the rest of its stream runs on." in page
    assert "Confirm a as SUCC…" in page


def test_a_for_eachs_steps_count_the_childrens_last_runs(desk, shop, monkeypatch):
    flow(shop, "variables: {items: [x, y, z]}", steps="[{for_each: item, in: items, steps: [a]}]")
    (order,) = shop.submit("w")
    first, *others = shop.claim()
    shop.claim(0, [shop.ending(first, "disk is full"), *map(shop.ending, others)])
    assert "a 2 SUCC 1 ABEND" in desk.text(f"/orders/{order}/")
    orders.resume([first.order.id], "ann")
    assert "a 1 Ready 2 SUCC" in desk.text(f"/orders/{order}/")
    monkeypatch.setattr(diagram, "MOST_COUNTED", 2)
    assert "of the 2 most urgent children Waiting a 1 Ready 1 SUCC" in desk.text(f"/orders/{order}/")


def test_a_long_folder_gives_way_to_the_workflows_own_name(desk, shop):
    shop.apply("workflow: finance/europe/quarterly/close-the-books\njobs: {a: x}\nsteps: [a]")
    shop.submit("finance/europe/quarterly/close-the-books")
    assert "…/close-the-books" in desk.text("/")
