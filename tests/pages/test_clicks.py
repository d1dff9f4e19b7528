"""What an operator does most, from the monitor, in no more clicks than these."""

import pytest
from playwright.sync_api import expect

from tests.pages.visitors import PHONE
from tests.support.waiting import until


@pytest.fixture
def failed(flow, admin):
    failing = flow.job("B", 3, 0, then="echo 'disk is full' >&2")
    order = flow.start(["A", "B", "C"], {"B": failing}).reaches("failed")
    admin.open(f"/?workflow={flow.name}")
    return order


def test_why_it_failed_takes_no_click(admin, failed):
    expect(admin.row(failed)).to_contain_text("Exit 3: disk is full")


@pytest.mark.parametrize(
    ("action", "state"), [("Resume", "finished"), ("Suspend", "suspended"), ("Cancel", "cancelled")]
)
def test_an_action_takes_two(admin, failed, action, state):
    admin.press(action, admin.row(failed))
    admin.press(f"{action} order")
    expect(admin.toast).to_contain_text(f"order {failed.id}.")
    assert failed.reaches(state).get()["state"] == state


def test_resuming_at_an_earlier_step_takes_three_and_shows_what_will_run(admin, failed, flow):
    admin.press("Resume", admin.row(failed))
    expect(admin.dialog.locator(".route li")).to_have_text(["B", "C"])
    admin.dialog.get_by_label("A", exact=True).click()
    expect(admin.dialog.locator(".route li")).to_have_text(["A", "B", "C"])
    admin.press("Resume order")
    failed.reaches("finished")
    assert flow.ran == "ABABC"


def test_the_diagram_resumes_at_a_step(admin, failed, flow):
    admin.row(failed).get_by_role("link").click()
    admin.press("Resume here, at C")
    expect(admin.dialog.locator(".route li")).to_have_text(["C"])
    admin.press("Resume order")
    failed.reaches("finished")
    assert flow.ran == "ABC"


def test_the_recovery_jobs_log_takes_two(admin, flow):
    jobs = {"A": flow.job("A", 1, recovery="stop after R"), "R": flow.job("R", 1, then="echo swept the floor")}
    order = flow.start(["A"], jobs).reaches("failed")
    page = admin.open(f"/?workflow={flow.name}")
    admin.row(order).get_by_role("link").click()
    page.locator("#timeline tr", has_text="recovery job").get_by_role("link").click()
    expect(page.locator("#log")).to_contain_text("swept the floor")


def test_restarting_all_failures_of_one_cause_takes_two(admin, flow):
    script = 'test -n "$ORCHMON_RESTART" || { echo "refused for order_$ORCHMON_ORDER.xml" >&2; exit 7; }'
    flow.define(["A"], {"A": {"run": script}})
    flow.batch([{}] * 300)
    until(lambda: flow.count("failed") == 300)
    admin.open(f"/?workflow={flow.name}")
    admin.press("Restart 300…")
    admin.press("Restart 300")
    expect(admin.dialog).to_contain_text("Restarted 300 orders")
    until(lambda: flow.count("finished") == 300)


def test_having_the_failed_job_mail_someone_takes_three_and_the_address(admin, failed):
    admin.row(failed).get_by_role("link").click()
    panel = admin.page.locator("form", has_text="Mail for B")
    panel.get_by_label("To", exact=True).click()
    admin.page.keyboard.type("dba@example.com")
    admin.await_refresh()
    admin.press("Save", panel)
    expect(panel.get_by_role("status")).to_contain_text("dba@example.com")


def test_a_bulk_action_widens_to_all_that_match_and_fixes_that_set(admin, flow):
    flow.define(["A"], workstation="nowhere")
    flow.batch([{}] * 60)
    page = admin.open(f"/?workflow={flow.name}&state=running")
    page.get_by_label("Tick all").check()
    page.get_by_label("Take all 60 that match").check()
    admin.press("Cancel…")
    expect(admin.dialog).to_contain_text("Cancel 60 orders")
    latecomer = flow.submit()
    admin.press("Cancel 60")
    expect(admin.dialog).to_contain_text("Cancelled 60 orders")
    admin.press("Done")
    expect(page.locator("[data-row]")).to_have_count(1)
    assert latecomer.get()["state"] == "running"
    latecomer.do("cancel")


def test_an_order_is_read_and_resumed_on_a_phone(visit, system, failed):
    phone = visit(system, **PHONE)
    page = phone.open(f"/orders/{failed.id}/")
    expect(page.locator("#story")).to_contain_text("disk is full")
    page.get_by_role("button", name="Resume at B…").tap()
    page.get_by_role("button", name="Resume order").tap()
    expect(page.locator("#state")).to_have_text("Finished")


def test_the_keyboard_reaches_rows_search_and_help(admin, failed):
    page = admin.page
    page.keyboard.press("?")
    expect(page.locator("#keys")).to_be_visible()
    page.keyboard.press("Escape")
    page.keyboard.type("jx")
    expect(admin.row(failed).get_by_role("checkbox")).to_be_checked()
    page.keyboard.press("Enter")
    page.wait_for_url(f"/orders/{failed.id}/")
    admin.open("/workflows/").keyboard.type(f"/{failed.id}\n")
    page.wait_for_url(f"/orders/{failed.id}/")


def test_a_workflow_is_written_mended_saved_and_submitted(admin, flow):
    page = admin.open("/definitions/edit/")
    text = (
        f"workflow: {flow.name}\nvariables: {{who: {{required: true}}}}\njobs: {{greet: echo hello $who}}\nsteps: [%s]"
    )
    page.fill("#source", text % "gret")
    expect(page.locator("#verdict")).to_contain_text("did you mean 'greet'?")
    expect(page.locator("#gutter mark")).to_have_text("4")
    page.fill("#source", text % "greet")
    expect(page.locator("#verdict")).to_contain_text("is new")
    admin.press("Save")
    admin.press("Submit…")
    admin.dialog.get_by_label("who").fill("night shift")
    admin.press("Submit order")
    page.locator("#timeline").get_by_role("link", name="greet").click()
    expect(page.locator("#log")).to_contain_text("hello night shift")
