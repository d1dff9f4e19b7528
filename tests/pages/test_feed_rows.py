"""The feed's rows, counts and buttons agree with each other and with the orders."""

import re

import pytest

from notifications.acknowledging import acknowledge_series
from notifications.queries.feed import SeriesFilter, series_ids
from orchestration.operations import orders
from orchestration.queries.paging import PAGE_SIZE, PageRequest
from tests.notifications.orchestrator import ADA, Orchestrator


@pytest.fixture
def orchestrator(db, monkeypatch):
    found = Orchestrator(monkeypatch)
    found.define()
    return found


def test_the_top_bar_counts_what_the_dialog_counts(page_client, orchestrator):
    orchestrator.run(3, times=7)
    last = orchestrator.run(3, text="connection refused")
    orchestrator.deliver()
    assert "Notifications 8 " in page_client.text("/pulse/")
    assert "Acknowledge 8 notifications" in page_client.text("/notifications/acknowledge/?all=1")
    orders.resume([last], ADA)
    orchestrator.finish_runs(0)
    orchestrator.deliver()
    dialog = page_client.text("/notifications/acknowledge/?all=1")
    assert "1 of them is a success or a recovery, which the top bar does not count" in dialog


def test_a_row_is_not_recovered_while_others_of_its_orders_are_failed(page_client, orchestrator):
    last = orchestrator.run(3, times=4)
    orders.resume([last], ADA)
    orchestrator.finish_runs(0)
    orchestrator.deliver()
    feed = page_client.text("/notifications/?type=error")
    assert ("3 still failed" in feed, "Recovered since" in feed) == (True, False)
    orders.resume(range(last - 3, last), ADA)
    orchestrator.finish_runs(0, count=3)
    assert "Recovered since" in page_client.text("/notifications/?type=error")


def test_acknowledge_all_stays_while_a_row_on_a_later_page_is_open(page_client, orchestrator):
    for code in range(2, PAGE_SIZE + 3):
        orchestrator.run(code)
    orchestrator.deliver()
    acknowledge_series(SeriesFilter(ids=series_ids(ADA, SeriesFilter(), PageRequest(PAGE_SIZE)).items), ADA)
    assert "Acknowledge all…" in page_client.text("/notifications/")
    assert page_client.confirm("/notifications/acknowledge/?all=1") == "Acknowledged 1 notification."
    assert "Acknowledge all…" not in page_client.text("/notifications/")


def channel_labels(page_client):
    return re.findall(
        r'<tr id="channel-.*?<td class="wraps">(.*?)<', page_client.html("/notifications/settings/"), re.S
    )


def remove_first_channel(page_client):
    url = re.search(r'hx-get="([^"]*/0/remove/)"', page_client.html("/notifications/settings/"))[1]
    assert channel_labels(page_client)[0] in page_client.text(url)
    assert page_client.confirm(url) == "The channel was removed."


def test_two_webhooks_on_one_host_can_be_told_apart(page_client, orchestrator):
    orchestrator.general(channels=[{"url": f"http://127.0.0.1:9/hook/{token}"} for token in ("aaaa", "bbbb")])
    given = {"kind": "url", "target": "http://127.0.0.1:9/hook/cccc", "on": "error", "workflow": "*", "name": "Pager"}
    page_client.confirm("/notifications/settings/channels/", **given)
    first, second, named = channel_labels(page_client)
    assert first != second
    assert named == "Pager: URL http://127.0.0.1:9/…"
    assert "aaaa" not in first
    remove_first_channel(page_client)


def test_of_two_equal_channels_one_is_removed(page_client, orchestrator):
    orchestrator.general(channels=[{"command": "true"}] * 2)
    remove_first_channel(page_client)
    assert channel_labels(page_client) == ["Command true"]


def test_a_removed_channel_is_no_longer_failing(page_client, orchestrator):
    orchestrator.general(channels=[{"command": "false"}])
    orchestrator.run(3)
    orchestrator.deliver()
    assert "Command false is failing" in page_client.text("/notifications/")
    remove_first_channel(page_client)
    assert "is failing" not in page_client.text("/notifications/")
    assert "Try again" not in page_client.text("/notifications/")
