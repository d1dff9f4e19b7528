"""A row says what its order waits for, whatever that is."""

from datetime import timedelta

import pytest

from console.pages.orders import diagram
from orchestration.db import time
from orchestration.operations import logs, orders, workflows, workstations
from orchestration.principal import Principal


def flow(orchestrator, text="", job="x", steps="[a]"):
    orchestrator.apply(f"workflow: w\njobs: {{a: {job}, r: x}}\nsteps: {steps}\n{text}")


def fail_once(orchestrator, text="disk is full"):
    orchestrator.claim(0, [orchestrator.result(run, text) for run in orchestrator.claim()])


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
def test_after_a_failure(page_client, orchestrator, job, steps, expected):
    flow(orchestrator, job=job, steps=steps)
    (order,) = orchestrator.submit("w")
    fail_once(orchestrator)
    assert page_client.why(order) == expected
    assert expected.rpartition(": ")[2] in page_client.text(f"/orders/{order}/")


def test_a_failed_recovery_job(page_client, orchestrator):
    flow(orchestrator, job="{run: x, recovery: stop after r}")
    (order,) = orchestrator.submit("w")
    fail_once(orchestrator)
    orchestrator.work("no broom", 2)
    assert page_client.why(order) == "Recovery job r, exit 2: no broom"
    assert "a failed, and its recovery job r ended with exit 2." in page_client.text(f"/orders/{order}/")


def test_a_failure_that_disables_its_workflow_says_so(page_client, orchestrator):
    flow(orchestrator, job="{run: x, recovery: {on_failure: disable}}")
    (order,) = orchestrator.submit("w")
    fail_once(orchestrator)
    assert f"The workflow is disabled (a failed in order {order})." in page_client.text(f"/orders/{order}/")


def test_a_serial_line(page_client, orchestrator):
    flow(orchestrator, "serial: true")
    first, _, third = orchestrator.submit("w", 3)
    assert page_client.why(third) == f"Serial: behind {first}"
    fail_once(orchestrator)
    assert page_client.why(third) == f"Serial: behind {first}, which is failed"


def test_max_parallel_and_slots(page_client, orchestrator):
    flow(orchestrator, "max_parallel: 1")
    first, second = orchestrator.submit("w", 2)
    assert page_client.why(first) == "Waits for a free slot in default"
    assert page_client.why(second) == "Waits for a place: at most 1 at once (max_parallel)"
    orchestrator.claim()
    assert page_client.why(first) == "On here"


def test_no_workstation(page_client, orchestrator):
    flow(orchestrator, "workstation: gpu")
    assert page_client.why(*orchestrator.submit("w")) == "Cannot start: no workstation in gpu is online"
    flow(orchestrator)
    workstations.drain("here", Principal("ann"))
    assert page_client.why(*orchestrator.submit("w")) == "Cannot start: no workstation in default takes new runs"
    flow(orchestrator, "workstation: here")
    assert page_client.why(*orchestrator.submit("w")) == "Cannot start: here takes no new runs"


def test_a_start_time_and_a_disabled_workflow(page_client, orchestrator):
    flow(orchestrator)
    assert page_client.why(*orchestrator.submit("w", start_at=time.now() + timedelta(hours=3))) == "Starts in 3 h"
    (order,) = orchestrator.submit("w")
    workflows.disable("w", Principal("ann"), "audit")
    assert page_client.why(order) == "Its workflow is disabled (by ann: audit)"


def test_an_operators_hand(page_client, orchestrator):
    flow(orchestrator)
    suspended, cancelled = orchestrator.submit("w", 2)
    running = orchestrator.claim()
    orders.suspend([suspended], Principal("ann"), "until 06:00")
    orders.cancel([cancelled], Principal("bob"))
    assert page_client.why(suspended) == "Waits for its job to end; being suspended by ann: “until 06:00”"
    assert page_client.why(cancelled) == "Waits for its job to stop; being cancelled by bob"
    orchestrator.claim(0, map(orchestrator.result, running))
    assert page_client.why(suspended) == "By ann: “until 06:00”"
    assert page_client.why(cancelled) == "By bob"


def test_a_lost_workstation(page_client, orchestrator):
    flow(orchestrator)
    (order,) = orchestrator.submit("w")
    orchestrator.claim()
    workstations.lose_runs("here", "Workstation here was lost")
    assert "here was lost" in page_client.why(order)
    assert "may still be alive" in page_client.text(f"/orders/{order}/")
    assert page_client.rows("/?workstation=here") == [order]


def test_a_jobs_progress(page_client, orchestrator):
    flow(orchestrator)
    (order,) = orchestrator.submit("w")
    (run,) = orchestrator.claim()
    assert "<progress" not in page_client.html("/")
    for percent in (0, 64):
        logs.save_reports([logs.Report(run.run, [], progress=(percent, "3.2M of 5M rows"))])
        assert page_client.why(order) == f"{percent}% · 3.2M of 5M rows"
        assert f'max="100" value="{percent}"' in page_client.html("/")


def test_a_failure_in_a_stream_that_still_runs(page_client, orchestrator):
    flow(orchestrator, steps="[{stream: {a: {}, r: {}}}]")
    (order,) = orchestrator.submit("w")
    first, _ = orchestrator.claim()
    orchestrator.claim(0, [orchestrator.result(first, "disk is full")])
    assert page_client.why(order) == "r runs on here; 1 other job failed"
    page = page_client.text(f"/orders/{order}/")
    assert "a failed (exit 7), and the rest of its stream runs on." in page
    assert "Confirm a as SUCC…" in page


def test_a_for_eachs_steps_count_the_childrens_last_runs(page_client, orchestrator, monkeypatch):
    flow(orchestrator, "variables: {items: [x, y, z]}", steps="[{for_each: item, in: items, steps: [a]}]")
    (order,) = orchestrator.submit("w")
    first, *others = orchestrator.claim()
    orchestrator.claim(0, [orchestrator.result(first, "disk is full"), *map(orchestrator.result, others)])
    assert "a 2 SUCC 1 ABEND" in page_client.text(f"/orders/{order}/")
    orders.resume([first.order.id], Principal("ann"))
    assert "a 1 Ready 2 SUCC" in page_client.text(f"/orders/{order}/")
    monkeypatch.setattr(diagram, "MOST_COUNTED", 2)
    assert "of the 2 most urgent children Waiting a 1 Ready 1 SUCC" in page_client.text(f"/orders/{order}/")


def test_a_long_folder_gives_way_to_the_workflows_own_name(page_client, orchestrator):
    orchestrator.apply("workflow: finance/europe/quarterly/close-the-books\njobs: {a: x}\nsteps: [a]")
    orchestrator.submit("finance/europe/quarterly/close-the-books")
    assert "…/close-the-books" in page_client.text("/")
