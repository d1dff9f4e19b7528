"""Deciding about a planned start through its dialog, its API call and its command."""

import pytest
from click.testing import CliRunner

from console.cli import cli
from orchestration.models import Order, StartDecision
from tests.pages.page_client import PageClient
from tests.pages.test_every_action import api_client

AT = "2027-03-02T02:00:00Z"


@pytest.fixture(autouse=True)
def _workflows(orchestrator):
    orchestrator.apply("workflow: load\njobs: {a: x}\nsteps: [a]\nschedule: {cron: '0 2 * * *', timezone: UTC}")
    orchestrator.apply("workflow: report\nsteps: [{wait: {workflow: load}}]")


def url_of(verb, at=AT):
    return f"/plan/{verb}/?workflow=load&planned_start={at}"


def by_dialog(verb):
    assert "the start of load at 2027-03-02 02:00 UTC" in PageClient("operator").confirm(url_of(verb), reason="why")


def by_command(verb):
    done = CliRunner().invoke(cli, ["planned", verb, "load", AT, "--reason", "why"])
    assert (done.exit_code, done.stdout.split()) == (0, [str(order.id) for order in Order.objects.all()])


def decisions():
    return list(StartDecision.objects.values_list("kind", "reason"))


@pytest.mark.parametrize("decide", [by_dialog, by_command])
@pytest.mark.parametrize(("verb", "kind", "state"), [("hold", "held", "suspended"), ("start", "started", "running")])
def test_each_verb(decide, verb, kind, state):
    decide("skip")
    assert decisions() == [("skipped", "why")]
    decide("unskip")
    assert decisions() == []
    decide(verb)
    assert (decisions(), Order.objects.get().state) == ([(kind, "why")], state)


def test_the_dialog_names_those_who_wait_and_refuses_what_is_settled(page_client):
    assert "1 workflow waits for it: report" in page_client.text(url_of("skip"))
    assert "planned already" in page_client.refusal(url_of("unskip"))
    opened_before = page_client.open(url_of("skip"))
    by_dialog("start")
    assert "was brought forward, as order" in page_client.press(url_of("skip"), opened_before)
    assert "was brought forward, as order" in page_client.refusal(url_of("hold"))
    assert page_client.client.get(url_of("skip", "2027-03-02T02:00")).status_code == 422


def test_the_workflows_pages_mark_the_next_start(page_client):
    by_dialog("skip")
    for url in ("/workflows/", "/workflows/load/"):
        assert page_client.text(url).count("Tue 2 Mar 2027 02:00 UTC (skipped)") == 1, url


def test_the_api_and_the_roles():
    operator, viewer = api_client("operator"), api_client("viewer")

    def post(client, verb, at=AT):
        return client.post(f"/api/v1/plan/{verb}", {"workflow": "load", "planned_start": at}, "application/json")

    for verb in ("skip", "unskip", "hold", "start"):
        assert post(viewer, verb).status_code == PageClient("viewer").client.get(url_of(verb)).status_code == 403
    for wrong in ("2027-03-02T02:01:00Z", "0002-01-01T00:00:00Z", "9998-12-31T02:00:00Z"):
        assert post(operator, "skip", wrong).status_code == 404
    skipped = {"workflow": "load", "planned_start": AT, "order_date": "2027-03-02", "state": "skipped", "orders": []}
    assert post(operator, "skip", "2027-03-02T03:00:00+01:00").json() == skipped
    assert post(operator, "hold").json()["orders"] == [Order.objects.get().id]
    assert post(operator, "start").status_code == 409
