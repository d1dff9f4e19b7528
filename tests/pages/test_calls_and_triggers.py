"""What the pages say of calls and triggers."""

import pytest

from orchestration.models import Order
from orchestration.operations import orders, workflows
from orchestration.principal import SYSTEM

WORKFLOWS = """
workflow: lib/send
jobs: {send: x}
steps: [%s]
---
workflow: caller
jobs: {after: x}
steps: [%s, after]
trigger: [{file: "/in/<b>*.xml", workstation: sftp}, {webhook: shop, secret: SHOP}]
---
workflow: follower
trigger: {workflow: caller}
jobs: {a: x}
steps: a
"""


@pytest.fixture
def start(orchestrator):
    def start(callee="send", call="{call: lib/send}"):
        orchestrator.apply(WORKFLOWS % (callee, call))
        return orchestrator.submit("caller")[0]

    return start


def callee_id():
    return Order.objects.get(workflow__name="lib/send", branch="").id


def test_a_caller_names_its_callee_and_how_that_stands(page_client, orchestrator, start):
    caller = start()
    assert page_client.why(caller) == f"Calls lib/send: order {callee_id()} is running"
    orchestrator.work("no answer")
    assert page_client.why(caller) == f"Calls lib/send: order {callee_id()} has failed"
    assert f"called by order {caller}" in page_client.text(f"/orders/{callee_id()}/")
    assert f'href="/orders/{callee_id()}/">lib/send' in page_client.html(f"/orders/{caller}/")


def test_a_failure_further_down_shows_at_the_top(page_client, orchestrator, start):
    caller = start("{fork: {x: [send]}}", "{fork: {y: [{call: lib/send}]}}")
    orchestrator.work("no answer")
    assert page_client.why(caller).endswith("1 order failed further down")


def test_a_held_callee_says_why(page_client, orchestrator, start):
    orders.cancel([start()], SYSTEM)
    workflows.disable("lib/send", SYSTEM)
    (caller,) = orchestrator.submit("caller")
    assert "Its workflow is disabled" in page_client.why(Order.objects.get(parent=caller).id)


def test_the_resume_preview_names_the_call(page_client, orchestrator, start):
    caller = start(call="{call: lib/send, join_if_failed: true}")
    orchestrator.work("no answer")
    assert "call lib/send after" in page_client.text(f"/orders/resume/?id={caller}")


def test_a_callee_counts_among_its_own_workflows_orders(page_client, orchestrator, start):
    start()
    orchestrator.work()
    assert f"Order {callee_id()}" in page_client.html("/runs/?workflow=lib/send")
    assert f"/orders/{callee_id()}/" in page_client.html("/workflows/caller/")


def test_a_workflows_page_shows_its_triggers_and_their_problems(page_client, start):
    start()
    text = page_client.text("/workflows/caller/")
    assert "/in/<b>*.xml" in text
    assert "No workstation in 'sftp' is online" in text
    assert "/api/v1/hooks/shop" in text
