"""A worker that renews its lease, but does not get its work done."""

import urllib.error

from playwright.sync_api import expect

from tests.machines.helpers import SHORT_LEASE, change_rows
from tests.support.system import HTTP
from tests.support.waiting import until


def health(system):
    try:
        reply = HTTP.open(f"{system.url}/healthz?workers=1", timeout=10)
    except urllib.error.HTTPError as refusal:
        reply = refusal
    with reply:
        return reply.status


def test_a_stalled_worker_is_reported_until_its_work_moves_again(new_system, set_up, browser):
    system = new_system(set_up=set_up, **SHORT_LEASE)
    assert health(system) == 200

    change_rows(system, "ALTER TABLE orchestration_nextstart RENAME TO moved_away")
    until(lambda: health(system) == 503, "the stall to be noticed")
    assert system.online("local")
    doctor = system.command("doctor", check=False)
    assert doctor.returncode == 1
    assert "local is online, but stalled at" in doctor.stdout
    assert "firing schedules" in doctor.stdout
    with browser.new_page() as page:
        page.goto(f"{system.url}/workstations/")
        page.fill("[name=username]", "admin")
        page.fill("[name=password]", system.password)
        page.press("[name=password]", "Enter")
        expect(page.locator("#stations .badge")).to_have_text("Stalled", timeout=30_000)
        expect(page.locator("#stations")).to_contain_text("firing schedules", ignore_case=True)

        change_rows(system, "ALTER TABLE moved_away RENAME TO orchestration_nextstart")
        until(lambda: health(system) == 200, "the stall to end")
        expect(page.locator("#stations .badge")).to_have_text("Online", timeout=30_000)
