"""Notes and runbooks show wherever somebody could act on a failure."""

import pytest
from click.testing import CliRunner

from console.cli import cli
from console.pages.tags import linked
from orchestration.models import ErrorEntry, Note
from orchestration.operations import notes, orders, purge
from orchestration.principal import SYSTEM, Principal
from orchestration.queries.notes import newest_notes
from tests.pages.page_client import PageClient
from tests.pages.test_every_action import api_client

SOURCE = (
    "workflow: w\njobs: {a: {run: x, runbook: 'Free <b>space</b>: https://wiki.example.com/a?x=1&y=2.'}}\nsteps: [a]"
)
ANN = Principal("ann")


@pytest.fixture
def entry(orchestrator):
    """Two orders fail for one cause. This is the first one's entry."""
    orchestrator.apply(SOURCE)
    orchestrator.submit("w", 2), orchestrator.work("disk full")
    return ErrorEntry.objects.earliest("id")


def places_of_order(entry):
    order, run = entry.order_id, entry.run_id
    dialogs = [f"/orders/{action}/?id={order}" for action in ("resume", "suspend", "cancel", "priority")]
    dialogs += [f"/runs/{action}/?id={run}" for action in ("rerun", "confirm")]
    return [f"/orders/{order}/", f"/orders/{order}/notes/", f"/errors/restart/?signature={entry.signature}", *dialogs]


def test_a_note_on_an_order(entry, page_client):
    text = "<i>resending</i>"
    assert (
        page_client.confirm(f"/orders/{entry.order_id}/notes/", text=text) == f"Added a note to order {entry.order_id}."
    )
    for url in ["/", "/orders/cancel/?all=on", *places_of_order(entry)]:
        assert (text in page_client.text(url), text in page_client.html(url)) == (True, False), url
    assert text not in page_client.text(f"/orders/{entry.order_id + 1}/")
    assert text in CliRunner().invoke(cli, f"show {entry.order_id}").stdout


def test_a_note_on_a_cause_shows_with_its_orders_too(entry, page_client):
    cause = f"/errors/{entry.signature}/"
    page_client.confirm(f"{cause}notes/", text="The DBA is on it")
    for url in ["/", "/errors/", cause, f"/errors/rules/new/?signature={entry.signature}", *places_of_order(entry)]:
        assert "The DBA is on it" in page_client.text(url), url


def test_the_newest_note_wins_and_an_old_one_on_a_cause_does_not_come_back(entry, orchestrator, clock, page_client):
    first, second = both = entry.order_id, entry.order_id + 1

    def shown():
        return {order: note.text for order, note in newest_notes(SYSTEM, both).items()}

    notes.add_to_order(first, ANN, "one"), notes.add_to_cause(entry.signature, ANN, "two")
    notes.add_to_order(second, ANN, "three")
    assert shown() == {first: "two", second: "three"}
    orders.resume(both, ANN), orchestrator.work("disk full")
    assert shown() == {first: "two", second: "three"}
    clock.advance(25 * 3600)
    orders.resume(both, ANN), orchestrator.work("disk full")
    assert shown() == {first: "one", second: "three"}
    on_pages = [" two " in page_client.text(url) for url in (f"/orders/{first}/", f"/errors/{entry.signature}/")]
    assert (on_pages, "“two”" in page_client.text("/errors/")) == ([False, True], False)


def test_the_api_and_the_command(entry):
    operator, viewer = api_client("operator"), api_client("viewer")
    of_order, of_cause = f"/api/v1/orders/{entry.order_id}/notes", f"/api/v1/errors/groups/{entry.signature}/notes"
    for client, url, text, status in (
        (viewer, of_order, "x", 403),
        (operator, of_order, " \n", 422),
        (operator, of_order, "a\0", 422),
        (operator, of_order, "x" * 2001, 413),
        (operator, "/api/v1/orders/999999/notes", "x", 404),
        (operator, "/api/v1/errors/groups/0000/notes", "x", 404),
        (operator, of_order, "first", 200),
    ):
        assert client.post(url, {"text": text}, "application/json").status_code == status, (url, text)
    assert PageClient("viewer").client.get(f"/orders/{entry.order_id}/notes/").status_code == 403
    assert CliRunner().invoke(cli, f"note --cause {entry.signature} second").exit_code == 0
    assert CliRunner().invoke(cli, f"note {entry.order_id} third").exit_code == 0
    assert [each["text"] for each in viewer.get(of_order).json()["items"]] == ["third", "second", "first"]
    assert [each["text"] for each in viewer.get(f"{of_order}?limit=1&cursor=2").json()["items"]] == ["first"]
    assert [each["text"] for each in viewer.get(of_cause).json()["items"]] == ["second"]


def test_notes_are_purged_with_their_order_or_after_their_cause(entry, clock):
    notes.add_to_order(entry.order_id, ANN, "order"), notes.add_to_cause(entry.signature, ANN, "cause")
    for order, left in ((entry.order_id, ["cause"]), (entry.order_id + 1, [])):
        orders.cancel([order], ANN), clock.advance(60), purge.purge(0)
        assert list(Note.objects.values_list("text", flat=True)) == left


def test_the_runbook_of_the_newest_version_shows_with_the_failure(entry, orchestrator, page_client):
    orchestrator.apply(SOURCE.replace("Free", "Make"))
    for url in [f"/runs/{entry.run_id}/", f"/errors/{entry.signature}/", *places_of_order(entry)]:
        assert "Runbook: Make <b>space</b>:" in page_client.text(url), url
        assert 'href="https://wiki.example.com/a?x=1&amp;y=2"' in page_client.html(url), url
    assert "Runbook: Make <b>" in CliRunner().invoke(cli, f"show {entry.order_id}").stdout


@pytest.mark.parametrize(
    ("text", "links"),
    [
        ("HTTP://a.example/x", ["HTTP://a.example/x"]),
        (
            "(see https://a.example/Disk_(full)), or https://b.example!",
            ["https://a.example/Disk_(full)", "https://b.example"],
        ),
        ('https://a.example/"onclick="x', ["https://a.example/"]),
        ("javascript:alert(1) data:text/html,x //a.example www.a.example a@b.example file:///x xhttp://a https://", []),
    ],
)
def test_only_http_addresses_become_links(text, links):
    assert [part.partition('"')[0] for part in linked(text).split(' href="')[1:]] == links
