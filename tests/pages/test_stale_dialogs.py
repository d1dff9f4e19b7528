"""An action touches exactly what its dialog showed, in the state that it showed, and only once."""

import pytest

from orchestration.models import ErrorEntry, Order, Run, Workflow, Workstation
from orchestration.operations import orders, workstations
from orchestration.principal import Principal

COLLEAGUE = Principal("colleague")
SOURCE = "workflow: w\njobs: {a: x, b: x}\nsteps: [a, b]\n"


@pytest.fixture
def failed(orchestrator):
    orchestrator.apply(SOURCE)
    ids = orchestrator.submit("w", 3)
    orchestrator.work("broken")
    return ids


@pytest.mark.parametrize("action", ["cancel", "suspend"])
def test_a_dialog_opened_on_a_failed_order_leaves_it_alone_once_it_runs(page_client, orchestrator, failed, action):
    url = f"/orders/{action}/?id={failed[0]}"
    fields = page_client.open(url) | {"kill": "on"}
    orders.resume(failed[:1], COLLEAGUE)
    orchestrator.claim()
    toast = page_client.press(url, fields)
    assert "It has changed since you looked, and is running now" in toast
    assert "colleague: Resumed" in toast
    assert not Run.objects.get(state="running").stop


def test_an_order_that_moves_on_by_itself_can_still_be_cancelled(page_client, orchestrator, failed):
    (order,) = orchestrator.submit("w")
    fields = page_client.open(f"/orders/cancel/?id={order}")
    orchestrator.claim(0, [orchestrator.result(run) for run in orchestrator.claim()])
    assert page_client.press("/orders/cancel/", fields) == f"Cancelled order {order}."


def test_a_bulk_dialog_names_its_orders_and_skips_those_that_failed_anew(page_client, orchestrator, failed):
    url = "/orders/cancel/?state=failed&all=on"
    dialog, fields = page_client.text(url), page_client.open(url)
    assert "Cancel 3 orders" in dialog
    assert "3 of w" in dialog
    assert ", ".join(map(str, failed)) in dialog
    orders.resume(failed[:1], COLLEAGUE)
    (latecomer,) = orchestrator.submit("w")
    orchestrator.work("broken")
    assert "Cancelled 2 orders, skipped 1" in page_client.press(url, fields)
    assert orchestrator.states([*failed, latecomer]) == ["failed", "cancelled", "cancelled", "failed"]


def test_what_the_dialog_said_it_would_skip_is_skipped(page_client, orchestrator, failed):
    (running,) = orchestrator.submit("w")
    url = f"/orders/resume/?id={failed[0]}&id={running}"
    fields = page_client.open(url)
    orchestrator.work("broken")
    page_client.press(url, fields)
    assert orchestrator.states([failed[0], running]) == ["running", "failed"]


def test_two_operators_do_not_skip_two_steps(page_client, orchestrator):
    orchestrator.apply("workflow: stuck\njobs: {a: x}\nsteps: [{fail: one}, {fail: two}, a]")
    url = f"/orders/resume/?id={orchestrator.submit('stuck')[0]}"
    mine, theirs = (page_client.open(url) | {"at": "#skip"} for _ in range(2))
    page_client.press(url, theirs)
    assert "Nothing was changed" in page_client.press(url, mine)
    assert Order.objects.get().position.failure.text == "two"


def test_restart_on_a_filtered_cause_takes_only_what_matches(page_client, orchestrator):
    orchestrator.apply(SOURCE)
    ids = orchestrator.submit("w", 3)
    texts = ["refused by 10.0.0.7", "refused by 10.0.0.8", "refused by 10.0.0.7"]
    orchestrator.claim(0, map(orchestrator.result, orchestrator.claim(), texts))
    (signature,) = set(ErrorEntry.objects.values_list("signature", flat=True))
    url = f"/errors/restart/?signature={signature}&amp;q=0.0.7"
    assert url in page_client.html(f"/errors/{signature}/?q=0.0.7")
    assert "Restarted 2 orders" in page_client.confirm(url.replace("&amp;", "&"))
    assert orchestrator.states(ids) == ["running", "failed", "running"]


def test_remove_is_refused_if_a_new_version_came_meanwhile(page_client, orchestrator, failed):
    url = "/definitions/remove/?name=w"
    fields = page_client.open(url)
    orchestrator.apply(SOURCE.replace("[a, b]", "[b, a]"))
    assert "is at version 2 now" in page_client.press(url, fields)
    assert not Workflow.objects.get().retired


@pytest.mark.parametrize("url", ["/orders/resubmit/?id={}", "/orders/submit/?workflow=w"])
def test_a_form_that_is_sent_twice_makes_one_order(page_client, failed, url):
    orders.cancel(failed, COLLEAGUE)
    url = url.format(failed[0])
    fields = page_client.open(url)
    page_client.press(url, fields)
    assert "had been sent already" in page_client.press(url, fields)
    assert Order.objects.count() == len(failed) + 1


def test_a_drain_that_is_sent_again_does_not_undo_an_undrain(page_client):
    url = "/workstations/drain/?name=here"
    fields = page_client.open(url)
    page_client.press(url, fields)
    workstations.undrain("here", COLLEAGUE)
    page_client.press(url, fields)
    assert not Workstation.objects.get().draining


@pytest.mark.parametrize(
    "shown", ["", "{}", "[1]", '{"x": "y"}', '{"1": "a", "2": "b"}', pytest.param("[" * 100_000, id="deep")]
)
def test_a_form_that_does_not_say_what_it_showed_is_refused(page_client, failed, shown):
    reply = page_client.client.post(f"/orders/resubmit/?id={failed[0]}", {"shown": shown})
    assert (reply.status_code, "Open the dialog again" in reply.text) == (422, True)
