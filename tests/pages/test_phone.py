"""Many rows can be dealt with on a phone too."""

import pytest
from playwright.sync_api import expect

from tests.pages.visitors import PHONE
from tests.support.waiting import until


@pytest.mark.parametrize("place", ["monitor", "error list"])
def test_all_rows_can_be_ticked_and_their_buttons_stay_on_the_screen(visit, system, flow, place):
    flow.define(["A"], {"A": [3]})
    flow.batch([{}] * 15)
    until(lambda: flow.count("failed") == 15, "all orders to fail")
    phone = visit(system, **PHONE)
    on_monitor = place == "monitor"
    page = phone.open(f"/?workflow={flow.name}" if on_monitor else f"/errors/{flow.errors()[0]['signature']}/")
    page.get_by_label("Tick all").tap()
    page.locator("[data-tick]").last.tap()
    button = page.get_by_role("button", name="Suspend…" if on_monitor else "Restart the ticked…")
    expect(button).to_be_in_viewport(ratio=1)
    button.tap()
    expect(phone.dialog).to_contain_text("14 orders")
