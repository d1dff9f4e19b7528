"""The demo's night on the Plan page. The demo is started once, so this is one long story."""

import re

from playwright.sync_api import expect

from console.pages.plan.rows import key_of


def test_an_operator_works_through_the_demos_night_by_keyboard(new_system, visit):
    operator = visit(new_system("--demo"), "operator", viewport={"width": 1440, "height": 500})
    page = operator.open("/plan/?show=all")

    def row(workflow):
        return page.locator(f"#row-{key_of(workflow)}")

    expect(page.locator("#concerns")).to_contain_text(re.compile(r"Resume finance/nightly-close by \d\d:\d\d"))
    expect(row("finance/statements")).to_contain_text("Waits for finance/nightly-close, which has failed")
    expect(row("payroll/transfer").locator("rect.expected")).to_be_visible()

    # A folded row opens in place, and neither that nor a refresh takes the focus away or scrolls back up.
    fold = row("warehouse/refresh").get_by_role("link").first
    fold.focus()
    page.keyboard.press("Enter")
    expect(page.locator("tr.inner")).to_have_count(4)
    operator.await_refresh()
    expect(fold).to_be_focused()
    expect(fold).to_be_in_viewport()
    assert operator.violations() == []
    page.keyboard.press("Enter")
    expect(page.locator("tr.inner")).to_have_count(0)

    page.keyboard.press("k")
    expect(page.locator("tr:focus")).to_have_count(1)
    row("finance/nightly-close").get_by_role("button", name="Resume").focus()
    page.keyboard.press("Enter")
    operator.dialog.get_by_label("Reason").fill("added a data file")
    operator.press("Resume order")
    expect(row("finance/nightly-close")).to_contain_text("Finished")

    page.get_by_label("Workflow or folder").fill("finance")
    expect(page.locator("[data-row]")).to_have_count(2)
    page.get_by_role("link", name="Print the report").click()
    page.emulate_media(media="print")
    expect(page.locator("#log-of-the-day")).to_contain_text("operator · Resumed: “added a data file”")
    expect(page.locator("#top")).to_be_hidden()

    page.emulate_media(media="screen")
    today = operator.open("/plan/").title()
    page.keyboard.press("]")
    expect(page).not_to_have_title(today)
    page.get_by_role("link", name="Today").click()
    expect(page).to_have_title(today)
