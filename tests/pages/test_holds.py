"""What pages, the API, commands and metrics say of holds and circuit breakers."""

import json
import re

import pytest
from click.testing import CliRunner
from playwright.sync_api import expect

from console.cli import cli
from orchestration.models import Hold
from tests.operations.test_breakers import outage  # noqa: F401
from tests.operations.test_holds import define, hold
from tests.pages.test_every_action import api_client


@pytest.fixture
def api(orchestrator):
    return api_client("operator")


def post(api, path, body):
    return api.post(f"/api/v1{path}", body, content_type="application/json")


def test_why_and_the_banner_name_the_hold(page_client, orchestrator, clock):
    define(orchestrator)
    made = hold(ends_in=600, reason="<b>patching</b>")
    (order,) = orchestrator.submit("erp/load")
    assert page_client.why(order) == f"Goes on in 10 min, after hold {made.id}: “<b>patching</b>”"
    for url in ("/", f"/orders/{order}/", "/workflows/", "/pulse/"):
        assert re.search("On hold: workflows erp/\\* ?, until .* · “<b>patching</b>”", page_client.text(url))
    assert "1 job" in page_client.text("/holds/")
    clock.advance(600)
    assert "On hold" not in page_client.text("/")


def test_an_order_that_waits_for_the_units_of_a_held_resource_names_the_hold(page_client, orchestrator):
    orchestrator.apply("resource: db")
    define(orchestrator, more="needs: db")
    assert "No job that runs under this resource will start" in page_client.text("/holds/new/?resource=db")
    page_client.confirm("/holds/new/?resource=db", on="resource", glob="db")
    (order,) = orchestrator.submit("erp/load")
    assert page_client.why(order) == f"Waits for someone to end hold {Hold.objects.get().id}"


def test_a_planned_hold_gets_its_banner_a_day_ahead(page_client, orchestrator, clock):
    define(orchestrator)
    hold(begins_in=25 * 3600)
    assert "Planned hold" not in page_client.text("/")
    clock.advance(3600)
    assert "Planned hold" in page_client.text("/")


def test_the_resume_dialog_says_that_the_order_will_be_held(page_client, orchestrator):
    define(orchestrator)
    (order,) = orchestrator.submit("erp/load")
    orchestrator.work("broken")
    hold()
    assert "waiting for the end of a hold" in page_client.text(f"/orders/resume/?id={order}")


def test_why_the_card_the_api_and_the_metrics_say_how_many_wait_behind_a_breaker(page_client, api, outage):  # noqa: F811
    assert page_client.why(outage[-1]) == "Circuit breaker open, 7 jobs wait: rule back"
    assert re.search("Breaker open .* 7 jobs wait until a trial succeeds", page_client.text("/errors/rules/"))
    (rule,) = api.get("/api/v1/rules").json()["items"]
    assert (rule["hold_after"], rule["breaker_open"], rule["waiting"]) == (3, True, 7)
    metrics = api.get("/metrics").text
    assert 'orchmon_breaker_open{rule="back"} 1.0' in metrics
    assert 'orchmon_breaker_waiting{rule="back"} 7.0' in metrics


def test_make_a_rule_offers_the_breaker(page_client, api):
    page_client.confirm("/errors/rules/new/", restart_rule="back", text="refused", hold_after="5")
    assert api.get("/api/v1/rules").json()["items"][0]["hold_after"] == 5


def test_the_api_makes_lists_and_ends_a_hold(api, orchestrator, clock):
    define(orchestrator)
    wanted = {"workflow": "erp/*", "from": "2027-03-01T13:00:00Z", "until": "2027-03-01T14:00:00Z", "reason": "why"}
    made = post(api, "/holds", wanted).json()
    assert made.items() >= (wanted | {"state": "planned", "resource": None}).items()
    clock.advance(3600)
    orchestrator.submit("erp/load", 2)
    assert made.pop("covers") == ["erp/load"]
    assert api.get("/api/v1/holds").json()["items"] == [made | {"state": "active", "waiting": 2}]
    assert f'orchmon_hold_waiting{{hold="{made["id"]}"}} 2.0' in api.get("/metrics").text
    for _ in range(2):
        ended = post(api, f"/holds/{made['id']}/end", {}).json()
        assert (ended["state"], ended["from"], ended["ended_by"]) == ("ended", wanted["from"], "program-operator")
    assert [len(api.get(f"/api/v1/holds{query}").json()["items"]) for query in ("", "?ended=true")] == [0, 1]
    assert post(api, "/holds/999/end", {}).status_code == 404
    assert post(api_client("viewer"), "/holds", {"workflow": "erp/*"}).status_code == 403
    for body in ({}, {"workflow": "erp/*", "resource": "db"}, {"workflow": "erp/*", "starts_at": wanted["from"]}):
        assert post(api, "/holds", body).status_code == 422


def test_the_command_says_what_it_holds(orchestrator):
    define(orchestrator)
    result = CliRunner().invoke(cli, "hold --workflow erp/* --for 2h --reason upgrade", catch_exceptions=False)
    made = Hold.objects.get()
    assert (result.stdout, (made.ends_at - made.starts_at).seconds) == (f"{made.id}\n", 7200)
    assert "It holds 1 workflow (erp/load)" in result.stderr
    (listed,) = json.loads(CliRunner().invoke(cli, "holds list --json").stdout)
    assert (listed["from"], listed["reason"]) == ("2027-03-01T12:00:00Z", "upgrade")
    assert CliRunner().invoke(cli, "holds list").stdout.startswith(f"{made.id}\tactive\terp/*")


def test_an_operator_holds_a_workflow_and_ends_the_hold(visit, system, flow):
    flow.define(["A"])
    operator = visit(system, "operator")
    page = operator.open(f"/workflows/{flow.name}/")
    operator.press("Hold…")
    expect(operator.dialog).to_contain_text("No job of this workflow will start")
    operator.dialog.get_by_label("Name or glob").fill("no/such/*")
    expect(operator.dialog).to_contain_text("No workflow matches")
    operator.dialog.get_by_label("Name or glob").fill(flow.name)
    operator.dialog.get_by_label("Reason").fill("patching")
    operator.press("Make the hold")
    expect(page.locator(".banner", has_text="On hold")).to_contain_text("patching")
    order = flow.submit().reaches("waiting")
    page.get_by_role("link", name="See the hold").click()
    assert operator.violations() == []
    operator.press("End…")
    operator.press("End hold")
    expect(page.locator("#ended-holds")).to_contain_text("ended by operator")
    order.reaches("finished")
