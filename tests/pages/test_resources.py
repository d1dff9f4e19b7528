"""What the console says about resources."""

from orchestration.operations import orders
from orchestration.principal import Principal

from .page_client import PageClient

DEFINITIONS = """
resource: db
---
workflow: w
jobs: {a: {run: 'true', needs: db}}
steps: [a]
"""


def test_pages_name_the_holder_and_say_what_a_step_needs(orchestrator):
    orchestrator.apply(DEFINITIONS)
    holder, waiter = orchestrator.submit("w", 2)
    client = PageClient("operator").client
    page = client.get(f"/orders/{waiter}/").text
    assert f'Waits for db, held by <a class="underlined" href="/orders/{holder}/">w #{holder}</a>' in page
    assert "needs db" in page
    assert "1 of 1 in use" in client.get("/resources/").text
    orders.suspend([waiter], Principal("tester"))
    assert "first asks for its" in client.get(f"/orders/resume/?id={waiter}").text
