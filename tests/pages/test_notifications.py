"""The feed and the mail settings, in a browser."""

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from tests.pages.visitors import press
from tests.support.mail import Mailbox
from tests.support.system import System
from tests.support.waiting import until


@pytest.fixture(scope="module")
def mailbox():
    with Mailbox() as box:
        yield box


@pytest.fixture(scope="module")
def system(tmp_path_factory, mailbox):
    with System(tmp_path_factory.mktemp("mailing"), ORCHMON_SMTP_URL=mailbox.url) as running:
        yield running


@pytest.fixture
def page(browser, system):
    system.apply({"notifications": "general", "mail": {"to": "ops@example.com"}})
    with browser.new_context(base_url=system.url) as context:
        page, complaints = context.new_page(), []
        page.on("console", lambda message: message.type == "error" and complaints.append(message.text))
        page.on("pageerror", complaints.append)
        page.goto("/login/?next=/notifications/")
        page.fill("[name=username]", "admin")
        page.fill("[name=password]", system.password)
        page.keyboard.press("Enter")
        page.wait_for_url("/notifications/")
        yield page
        assert complaints == []


def assert_accessible(page):
    for scheme in ("light", "dark"):
        page.emulate_media(color_scheme=scheme)
        result = Axe().run(page)
        assert not result.violations_count, result.generate_report()


def test_repeats_arrive_folded_and_are_acknowledged_with_a_comment(page, flow):
    flow.define(["A"], {"A": flow.job("A", 3, then="echo refused order_$n.xml >&2")})
    page.get_by_label("Filter by workflow").fill(flow.name)
    expect(page.get_by_text("No notification matches")).to_be_visible()
    flow.batch([{}] * 3)
    row = page.locator("tbody tr")
    expect(row).to_contain_text("3 times")
    expect(row).to_contain_text("Mail to ops@example.com")
    expect(page.locator("#top a[href='/notifications/'] .count")).to_be_visible()
    assert_accessible(page)

    row.get_by_role("checkbox").check()
    press(page, "Acknowledge 1 ticked…")
    expect(page.get_by_role("heading", name="Acknowledge 3 notifications")).to_be_visible()
    page.get_by_label("Comment").fill("The ERP is down")
    page.keyboard.press("Enter")
    expect(row).to_contain_text("The ERP is down")
    row.get_by_role("link").first.click()
    expect(page.locator("tbody q")).to_have_text(["The ERP is down"] * 3)


@pytest.mark.parametrize("button", ["Acknowledge…", "Acknowledge all…"])
def test_a_repeat_that_arrives_behind_the_dialog_is_not_acknowledged(page, flow, button):
    flow.start(["A"], {"A": [3]})
    page.goto(f"/notifications/?workflow={flow.name}")
    rows = page.locator("tbody tr")
    press(page, button)
    expect(page.get_by_role("heading", name="Acknowledge 1 notification")).to_be_visible()
    flow.batch([{}] * 2)
    expect(rows).to_contain_text("3 times")
    press(page, "Acknowledge")
    expect(page.locator(".toast")).to_have_text("Acknowledged 1 notification.")
    page.reload()
    expect(rows).to_contain_text(["2 times", "admin, "])
    expect(rows.first.get_by_role("button", name="Acknowledge…")).to_be_visible()


def test_a_refused_mail_shows_its_error_and_is_tried_again(page, flow, mailbox):
    mailbox.answers[address := f"{flow.id}@example.com"] = "550 no such user"
    flow.start(["A"], {"A": flow.job("A", 3, mail={"to": address})})
    page.goto(f"/notifications/?workflow={flow.name}")
    row = page.locator("tbody tr")
    expect(row).to_contain_text("550 no such user")
    del mailbox.answers[address]
    press(row, "Try again")
    expect(row).to_contain_text("Sent")
    assert len(mailbox.to(address)) == 1


def test_a_refused_mail_stays_in_sight_after_a_later_one_is_sent_until_it_is_discarded(page, flow, mailbox):
    mailbox.answers[address := f"{flow.id}@example.com"] = "550 no such user"
    flow.start(["A"], {"A": flow.job("A", 3, mail={"to": address})})
    page.goto(f"/notifications/?workflow={flow.name}")
    row, banner = page.locator("tbody tr"), page.locator(".problem")
    expect(banner).to_contain_text("1 message was refused")
    del mailbox.answers[address]
    flow.submit()
    expect(row).to_contain_text("Sent")
    expect(row).to_contain_text(f"Earlier: Mail to {address}")
    assert_accessible(page)
    press(banner, "Discard")
    expect(banner).to_have_count(0)
    expect(row).not_to_contain_text("550 no such user")


def test_a_jobs_mail_is_edited_on_its_failed_order(page, flow, mailbox):
    order = flow.start(["A"], {"A": [3]}).reaches("failed")
    page.goto(f"/orders/{order.id}/")
    panel = page.locator(".mail-panel")
    to, sentence = panel.get_by_label("To", exact=True), panel.get_by_role("status")
    expect(sentence).to_have_text("Mail goes to ops@example.com when this job fails.")

    to.fill(typed := '"Lovelace, Ada" <ada@example.com>; bo@ cy@example.com')
    panel.get_by_label("Warning").check()
    press(panel, "Save")
    expect(panel.get_by_role("alert")).to_have_text("'bo@' is not a mail address.")
    expect(to).to_have_value(typed)
    assert_accessible(page)

    to.fill(typed.replace("bo@", ""))
    press(panel, "Send a test")
    expect(panel.get_by_role("alert")).to_contain_text("250 queued as")
    press(panel, "Save")
    expect(sentence).to_contain_text("ada@example.com and cy@example.com when this job fails or ends with a warning.")
    flow.submit()
    until(
        lambda: any(
            flow.name in each["Subject"] and "failed" in each["Subject"] for each in mailbox.to("cy@example.com")
        )
    )

    press(panel, "Use the general settings")
    expect(to).to_have_value("ops@example.com")
    press(panel, "Exempt this job")
    expect(sentence).to_contain_text("This job is exempt")
    assert flow.submit().reaches("failed").notifications() == []
    press(panel, "Turn notifications on")
    expect(to).to_be_visible()


def test_general_mail_and_channels_are_edited_and_tested(page, system, tmp_path):
    page.get_by_role("link", name="Mail and channels").click()
    page.get_by_label("To", exact=True).fill("")
    press(page, "Save")
    expect(page.locator(".sentence")).to_contain_text("Nobody gets mail, because To is empty.")

    press(page, "Add a channel…")
    dialog, channels = page.locator("#dialog"), page.locator("#channels")
    dialog.get_by_label("Path, command or URL").fill(str(tmp_path / "alerts"))
    press(dialog, "Add")
    expect(dialog.get_by_role("alert")).to_contain_text("a url is written like")
    dialog.get_by_label("Log file").check()
    press(dialog, "Add")
    press(channels, "Send a test")
    expect(page.locator("#toasts")).to_contain_text("A line was added")
    assert "A test from admin" in (tmp_path / "alerts").read_text()
    assert_accessible(page)

    press(channels, "Remove…")
    press(dialog, "Remove")
    expect(channels).to_contain_text("No channels yet")
