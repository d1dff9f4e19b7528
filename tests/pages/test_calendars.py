from playwright.sync_api import expect


def test_a_calendar_is_written_in_the_editor_and_shows_its_year(admin, flow):
    page = admin.open("/workflows/")
    page.get_by_role("link", name="Calendars").click()
    page.get_by_role("link", name="New calendar").click()
    text = f"calendar: {flow.id}\ntimezone: Europe/Berlin\nclosed: 2027-08-02..2027-08-13\nholidays: "
    page.fill("#source", text + "DE-XX")
    expect(page.locator("#verdict")).to_contain_text("unknown region 'DE-XX'")
    page.fill("#source", text + "DE-HE")
    page.get_by_role("button", name="Save").click()
    expect(page.locator("h1")).to_have_text(flow.id)

    flow.define(["A"], calendar=flow.id, schedule={"cron": "0 8 * * *", "open_day": -1, "days_later": 1})
    page = admin.open(f"/workflows/{flow.name}/")
    expect(page.locator("#facts")).to_contain_text("on the month's last open day; started 1 day later")
    expect(page.locator("#facts")).to_contain_text("08:00 Europe/Berlin, for ")

    page = admin.open(f"/calendars/{flow.id}/?year=2027")
    expect(page.get_by_title("Fri 26 Mar: Good Friday (DE-HE)")).to_be_visible()
    expect(page.locator("#special-days")).to_contain_text("Mon 2 Aug to 13 Aug")
    admin.press("Remove…")
    admin.dialog.get_by_role("button", name="Remove").click()
    expect(page.get_by_text(f"{flow.name} uses the calendar {flow.id}")).to_be_visible()


def test_the_monitor_filters_by_order_date(admin, flow):
    flow.define(["A"])
    for day in ("2001-02-03", "2001-02-04"):
        flow.system.api("/orders", {"workflow": flow.name, "order_date": day})
    page = admin.open(f"/?state=all&workflow={flow.name}")
    expect(page.locator("[data-row]")).to_have_count(2)
    page.get_by_label("Order date").fill("2001-02-03")
    expect(page.locator("[data-row]")).to_have_count(1)
    expect(page.locator("[data-row]")).to_contain_text("3 Feb")
