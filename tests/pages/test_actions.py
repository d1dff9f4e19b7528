"""Each action with its options, through its dialog."""

from datetime import UTC, datetime

import pytest

from orchestration.models import ErrorEntry, HistoryLine, Order, Rule, Run, Version, Workflow, Workstation

SOURCE = "workflow: w\nvariables: {file: old, list: [a, b]}\njobs: {a: x, b: x, c: x}\nsteps: [a, b, c]\n"


@pytest.fixture
def entry(orchestrator):
    """An order that has failed at `a`."""
    orchestrator.apply(f"{SOURCE}---\nrestart_rule: r\nmatch: {{text: other}}")
    orchestrator.submit("w")
    orchestrator.work("broken")
    return ErrorEntry.objects.get()


def ready():
    return list(Run.objects.filter(state="ready").values_list("job", flat=True))


@pytest.mark.parametrize(
    ("fields", "job", "line"),
    [
        ({"at": "c"}, "c", "Resumed at c."),
        ({"at": "#skip"}, "b", "Resumed, skipping the step."),
        ({"fresh": "on", "latest": "on"}, "a", "Resumed, not as a restart, on the newest version."),
        ({"variable-file": "new"}, "a", "Resumed, with file=new."),
    ],
)
def test_resume_options(page_client, entry, fields, job, line):
    untouched = {"variable-file": "old", "variable-list": "a\r\nb"}
    assert "Resumed order" in page_client.confirm(f"/orders/resume/?id={entry.order_id}", **untouched | fields)
    assert ready() == [job]
    assert line in [each.message for each in HistoryLine.objects.filter(actor="the-admin")]


def test_a_refused_resume_stays_in_its_dialog_and_a_preview_changes_nothing(page_client, entry):
    url = f"/orders/resume/?id={entry.order_id}"
    assert "No step has the label 'z'" in page_client.confirm(url, at="z")
    assert page_client.confirm(url, at="b", preview="on") == "If each job succeeds, this will run b c"
    assert ready() == []


def test_a_preview_warns_that_the_order_would_only_fail_again(page_client, orchestrator):
    orchestrator.apply("workflow: stuck\njobs: {a: x}\nsteps: [{fail: out of paper}, a]")
    (order,) = orchestrator.submit("stuck")
    url = f"/orders/resume/?id={order}"
    assert page_client.confirm(url, preview="on") == "No job starts because of this. The order fails: out of paper"
    assert page_client.confirm(url, at="#skip", preview="on") == "If each job succeeds, this will run a"


def test_a_variable_that_the_dialog_did_not_show_is_left_alone(page_client, entry):
    page_client.confirm(f"/orders/resume/?id={entry.order_id}")
    assert entry.order.variables.values == {"file": "old", "list": "a\nb"}


def test_a_receipt_says_what_was_skipped(page_client, orchestrator, entry):
    (running,) = orchestrator.submit("w")
    receipt = page_client.confirm(f"/orders/resume/?id={entry.order_id}&id={running}", skip="on")
    assert "Resumed 1 order, skipped 1" in receipt
    assert f"It is running, and resume needs an order that is failed or suspended. {running}" in receipt
    assert sorted(ready()) == ["a", "b"]


@pytest.mark.parametrize("action", ["suspend", "cancel"])
@pytest.mark.parametrize("kill", ["", "on"])
def test_kill_is_the_operators_choice(page_client, orchestrator, entry, action, kill):
    (order,) = orchestrator.submit("w")
    orchestrator.claim()
    page_client.confirm(f"/orders/{action}/?id={order}", kill=kill)
    assert Run.objects.get(order=order).stop == bool(kill)


@pytest.mark.parametrize("url", ["/errors/restart/?signature={0.signature}", "/errors/paste/"])
def test_pressing_restart_twice_restarts_once(page_client, orchestrator, entry, url):
    url = url.format(entry)
    fields = page_client.open(url) | {"ids": f" {entry.order_id}\r\n\r\nnonsense"}
    assert "Restarted" in page_client.press(url, fields)
    assert orchestrator.work("broken") == [entry.order_id]
    page_client.press(url, fields)
    assert orchestrator.work() == []


@pytest.mark.parametrize(("action", "job"), [("confirm", "b"), ("rerun", "a")])
def test_confirm_and_rerun_work_once(page_client, entry, action, job):
    url = f"/runs/{action}/?id={entry.run_id}"
    one_dialog, another = page_client.open(url), page_client.open(url)
    page_client.press(url, one_dialog)
    assert "Nothing was changed" in page_client.press(url, another)
    assert ready() == [job]


def test_resubmit_at_a_step(page_client, entry):
    assert "needs an order that is finished or cancelled" in page_client.refusal(
        f"/orders/resubmit/?id={entry.order_id}"
    )
    page_client.confirm(f"/orders/cancel/?id={entry.order_id}")
    assert (
        page_client.confirm(f"/orders/resubmit/?id={entry.order_id}", at="b") == f"/orders/{Order.objects.last().id}/"
    )
    assert ready() == ["b"]


def test_submit_reads_the_start_time_in_the_viewers_zone(page_client, entry):
    page_client.client.cookies["zone"] = "Asia/Tokyo"
    fields = {"start_at": "2131-05-01T09:00", "order_date": "2030-01-31", "key": "k", "variable-file": "new"}
    assert page_client.press("/orders/submit/?workflow=w", fields) == page_client.press(
        "/orders/submit/?workflow=w", fields
    )
    order = Order.objects.get(key="k")
    assert order.start_at == datetime(2131, 5, 1, tzinfo=UTC)
    assert (str(order.order_date), order.variables.values["file"]) == ("2030-01-31", "new")
    assert "1 May 2131 09:00:00" in page_client.text(f"/orders/{order.id}/")


def test_disable_drain_and_pause(page_client, entry):
    page_client.confirm("/definitions/disable/?name=w", reason="audit")
    assert "is disabled (by the-admin: audit)" in page_client.press("/orders/submit/?workflow=w")
    page_client.confirm("/workstations/drain/?name=here")
    page_client.confirm("/errors/rules/pause/?name=r")
    assert "Undrain" in page_client.text("/workstations/")
    assert "Unpause" in page_client.text("/errors/rules/")
    for url in ("/definitions/enable/?name=w", "/workstations/undrain/?name=here", "/errors/rules/unpause/?name=r"):
        page_client.confirm(url)
    assert (Workflow.objects.get().enabled, Workstation.objects.get().draining, Rule.objects.get().paused) == (
        True,
        False,
        False,
    )


def test_a_rule_is_made_from_a_cause(page_client, entry):
    assert "It would match 1 failure now" in page_client.text(f"/errors/rules/new/?signature={entry.signature}")
    fields = {"restart_rule": "no: 1", "signature": entry.signature, "probe": "test -e 'a: b' # c"}
    assert "It would match 0 failures" in page_client.press(
        "/errors/rules/new/", fields | {"text": "zzz", "preview": "on"}
    )
    assert "Look every every: 'soon' is not a duration" in page_client.press(
        "/errors/rules/new/", fields | {"every": "soon"}
    )
    assert page_client.press("/errors/rules/new/", fields) == "/errors/rules/"
    assert Rule.objects.get(name="no: 1").definition.probe == fields["probe"]
    assert "already a rule with this name" in page_client.press("/errors/rules/new/", fields)


def test_the_editor_overwrites_nobodys_work(page_client, orchestrator, entry):
    opened = page_client.open("/definitions/edit/?name=w")
    mine = {"source": SOURCE.replace("old", "mine").replace("\n", "\r\n")}
    assert "will be saved as version 2" in page_client.press("/definitions/edit/", opened | mine | {"check": "on"})
    orchestrator.apply(SOURCE.replace("old", "theirs"))
    assert "tester has stored version 2 of w" in page_client.press("/definitions/edit/", opened | mine)
    assert page_client.confirm("/definitions/edit/?name=w", **mine) == "/workflows/w/"
    assert "\r" not in Version.objects.get(name="w", number=3).source
    assert "-variables: {file: old, list: [a, b]} +variables: {file: mine" in page_client.text(
        "/workflows/w/?version=3&against=1"
    )
