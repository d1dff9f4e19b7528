"""The audit record: what leaves a row, who sees it, and how it is exported. `test_every_action` has the registry."""

import csv
import io
import json

import pytest
from click.testing import CliRunner
from django.db import connection
from django.test import Client
from django.test.utils import CaptureQueriesContext

from console.accounts import tokens, users
from console.cli import cli
from console.models import User
from orchestration.hidden_text import MASK, hide_all
from orchestration.models import AuditRecord, Order
from orchestration.operations import orders, rules, workflows
from orchestration.operations.purge import purge
from orchestration.operations.submit import Submission, submit
from orchestration.principal import SYSTEM, Principal, Way
from orchestration.queries import audit
from orchestration.store import pending_writes
from tests.pages.page_client import PageClient

SOURCE = "workflow: pay/out\nvariables: {iban: one}\njobs: {a: x, b: y}\nsteps: [a, b]"
ANN, PASSWORD = Principal("ann", way=Way.CONSOLE), "correct horse battery"


class Api:
    def __init__(self, name, role):
        token = tokens.create(User.objects.create(username=name, role=role), "ci", SYSTEM)
        self.client = Client(headers={"Authorization": f"Bearer {token}"})

    def post(self, path, **body):
        return self.client.post(f"/api/v1{path}", json.dumps(body), content_type="application/json")

    def rows(self, query=""):
        return self.client.get(f"/api/v1/audit?{query}").json()["items"]

    def table(self, query=""):
        text = self.client.get(f"/api/v1/audit?format=csv&{query}").getvalue().decode()
        return list(csv.DictReader(io.StringIO(text, newline="")))


@pytest.fixture
def api(orchestrator):
    return Api("root", "admin")


@pytest.fixture
def failed(orchestrator):
    orchestrator.apply(SOURCE)
    (order,) = orchestrator.submit("pay/out")
    orchestrator.work("broken")
    return order


def changes(row):
    return {name: (values["old"], values["new"]) for name, values in row["changes"].items()}


def test_a_row_has_who_how_why_and_the_old_and_new_values_and_outlasts_the_order(orchestrator, clock, api, failed):
    orchestrator.apply(SOURCE.replace("b: y", "b: z"))
    api.post(f"/orders/{failed}/resume", variables={"iban": "two"}, at="b", latest=True, reason="agreed")
    orchestrator.work()
    clock.advance(1)
    assert purge(0) == 1
    (row,) = api.rows(f"order={failed}")
    assert [row[key] for key in ("actor", "way", "action", "workflow", "reason")] == [
        *("root", "api", "resume", "pay/out", "agreed")
    ]
    assert row["token"].endswith("(ci)")
    assert changes(row) == {
        "state": ("failed", "running"),
        "step": ("a", "b"),
        "at": (None, "b"),
        "version": (1, 2),
        "variables.iban": ("one", "two"),
    }
    assert changes(api.rows("action=apply")[0]) == {"version": (1, 2), "jobs.b.run": ("y", "z")}


def test_no_row_holds_a_secret(orchestrator, api):
    orchestrator.apply(SOURCE)
    orchestrator.apply("notifications: general\nchannels: [{url: 'json://me:hunter2@alerts.example.com/'}]")
    orchestrator.apply("notifications: general\nchannels: [{url: 'json://me:hunter3@alerts.example.com/'}]")
    (order,) = submit([Submission("pay/out", {"iban": hide_all("hunter4")})], ANN)
    orders.suspend([order], ANN)
    orders.resume([order], ANN, options=orders.ResumeOptions(variables={"iban": "plain"}))
    token = tokens.create(users.create_user("bo", "viewer", PASSWORD, ANN), "own", ANN)
    stored = json.dumps(list(AuditRecord.objects.values_list()), default=str, ensure_ascii=False)
    assert not [each for each in ("hunter", hide_all("hunter4"), PASSWORD, token) if each in stored]
    assert changes(api.rows("action=resume")[0])["variables.iban"] == (MASK, "plain")


def test_an_action_whose_row_cannot_be_written_does_not_happen(failed, monkeypatch):
    monkeypatch.setattr(pending_writes, "row_for", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        orders.cancel([failed], ANN)
    assert Order.objects.get().state == "failed"


def test_a_batch_has_one_row_and_a_bulk_action_one_for_each_order_that_it_changed(orchestrator, api):
    orchestrator.apply(SOURCE)
    ids = submit([Submission("pay/out")] * 30, ANN)
    orders.cancel(ids[:1], SYSTEM)
    with CaptureQueriesContext(connection) as queries:
        orders.cancel(ids, ANN, "all wrong")
    assert len(queries) < 10
    assert [(row["name"], changes(row)) for row in api.rows("action=submit")] == [
        (f"{ids[0]} to {ids[-1]}", {"orders": (None, 30)})
    ]
    cancels = api.rows("action=cancel&actor=an*")
    assert [(row["order"], changes(row)["state"][1]) for row in cancels] == [(each, "cancelled") for each in ids[:0:-1]]


def test_a_rules_restart_is_recorded(orchestrator, api, failed):
    orchestrator.apply("restart_rule: again\nmatch: {text: broken}")
    rules.run_due(["default"], lambda rule: None)
    assert [(row["actor"], row["way"], row["order"]) for row in api.rows("action=restart")] == [
        ("rule again", "rule", failed)
    ]


def test_sign_ins_are_recorded_but_no_unknown_name(api):
    users.create_user("bo", "viewer", PASSWORD, SYSTEM)
    browser = Client()
    for name, password in (("my password", "x"), ("bo", "wrong"), ("bo", PASSWORD)):
        browser.post("/login/", {"username": name, "password": password})
    browser.post("/logout/")
    rows = api.rows("action=sign_in&action=sign_out&action=sign_in_failed")
    assert [(row["actor"], row["action"], row["name"]) for row in reversed(rows)] == [
        ("", "sign_in_failed", "bo"),
        ("bo", "sign_in", "bo"),
        ("bo", "sign_out", "bo"),
    ]


def test_rows_follow_a_renamed_workflow_without_being_changed(orchestrator, api, failed):
    before = list(AuditRecord.objects.order_by("id").values_list())
    orchestrator.apply(SOURCE.replace("pay/out", "pay/new\nrenamed_from: pay/out"))
    assert list(AuditRecord.objects.order_by("id").values_list())[: len(before)] == before
    assert [(row["action"], row["name"]) for row in api.rows("workflow=pay/new")][1:] == [
        ("rename", "pay/new"),
        ("apply", "pay/out"),
    ]


def test_people_see_the_rows_of_their_workflows_and_only_admins_the_others(orchestrator, api, failed):
    orchestrator.apply(f"{SOURCE.replace('pay/', 'hr/')}\n---\nteam: pay\nworkflows: [pay/*]\nviewers: [mia]")
    for reader, seen in (
        (Api("mia", "member"), {"pay/out"}),
        (Api("otto", "operator"), {"pay/out", "hr/out"}),
        (api, {"pay/out", "hr/out", None}),
    ):
        assert {row["workflow"] for row in reader.rows()} == seen
        assert {row["workflow"] for row in reader.rows("action=apply&actor=tester")} == seen
        assert {row["workflow"] or None for row in reader.table()} == seen


@pytest.mark.parametrize(
    ("reason", "cell"),
    [
        *((each, f"'{each}") for each in ("=1+1", "+1", "-1", "@SUM(A1)", " =1", '"=1', "＝1")),
        ("\t=1", "'\t'=1"),
        ("a;=1\n@b", "a;'=1\n'@b"),
        ('plain, "quoted" - 1=1', 'plain, "quoted" - 1=1'),
    ],
)
def test_no_cell_can_be_a_formula(api, failed, reason, cell):
    orders.cancel([failed], ANN, reason)
    (row,) = api.table("action=cancel")
    assert row["reason"] == cell
    assert api.rows("action=cancel")[0]["reason"] == reason


def test_the_page_the_api_and_the_command_export_the_same_rows(orchestrator, clock, api, failed, monkeypatch):
    monkeypatch.setattr(audit, "ROWS_AT_ONCE", 2)
    for day in range(1, 8):
        clock.set(f"2027-04-0{day}T12:00:00Z")
        (workflows.disable if day % 2 else workflows.enable)("pay/out", ANN, f"day {day}")
    since, until = "2027-04-02T00:00:00Z", "2027-04-07T00:00:00Z"
    query = f"since={since}&until={until}&action=enable&action=disable"
    assert [row["reason"] for row in api.table(query)] == [f"day {day}" for day in range(6, 1, -1)]
    viewer, address = PageClient("viewer"), "/audit/?from=2027-04-02&to=2027-04-06&actor=ann"
    command = CliRunner().invoke(cli, f"audit --since {since} --until {until} --actor ann --csv")
    assert viewer.client.get(f"{address}&format=csv").getvalue() == command.stdout_bytes
    assert api.client.get(f"/api/v1/audit?format=csv&{query}").getvalue() == command.stdout_bytes
    assert ["day 6" in (text := viewer.text(address)), "day 7" in text] == [True, False]
    assert "“day 7”; enabled: True -> False" in CliRunner().invoke(cli, "audit --limit 1 --actor ann").output


def test_a_reason_can_be_required_of_people(orchestrator, api, failed, settings, page_client):
    settings.REQUIRE_REASON = True
    run = Order.objects.get().position.failure.run
    for path in (f"/orders/{failed}/resume", f"/orders/{failed}/cancel", f"/runs/{run}/confirm"):
        assert api.post(path, reason=" ").status_code == 422
    assert api.post("/orders/suspend", ids=[failed]).status_code == 422
    assert api.client.post("/api/v1/errors/restart", str(failed), content_type="text/plain").status_code == 422
    assert "Give a reason" in CliRunner().invoke(cli, f"cancel {failed}").output
    assert "This field is required" in page_client.confirm(f"/orders/cancel/?id={failed}")
    assert Order.objects.get().state == "failed"

    orchestrator.apply("restart_rule: again\nmatch: {text: broken}")
    rules.run_due(["default"], lambda rule: None)
    assert api.post(f"/orders/{failed}/cancel", reason="not today").json()["state"] == "cancelled"
    assert api.post(f"/orders/{failed}/resubmit").status_code == 422
    assert api.post("/orders", workflow="pay/out").status_code == 200
