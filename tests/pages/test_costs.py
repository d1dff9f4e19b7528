"""What the monitor, an order's page and the causes say about deadlines. It is noon UTC on 1 March 2027."""

import re

from orchestration.models import ErrorEntry
from tests.pages.page_client import words
from tests.pages.test_plan import POLLER, failed  # noqa: F401

COST = "Resume by 14:00 , or pay/salaries misses 16:00"


def row_of(markup, order):
    return re.search(rf'<tr id="order-{order}".*?</tr>', markup, re.DOTALL)[0]


def test_every_page_of_a_failure_says_by_when_to_resume_it(page_client, failed):  # noqa: F811
    signature = ErrorEntry.objects.get().signature
    assert COST in words(row_of(page_client.html("/"), failed))
    for url in (f"/orders/{failed}/", "/errors/", f"/errors/{signature}/"):
        assert COST in page_client.text(url), url
    assert "It holds up core/close , pay/salaries" in page_client.text(f"/orders/{failed}/")


def test_the_urgent_failure_comes_before_a_newer_flood(page_client, failed, orchestrator):  # noqa: F811
    orchestrator.apply("workflow: flood\njobs: {a: x}\nsteps: a")
    orchestrator.submit("flood", 60), orchestrator.work("connection refused")
    for url in ("/", "/?state=failed"):
        assert page_client.rows(url)[0] == failed
    for url in ("/?workflow=flood", "/?q=refused", "/?state=suspended"):
        assert failed not in page_client.rows(url)
    assert "60 connection refused" in words(re.search(r'id="cause".*?</section>', page_client.html("/"), re.DOTALL)[0])
    assert re.search("tablespace .* connection refused", page_client.text("/errors/"))


def test_an_order_looks_different_once_it_is_at_risk_or_late(page_client, orchestrator, clock):
    orchestrator.apply("workflow: w\ndeadline: 1h\njobs: {a: {run: x, usually: 30m}}\nsteps: [{wait: {event: go}}, a]")
    (order,) = orchestrator.submit("w")
    assert "urgent" not in row_of(page_client.html("/"), order)
    orchestrator.apply("workflow: flood\nsteps: [{wait: {event: go}}]"), orchestrator.submit("flood", 60)
    for look, expected in (("warn", "At risk: due 13:00 · ends 13:10 at best"), ("bad", "Late: was due 13:00")):
        clock.advance(40 * 60)
        assert page_client.rows("/")[0] == order
        row = row_of(page_client.html("/"), order)
        assert f'class="urgent {look}"' in row
        assert expected in words(row)
        assert expected in page_client.text(f"/orders/{order}/")


def test_a_monitor_without_orders_says_what_is_to_come(page_client, orchestrator):
    orchestrator.apply(POLLER)
    text = page_client.text("/")
    assert "Planned 1 in 24 h" in text
    assert re.search("Next start: edi/poll at .*12:05", text)
