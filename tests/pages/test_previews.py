"""A dialog says what its action will lead to."""

import pytest
from playwright.sync_api import expect

from orchestration.models import Run
from orchestration.operations import logs, orders
from orchestration.principal import Principal

ANN = Principal("ann")


def fail(orchestrator, steps, job="x"):
    """Returns an order whose first job has failed."""
    orchestrator.apply(f"workflow: w\nvariables: {{rows: ''}}\njobs: {{a: {job}, b: x, c: x}}\nsteps: {steps}")
    (order,) = orchestrator.submit("w")
    (run,) = orchestrator.claim()
    orchestrator.claim(0, [orchestrator.result(run, "disk is full")])
    return order


def preview(page_client, order, **choices):
    return page_client.confirm(f"/orders/resume/?id={order}", preview="on", **choices)


def ready():
    return list(Run.objects.filter(state="ready").values_list("job", flat=True))


def test_a_job_behind_an_undecided_if_is_named(page_client, orchestrator):
    order = fail(orchestrator, """[a, {if: "rows == '5'", then: [b], else: [c]}]""")
    words = preview(page_client, order)
    assert "this will run a c perhaps" in words
    assert "can still decide if rows == '5' . So b may run too." in words


def test_a_skip_that_leads_to_a_failed_finish(page_client, orchestrator):
    order = fail(orchestrator, "[a, {finish: failed, message: gave up}]")
    assert "The order ends for good, with a failed outcome: gave up" in preview(page_client, order, at="#skip")


@pytest.mark.parametrize(("action", "then"), [("rerun", "a b"), ("confirm", "b")])
def test_rerun_and_confirm_say_whether_a_job_starts(page_client, orchestrator, action, then):
    order = fail(orchestrator, "[a, b]")
    url = f"/runs/{action}/?id={Run.objects.get().id}"
    assert f"this will run {then} " in page_client.text(url)
    orders.suspend([order], ANN)
    assert "will run" not in page_client.text(url)
    assert "no job starts until someone resumes it" in page_client.text(url)
    page_client.confirm(url)
    assert ready() == []


@pytest.mark.parametrize(
    ("steps", "job"),
    [("[{retry: a, tries: 3, delays: 1h}]", "x"), ("[a]", "{run: x, recovery: {on_failure: restart, every: 1h}}")],
)
def test_resume_here_ends_a_delay_and_a_plain_resume_says_that_it_does_not(page_client, orchestrator, steps, job):
    order = fail(orchestrator, steps, job)
    orders.suspend([order], ANN)
    assert "goes on waiting for the end of its" in page_client.text(f"/orders/resume/?id={order}")
    here = f"/orders/resume/?id={order}&at=a"
    assert here.replace("&", "&amp;") in page_client.html(f"/orders/{order}/")
    assert 'value="a" id="dialog-at_1" checked' in page_client.html(here)
    assert "goes on waiting" not in page_client.text(here)
    page_client.confirm(here, at="a")
    assert ready() == ["a"]


def test_a_value_that_a_restart_keeps_is_named(page_client, orchestrator):
    orchestrator.apply("workflow: w\njobs: {a: {run: x, env: {FILE: {from: ls}}}}\nsteps: [a]")
    (order,) = orchestrator.submit("w")
    (run,) = orchestrator.claim()
    result = orchestrator.result(run, "broken")
    logs.save_active_variables(run.run, {"FILE": "old.csv"})
    orchestrator.claim(0, [result])
    assert "keeps the earlier value of FILE , so a changed variable does not reach it" in preview(page_client, order)
    assert "FILE" not in preview(page_client, order, fresh="on")


def test_a_preview_is_withdrawn_while_the_network_is_cut_and_comes_back(admin, flow):
    order = flow.start(["A", "B"], {"A": [1]}).reaches("failed")
    page = admin.open(f"/orders/{order.id}/")
    admin.press("Resume at A…")
    expect(page.locator(".route")).to_have_text("AB")
    admin.context.set_offline(True)
    admin.dialog.get_by_label("Skip A").check()
    expect(page.locator("#preview")).to_contain_text("There is no preview")
    admin.context.set_offline(False)
    expect(page.locator(".route")).to_have_text("B")
    admin.complaints.clear()  # The browser logs each request that failed.
