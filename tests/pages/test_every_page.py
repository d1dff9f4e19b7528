"""Every page and dialog, with markup and great length in all that users and jobs supply."""

from datetime import UTC, datetime, timedelta
from urllib.parse import quote

import pytest
from playwright.sync_api import expect

from console.pages.plan.rows import key_of
from tests.pages.visitors import PHONE

MARKUP = '<img src=x onerror=alert(1)><u id="injected">\'&amp;'
LONG = MARKUP + "w" * 40


@pytest.fixture(scope="module")
def places(module_system, tmp_path_factory):
    """Addresses, each with the button that opens a dialog there."""
    flow = module_system.flow(tmp_path_factory.mktemp("markup"))
    flow.name = f"{LONG}/{flow.id}{LONG}"
    script = 'orchmon checkpoint "$text"; printf "\\033[31m%s\\n" "$text"; echo "$text" >&2; exit 1'
    definition = {
        "workflow": flow.name,
        "description": LONG,
        "variables": {"text": LONG * 5, "list": LONG},
        "jobs": {
            LONG: {"run": script, "runbook": f"{LONG} https://wiki.example.com/{LONG}"},
            "a": "true",
            "b": "true",
            "c": {"run": "true", "workstation": "w" * 60},
        },
        "steps": [
            {"for_each": "item", "in": "list", "steps": ["a"], "label": MARKUP},
            {"stream": {"b": {}, LONG: {"follows": "b"}, "c": {"follows": [{"job": LONG, "if": "succ"}]}}},
            {"try": [{"fail": LONG}], "catch": [{"finish": "failed", "message": LONG}]},
        ],
    }
    rule = {"restart_rule": LONG, "match": {"text": f"not {LONG}"}, "probe": LONG}
    calendar = {"calendar": LONG, "description": LONG, "timezone": "UTC", "holidays": "DE", "open": "12-25"}
    definition |= {"calendar": LONG, "schedule": {"cron": "0 0 1 1 *", "if_closed": "next", "from": "2200-01-01"}}
    module_system.apply(calendar)
    module_system.apply({"team": LONG, "description": LONG, "workflows": f"{LONG}/*", "viewers": [LONG, "admin"]})
    module_system.apply({"resource": LONG, "description": LONG, "capacity": 2})
    definition |= {"needs": LONG, "keep_on_failure": True, "deadline": "10h"}
    module_system.apply(definition | {"description": MARKUP}, definition, rule)
    order, held = flow.submit().reaches("failed"), flow.submit().reaches("failed")
    held.do("suspend", reason=LONG)
    (error,) = module_system.items(f"/errors?workflow={quote(flow.name)}")
    later = datetime.now(UTC) + timedelta(hours=12)
    module_system.api("/holds", {"workflow": f"{LONG}/*", "from": later.isoformat(), "reason": LONG})
    module_system.api(f"/orders/{order.id}/notes", {"text": LONG * 3})
    module_system.api(f"/errors/groups/{error['signature']}/notes", {"text": LONG * 3})
    past = {"workflow": f"{LONG}-past", "from": "2026-03-02", "until": "2026-03-04", "reason": LONG}
    module_system.apply({"workflow": past["workflow"], "steps": [{"wait": {"event": "never"}}]})
    backfill = module_system.api("/backfills", past)["id"]
    name, cause = quote(flow.name), f"/errors/{error['signature']}/"
    return [
        (f"/?workflow={name}", "Submit an order…"),
        (f"/?state=all&q={quote(MARKUP)}", None),
        (f"/orders/{order.id}/", "Resume…"),
        (f"/orders/{held.id}/", "Cancel…"),
        (f"/plan/?q={flow.id}&open={key_of(flow.name)}", "Hold…"),
        (f"/plan/report/?q={flow.id}", None),
        (f"/runs/?workflow={name}", None),
        (f"/runs/{error['run']}/", "Confirm as SUCC…"),
        (f"/errors/?workflow={name}", "Make a rule…"),
        (cause, "Restart 1…"),
        ("/errors/rules/", "Restart a list of ids…"),
        (f"/workflows/?q={flow.id}", "Disable…"),
        (f"/workflows/{name}/", "Remove…"),
        (f"/workflows/{name}/?version=2", None),
        (f"/definitions/edit/?name={name}", None),
        ("/calendars/", None),
        (f"/calendars/{quote(LONG)}/", "Remove…"),
        (f"/calendars/{quote(LONG)}/?version=", None),
        ("/teams/", "Remove…"),
        ("/rights/", None),
        (f"/audit/?workflow={name}", None),
        ("/resources/", None),
        ("/workstations/", None),
        ("/holds/", "End…"),
        ("/backfills/", "Backfill…"),
        (f"/backfills/{backfill}/", "Cancel…"),
    ]


@pytest.fixture(scope="module")
def module_system(embedded):
    """How a page looks does not depend on the database. Other tests read these pages on PostgreSQL."""
    return embedded


@pytest.mark.parametrize(
    "options", [{"color_scheme": "light"}, {"color_scheme": "dark"}, PHONE], ids=["light", "dark", "phone"]
)
def test_text_stays_text_fits_the_window_and_axe_finds_nothing(visit, module_system, places, options):
    admin = visit(module_system, **options)
    width = admin.page.viewport_size["width"]
    for url, button in places:
        page = admin.open(url)
        if url != "/workstations/" and "edit" not in url:
            expect(page.locator("main")).to_contain_text(MARKUP)
        assert page.evaluate("document.documentElement.scrollWidth") <= width, url
        assert admin.violations() == [], url
        if button:
            admin.press(button)
            expect(admin.dialog).to_be_visible()
            assert admin.dialog.evaluate("dialog => dialog.scrollWidth <= dialog.clientWidth"), url
            assert admin.violations() == [], (url, button)
        expect(page.locator("#injected, img")).to_have_count(0)


def test_a_viewer_is_shown_no_action(visit, module_system, places):
    viewer = visit(module_system, "viewer")
    for url, _ in places:
        if "edit" not in url and url not in ("/teams/", "/rights/"):  # Those are not for viewers.
            expect(viewer.open(url).locator("main").get_by_role("button")).to_have_count(0)


def test_a_main_button_stays_readable_under_the_pointer(visit, module_system, places):
    button = visit(module_system).open(places[2][0]).locator("button.primary").first
    fill = button.evaluate("button => getComputedStyle(button).backgroundColor")
    button.hover()
    expect(button).to_have_css("background-color", fill)
