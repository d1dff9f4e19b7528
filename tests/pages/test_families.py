"""An order's page and its receipts tell the truth about its children, its failures and its history."""

import re

import pytest

from orchestration.models import Order
from orchestration.operations import orders, waits
from orchestration.operations.orders import ResumeOptions
from orchestration.principal import Principal

ANN = Principal("ann")


def fan_out(orchestrator, count, steps):
    orchestrator.apply(f"workflow: w\nvariables: {{items: '', pair: \"x\\ny\"}}\njobs: {{a: x}}\nsteps: {steps}")
    (order,) = orchestrator.submit("w", variables={"items": "\n".join(map(str, range(count)))})
    while waits.work_off_backlog():
        pass
    return order


def finish_all(orchestrator, failing):
    """The first `failing` runs fail, and all others succeed."""
    while runs := orchestrator.claim():
        orchestrator.claim(0, [orchestrator.result(run, "broken" * (n < failing)) for n, run in enumerate(runs)])
        failing = 0


def test_children_that_went_with_their_parent_are_not_reported_as_skipped(page_client, orchestrator):
    fan_out(orchestrator, 600, "[{for_each: item, in: items, steps: [a]}]")
    url = "/orders/cancel/?all=on"
    receipt = page_client.press("/orders/cancel/", page_client.open(url) | {"kill": "on"})
    assert "Cancelled 601 orders" in receipt
    assert "skipped" not in receipt


def test_a_child_that_was_cancelled_before_is_still_reported_as_skipped(orchestrator):
    parent = fan_out(orchestrator, 2, "[{for_each: item, in: items, steps: [a]}]")
    first, second = Order.objects.filter(parent=parent).order_by("id").values_list("id", flat=True)
    orders.cancel([first], ANN)
    receipt = orders.cancel([parent, first, second], ANN)
    assert (receipt.changed, list(receipt.skipped)) == ([parent, second], [first])


def test_the_few_children_that_made_a_parent_fail_come_first(page_client, orchestrator):
    parent = fan_out(orchestrator, 300, "[{for_each: item, in: items, steps: [a], join_if_failed: true}]")
    finish_all(orchestrator, failing=3)
    failed = Order.objects.filter(parent=parent, outcome="failed").values_list("id", flat=True)
    assert set(page_client.rows(f"/orders/{parent}/")[:3]) == set(failed)
    assert "3 ABEND" in page_client.text(f"/orders/{parent}/")


def test_the_top_of_a_nested_for_each_shows_a_failed_grandchild(page_client, orchestrator):
    top = fan_out(orchestrator, 2, "[{for_each: item, in: items, steps: [{for_each: half, in: pair, steps: [a]}]}]")
    finish_all(orchestrator, failing=1)
    assert page_client.why(top) == "1 of 2 done · 1 order failed further down"
    assert f'href="/orders/{Order.objects.get(state="failed").id}/"' in page_client.html(f"/orders/{top}/")
    assert "3 SUCC 1 ABEND" in page_client.text(f"/orders/{top}/")


@pytest.mark.parametrize("job", ["x", "{run: x, recovery: {on_failure: restart}}"])
def test_a_job_that_fails_while_its_order_is_being_suspended(page_client, orchestrator, job):
    orchestrator.apply(f"workflow: w\njobs: {{a: {job}}}\nsteps: [a]")
    (order,), (run,) = orchestrator.submit("w"), orchestrator.claim()
    orders.suspend([order], ANN)
    orchestrator.claim(0, [orchestrator.result(run, "disk is full")])
    assert page_client.why(order) == "By ann; a failed (exit 7): disk is full"
    assert "Suspended at a, after a failure." in page_client.text(f"/orders/{order}/")


def test_a_streams_job_that_fails_while_its_order_is_being_suspended(page_client, orchestrator):
    orchestrator.apply("workflow: w\njobs: {a: x, b: x}\nsteps: [{stream: {a: {}, b: {}}}]")
    (order,), (run,) = orchestrator.submit("w"), orchestrator.claim(1)
    orders.suspend([order], ANN)
    orchestrator.claim(0, [orchestrator.result(run, "disk is full")])
    assert page_client.why(order) == "By ann; 1 job failed"
    assert "a has failed (exit 7)" in page_client.text(f"/orders/{order}/")


def test_a_skipped_step_shows_as_skipped_until_it_runs_again(page_client, orchestrator, clock):
    orchestrator.apply("workflow: w\njobs: {a: x, b: x}\nsteps: [a, b]")
    (order,) = orchestrator.submit("w")

    def step_a():
        return re.search(r'data-step="a">.*?</div>', page_client.html(f"/orders/{order}/"), re.DOTALL)[0]

    orchestrator.work("broken")
    orders.resume([order], ANN, options=ResumeOptions(skip=True))
    assert "Skipped" in step_a()
    assert "The step a was skipped." in page_client.text(f"/orders/{order}/")
    assert "a then skipped ABEND" in page_client.text(f"/orders/{order}/")
    clock.advance(1)
    orchestrator.work("broken")
    orders.resume([order], ANN, options=ResumeOptions(at="a"))
    orchestrator.work("broken")
    assert "ABEND" in step_a()


def test_a_long_reason_can_be_read_to_its_end(page_client, orchestrator):
    orchestrator.apply("workflow: w\njobs: {a: x}\nsteps: [a]")
    (order,) = orchestrator.submit("w")
    orders.suspend([order], ANN, reason="word " * 180 + "<the end>")
    orders.resume([order], ANN)
    assert "word &lt;the end&gt;" in page_client.html(f"/orders/{order}/")
