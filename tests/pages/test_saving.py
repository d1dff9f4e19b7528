"""Forms in a browser, with a second user, Back, a cut network and a sign-in that ends."""

import re

import pytest
from playwright.sync_api import expect

from tests.pages.visitors import PASSWORD

# Sends the forms at the same moment, as the page's own scripts would send one, and returns the answers.
SEND_AT_ONCE = """([url, forms]) => Promise.all(forms.map(async (form) => {
    const headers = { ...JSON.parse(document.body.getAttribute("hx-headers")), "HX-Request": "true" };
    const reply = await fetch(url, { method: "POST", headers, body: new URLSearchParams(form) });
    return reply.headers.get("HX-Redirect") ?? reply.headers.get("HX-Trigger") ?? await reply.text();
}))"""


@pytest.fixture
def source(flow):
    text = f"workflow: {flow.name}\nvariables: {{file: old}}\njobs: {{a: 'true'}}\nsteps: [a]\n"
    flow.system.apply(text)
    return text


def stored(system, name):
    return system.api(f"/definitions/export?name={name}")


def test_after_back_the_editor_has_the_text_and_still_knows_its_version(admin, flow, source):
    page = admin.open(f"/definitions/edit/?name={flow.name}")
    page.on("dialog", lambda question: question.accept())
    expect(page.locator("#verdict")).to_contain_text("is unchanged")
    page.fill("#source", source + "# mine")
    page.goto("/workflows/")
    flow.system.apply(source + "# theirs")
    page.go_back()
    expect(page.locator("#source")).to_have_value(source + "# mine")
    admin.press("Save")
    expect(page.locator("#verdict")).to_contain_text(re.compile(r"stored version 2.*\+# theirs", re.DOTALL))
    assert stored(flow.system, flow.name) == source + "# theirs"
    page.reload()
    admin.press("Discard it")
    expect(page.locator("#source")).to_have_value(source + "# theirs")


def test_a_slow_check_does_not_hide_that_save_was_refused(admin, flow, source):
    page = admin.open(f"/definitions/edit/?name={flow.name}")
    verdict = page.locator("#verdict")
    expect(verdict).to_contain_text("is unchanged")
    slow_checks = []

    def hold_back_checks(route):
        if "check=on" in route.request.post_data:
            slow_checks.append(route)
        else:
            route.continue_()

    page.route("**/definitions/edit/", hold_back_checks)
    with page.expect_request("**/definitions/edit/"):
        page.fill("#source", source + "colour: red")
    admin.press("Save")
    expect(verdict).to_contain_text("Not saved")
    slow_checks.pop().continue_()
    expect(verdict).not_to_have_class(re.compile("htmx-request"))
    assert "Not saved" in verdict.inner_text()

    page.unroute("**/definitions/edit/")
    page.fill("#source", source)
    expect(verdict).to_contain_text("is unchanged")
    page.fill("#source", source + "colour: red")
    expect(verdict).to_contain_text("1 fault to mend")


def test_the_editor_keeps_its_text_through_a_cut_network_and_a_new_sign_in(visit, flow, source):
    flow.system.command("user", "add", flow.id, "--role", "admin", "--password-stdin", stdin=PASSWORD)
    vars(flow.system).setdefault("sessions", {})[flow.id] = None  # The user exists, and signs in below.
    user = visit(flow.system, flow.id)
    page = user.open(f"/definitions/edit/?name={flow.name}")
    user.sign_in()
    expect(page.locator("#verdict")).to_contain_text("is unchanged")
    user.context.set_offline(True)
    page.fill("#source", source + "# mine")
    user.press("Save")
    expect(user.toast).to_contain_text("The server does not answer")
    user.context.clear_cookies(name=re.compile("session"))
    user.context.set_offline(False)
    page.wait_for_url("/login/**")
    user.sign_in()
    expect(page.locator("#restored")).to_be_visible()
    user.press("Save")
    page.wait_for_url(f"/workflows/{flow.name}/")
    assert stored(flow.system, flow.name) == source + "# mine"
    page.goto(f"/definitions/edit/?name={flow.name}")
    expect(page.locator("#restored")).to_be_hidden()
    assert [each for each in user.complaints if not re.search("DISCONNECTED|htmx:|401", each)] == []
    user.complaints.clear()


def test_of_simultaneous_saves_one_is_stored_and_the_others_are_told(admin, flow, source):
    base = {"base_kind": "workflow", "base_name": flow.name, "base_version": "1"}
    forms = [base | {"source": f"{source}# {number}"} for number in range(6)]
    answers = admin.open("/workflows/").evaluate(SEND_AT_ONCE, ["/definitions/edit/", forms])
    (saved,) = (form for form, answer in zip(forms, answers, strict=True) if "has stored version 2" not in answer)
    assert stored(flow.system, flow.name) == saved["source"]


def test_channels_that_are_added_at_once_are_all_stored(admin, system, tmp_path):
    forms = [
        {"kind": "log_file", "target": f"{tmp_path}/{n}.log", "on": "error", "workflow": "none"} for n in range(10)
    ]
    admin.open("/workflows/").evaluate(SEND_AT_ONCE, ["/notifications/settings/channels/", forms])
    settings = stored(system, "general")
    assert [form["target"] in settings for form in forms] == [True] * 10


@pytest.mark.parametrize("place", ["general", "job"])
def test_a_mail_panel_refreshes_and_never_wipes_newer_recipients(visit, flow, source, place):
    url = "/notifications/settings/" if place == "general" else f"/workflows/{flow.name}/"
    mine, theirs = (visit(flow.system).open(url).locator(".mail-panel") for _ in range(2))

    def save(panel, field, address=None):
        if address:
            panel.get_by_label(field, exact=True).fill(address)
        with panel.page.expect_response(lambda reply: reply.request.method == "POST"):
            panel.get_by_role("button", name="Save").click()

    save(theirs, "To", f"{place}@example.com")
    expect(mine.get_by_label("To", exact=True)).to_have_value(f"{place}@example.com")

    mine.get_by_label("Cc", exact=True).fill("Doe, Jane <jane@example.com>")
    save(theirs, "To", f"{place}@example.com, newer@example.com")
    save(mine, "Cc")
    expect(mine.get_by_role("alert")).to_contain_text("newer@example.com")
    expect(mine.get_by_label("Cc", exact=True)).to_have_value("Doe, Jane <jane@example.com>")
    save(mine, "To", f"{place}@example.com, newer@example.com")
    expect(theirs.locator(".sentence")).to_contain_text(re.compile("newer@example.com.*a copy to jane@example.com"))


@pytest.mark.parametrize("keys", ["05012131", "05012131\t0230"], ids=["no time of day", "no AM or PM"])
def test_a_half_filled_start_time_submits_nothing(visit, flow, source, keys):
    user = visit(flow.system, locale="en-US")
    page = user.open(f"/workflows/{flow.name}/")
    user.press("Submit…")
    user.dialog.get_by_text("Start time, date, key and priority").click()
    user.dialog.get_by_label("Start at").focus()
    for key in keys:
        page.keyboard.press("Tab" if key == "\t" else key)
    user.press("Submit order")
    expect(user.dialog.get_by_role("alert")).to_contain_text("Complete the day and the time of day")
    assert flow.system.items(f"/orders?workflow={flow.name}") == []
