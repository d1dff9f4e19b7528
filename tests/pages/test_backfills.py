"""Backfills on their pages, in the API and as commands."""

import json

import pytest
from click.testing import CliRunner

from console.cli import cli
from orchestration.models import Backfill, Order
from orchestration.operations.backfill_progress import advance_all
from tests.pages.page_client import PageClient
from tests.pages.test_every_action import api_client

NEW = "/backfills/new/"
FIELDS = {"workflow": "load", "first": "2027-02-01", "last": "2027-02-03", "redo": "none", "parallel": "1"}


@pytest.fixture(autouse=True)
def _workflow(orchestrator):
    orchestrator.apply("workflow: load\njobs: {a: x}\nsteps: [a]\nschedule: {cron: '0 2 * * *', timezone: UTC}")


def orchmon(words):
    return CliRunner().invoke(cli, words)


def test_the_dialog_shows_the_dates_and_the_page_the_progress(orchestrator, page_client):
    assert "1 order for 1 date Mon 1 Feb" in page_client.text(f"{NEW}?workflow=load&from=2027-02-01")
    assert "3 orders for 3 dates" in page_client.confirm(NEW, **FIELDS, preview="on")
    assert "lies in the future" in page_client.confirm(NEW, **FIELDS | {"last": "2027-03-02"})
    assert not Backfill.objects.exists()

    page = page_client.confirm(NEW, **FIELDS)
    again = page_client.confirm(NEW, **FIELDS)
    assert ("No date in this range needs an order" in again, "2 left out: backfill" in again) == (True, True)
    orchestrator.work(), advance_all(), advance_all()
    (failed,) = orchestrator.work("broken")
    for url in (page, "/backfills/"):
        assert 'max="3" value="1"' in page_client.html(url)
        assert f"waits until someone resumes or cancels order {failed}" in page_client.text(url)
    assert page in page_client.html(f"/orders/{failed}/")

    viewer = PageClient("viewer")
    assert "Cancel…" not in viewer.text(page)
    assert {viewer.client.get(url).status_code for url in (NEW, f"{page}cancel/")} == {403}
    assert page_client.confirm(f"{page}cancel/").startswith("Cancelled backfill")
    assert orchestrator.states([failed]) == ["cancelled"]
    assert "The backfill was cancelled" in page_client.text(page)


def test_the_api():
    api, asked = api_client("operator"), {"workflow": "load", "from": "2027-02-01", "until": "2027-02-02"}

    def post(path, body):
        return api.post(f"/api/v1/backfills{path}", body, "application/json")

    dry = post("", asked | {"dry_run": True}).json()
    assert (dry["id"], dry["dates"], Order.objects.count()) == (None, ["2027-02-01", "2027-02-02"], 0)
    for wrong in ({"until": "2027-03-02"}, {"from": "0001-01-01"}, {"parallel": 0}, {"redo": "x"}, {"first": "x"}):
        assert post("", asked | wrong).status_code == 422, wrong
    number = post("", asked).json()["id"]
    (listed,) = api.get("/api/v1/backfills?open=true").json()["items"]
    assert listed.items() >= (asked | {"state": "running", "total": 2, "created_by": "program-operator"}).items()
    assert post(f"/{number}/cancel", {}).json()["state"] in ("cancelling", "cancelled")
    states = [each["state"] for each in api.get(f"/api/v1/backfills/{number}/orders").json()["items"]]
    assert (states, post(f"/{number + 1}/cancel", {}).status_code) == (["unsuccessful", "left_out"], 404)


def test_the_commands():
    assert orchmon("backfill load --from 2027-02-01 --until 2027-02-02 --dry-run").stdout == "2027-02-01\n2027-02-02\n"
    number = int(orchmon("backfill load --from 2027-02-01 --until 2027-02-02").stdout)
    assert "No date needs an order" in orchmon("backfill load --from 2027-02-02").stderr
    assert orchmon("backfills list").stdout.startswith(f"{number}\tload\trunning\t2027-02-01\t2027-02-02\t0\t2\t")
    assert "is running, with 0 of 2 orders done" in orchmon(f"backfills show {number}").stdout
    assert orchmon(f"backfills cancel {number}").exit_code == 0
    assert json.loads(orchmon(f"backfills show {number} --json").stdout)["cancelled_by"]
