"""A page keeps up with the server, and takes nothing from the viewer while it does."""

import re

import pytest
from playwright.sync_api import expect

from tests.support.waiting import until


@pytest.fixture
def set_up():
    """What the scripts of a page do does not depend on the database."""
    return "embedded"


def test_a_refresh_keeps_ticks_and_holds_new_rows_back(admin, flow):
    first = flow.start(["A"], {"A": [1]}).reaches("failed")
    page = admin.open(f"/?workflow={flow.name}")
    admin.row(first).get_by_role("checkbox").check()
    admin.await_refresh()  # a poll that left before the tick would hold nothing back
    second = flow.submit().reaches("failed")
    expect(page.locator("#waiting")).to_have_text("1 new")
    expect(admin.row(first).get_by_role("checkbox")).to_be_checked()
    expect(admin.row(first).get_by_role("checkbox")).to_be_focused()
    expect(page.locator("#bulk")).to_contain_text("1 ticked")
    expect(admin.row(second)).to_have_count(0)
    admin.press("1 new")
    expect(admin.row(second)).to_be_visible()


def test_a_refresh_keeps_typed_text_focus_an_open_menu_and_the_scroll_position(admin, flow):
    flow.define(["A"])
    flow.batch([{}] * 40)
    page = admin.open(f"/?workflow={flow.name}&state=all")
    page.locator("#user summary").click()
    page.fill("#search", "half a wor")
    page.evaluate("scrollTo(0, 300)")
    late = flow.submit()
    expect(admin.row(late)).to_have_count(1)
    expect(page.locator("#search")).to_have_value("half a wor")
    expect(page.locator("#search")).to_be_focused()
    expect(page.get_by_role("button", name="Sign out")).to_be_visible()
    assert page.evaluate("scrollY") >= 300  # more where the browser keeps the same rows in view


def test_a_refresh_keeps_selected_text_and_an_open_dialog(admin, flow):
    order = flow.start(["A"], {"A": [1]}).reaches("failed")
    page = admin.open(f"/orders/{order.id}/")
    page.locator("#story strong").select_text()
    admin.await_refresh()
    assert page.evaluate("getSelection().toString()") == "A ended with exit 1."
    admin.press("Cancel…")
    admin.dialog.get_by_label("Reason").fill("not nee")
    admin.await_refresh()
    expect(admin.dialog.get_by_label("Reason")).to_have_value("not nee")
    expect(admin.dialog.get_by_label("Reason")).to_be_focused()


def test_filters_live_in_the_url_and_back_works(admin, flow):
    flow.define(["A"], variables={"file": ""})
    wanted, other = flow.submit(file="april.csv"), flow.submit(file="may.csv")
    page = admin.open(f"/?workflow={flow.name}&state=all")
    page.fill("#filter-q", "april")
    expect(admin.row(other)).to_have_count(0)
    expect(admin.row(wanted)).to_be_visible()
    expect(page).to_have_url(re.compile("q=april"))
    page.go_back()
    expect(admin.row(other)).to_be_visible()
    expect(page.locator("#filter-q")).to_have_value("")


def test_the_second_of_two_operators_is_told_what_happened(admin, visit, system, flow):
    order = flow.start(["A"], {"A": [1]}).reaches("failed")
    second = visit(system, "operator")
    for each in (admin, second):
        each.open(f"/orders/{order.id}/")
        each.press("Resume at A…")
    admin.dialog.get_by_label("Reason").fill("mine")
    admin.press("Resume order")
    until(lambda: flow.ran == "AA")
    order.reaches("failed")
    second.press("Resume order")
    expect(second.toast).to_contain_text(re.compile("Nothing was changed.*admin: Resumed: “mine”"))
    assert len(order.runs()) == 2


def test_an_expired_sign_in_leads_to_the_sign_in_page_and_back(admin):
    page = admin.open("/runs/?state=abend")
    admin.context.clear_cookies()
    page.wait_for_url(re.compile("/login/"))
    expect(page.locator("#runs")).to_have_count(0)
    admin.sign_in()
    page.wait_for_url("/runs/?state=abend")


def test_banners_say_when_the_server_or_all_workers_are_gone(new_system, visit, set_up):
    system = new_system(set_up=set_up)
    admin = visit(system)
    page = admin.page
    expect(page.locator(".empty")).to_contain_text("Nothing yet")
    system.stop(system.up)
    expect(page.locator("#offline")).to_be_visible()

    system.start("web", "--port", str(system.port))
    expect(page.locator("#offline")).to_be_hidden()
    expect(page.locator("#silent")).to_contain_text("No workstation is online")
    system.worker("second")
    expect(page.locator("#silent")).to_have_count(0)
    admin.complaints[:] = [each for each in admin.complaints if not re.search("net::ERR_|^htmx:", each)]


def test_a_hidden_tab_does_not_poll(admin):
    admin.page.clock.install()
    page = admin.open("/")
    polls = """() => {
        window.polls = 0;
        document.addEventListener("htmx:beforeRequest", () => window.polls++);
        Object.defineProperty(document, "hidden", { value: true, configurable: true });
    }"""
    page.evaluate(polls)
    page.clock.run_for(60_000)
    assert page.evaluate("window.polls") == 0
    page.evaluate("delete document.hidden; document.dispatchEvent(new Event('visibilitychange'))")
    page.wait_for_function("() => window.polls > 0")


def test_the_log_follows_until_the_viewer_scrolls_and_is_searched_whole(admin, flow):
    wait = "until [ -e %s ]; do sleep 0.05; done"
    script = f"seq 1000; printf half; {wait % 'one'}; echo ' a line'; {wait % 'two'}; echo the end"
    order = flow.start(["A"], {"A": flow.job("A", then=script)})
    until(lambda: order.runs() and "half" in order.log())
    page = admin.open(f"/runs/{order.runs()[0]['id']}/")
    expect(page.locator("#L1001")).to_be_in_viewport()
    (flow.folder / "one").touch()
    expect(page.locator("#L1001 span")).to_have_text("half a line")

    admin.press("Show earlier lines")
    expect(page.locator("#L300")).to_have_count(1)
    (flow.folder / "two").touch()
    expect(page.locator("#state")).to_have_text("SUCC")
    expect(page.locator("#L602")).to_be_in_viewport()
    page.locator("#L1001").scroll_into_view_if_needed()
    expect(page.locator("#L1002 span")).to_have_text("the end")

    page.get_by_label("Search the whole log").fill("100")
    expect(page.locator("#hits")).to_contain_text("2 lines found in the whole log.")
    page.locator("#hits").get_by_role("link", name="100", exact=True).click()
    expect(page.locator("#L100.linked")).to_be_in_viewport()


def test_a_focused_row_and_a_focused_button_go_on_changing(admin, flow):
    order = flow.start(["A"], {"A": [1]}).reaches("failed")
    page = admin.open(f"/?workflow={flow.name}&state=all")
    page.keyboard.press("j")
    expect(admin.row(order)).to_be_focused()
    order.do("cancel")
    expect(admin.row(order)).to_contain_text("Cancelled")

    admin.system.apply({"restart_rule": flow.name, "match": {"workflow": flow.name}})
    card = admin.open("/errors/rules/").locator("section", has_text=flow.name)
    admin.press("Pause…", card)
    admin.press("Pause rule")
    admin.press("Unpause…", card)
    admin.press("Unpause rule")
    expect(card).to_contain_text("Watching")
