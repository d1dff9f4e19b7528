"""Ticks, Back and double clicks in a browser never widen an action."""

import pytest
from playwright.sync_api import expect

from tests.support.waiting import until


@pytest.fixture
def set_up():
    """What the scripts of a page do does not depend on the database."""
    return "embedded"


def test_back_ticks_no_other_orders(admin, flow):
    flow.define(["A"], workstation="nowhere")
    first, second = flow.batch([{}] * 2)
    page = admin.open(f"/?workflow={flow.name}&state=running")
    page.get_by_label("Tick all").check()
    admin.row(first).get_by_role("link").first.click()
    page.wait_for_url(f"/orders/{first}/")
    flow.batch([{}] * 2)
    page.go_back()
    expect(page.locator("[data-row]")).to_have_count(4)
    admin.await_refresh()
    ticked = page.locator("[data-tick]:checked").evaluate_all("(boxes) => boxes.map((box) => Number(box.value))")
    assert set(ticked) <= {first, second}


def test_a_row_that_is_unticked_under_take_all_is_left_alone(admin, flow):
    flow.define(["A"], workstation="nowhere")
    ids = flow.batch([{}] * 60)
    page = admin.open(f"/?workflow={flow.name}&state=running")
    admin.row(ids[-1]).get_by_role("checkbox").check()
    page.get_by_label("Take all 60 that match").check()
    admin.row(ids[-2]).get_by_role("checkbox").uncheck()
    admin.press("Cancel…")
    admin.press("Cancel 59")
    expect(admin.dialog).to_contain_text("Cancelled 59 orders")
    assert [each["id"] for each in admin.system.items(f"/orders?workflow={flow.name}&state=running")] == [ids[-2]]


def slow_double_click(button, in_between):
    """Clicks twice on one spot, and lets the page answer the first click before the second comes."""
    button.page.wait_for_load_state()
    button.hover()
    for count in (1, 2):
        button.page.mouse.down(click_count=count)
        button.page.mouse.up(click_count=count)
        if count == 1:
            in_between()


def test_a_double_click_on_drain_drains(admin, system):
    page = admin.open("/workstations/")
    card = page.locator("section", has=page.get_by_role("heading", name="local"))
    slow_double_click(card.get_by_role("button", name="Drain…"), expect(admin.dialog).to_be_visible)
    undrain = card.get_by_role("button", name="Undrain…")
    slow_double_click(admin.dialog.get_by_role("button", name="Drain workstation"), expect(undrain).to_be_visible)
    assert system.items("/workstations")[0]["draining"]
    system.api("/workstations/undrain", {"workstation": "local"})


def test_a_double_click_on_deactivate_leaves_the_next_user_alone(admin, system):
    for name in ("bea", "cem"):
        system.command("user", "add", name, "--no-password")
    page = admin.open("/users/")
    button = page.get_by_role("row", name="bea").first.get_by_role("button", name="Deactivate…")
    slow_double_click(button, expect(admin.dialog).to_be_visible)
    button = admin.dialog.get_by_role("button", name="Deactivate user")
    slow_double_click(button, lambda: expect(admin.toast).to_have_text("Deactivated bea."))
    expect(page.get_by_role("rowheader").filter(has_text="Deactivated")).to_have_text(["bea Deactivated"])


def test_the_second_click_of_a_double_click_presses_no_button(admin, flow):
    order = flow.start(["A"], workstation="nowhere")
    admin.open(f"/orders/{order.id}/")
    admin.press("Cancel…")
    admin.dialog.get_by_role("button", name="Cancel order").hover()
    admin.page.mouse.down(click_count=2)
    admin.page.mouse.up(click_count=2)
    admin.await_refresh()
    assert order.get()["state"] == "running"
    admin.press("Cancel order")
    until(lambda: order.get()["state"] == "cancelled")
