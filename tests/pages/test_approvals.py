"""Who may approve, through the page, the API and a command. `tests/engine` has what an approval does to an order."""

from datetime import date

import pytest
from click.testing import CliRunner

from console.cli import cli
from console.models import User
from orchestration.models import Order
from orchestration.operations import backfill_progress, backfills, orders, waits
from orchestration.operations.submit import Submission, submit
from orchestration.principal import Principal, Way
from tests.pages.page_client import PageClient
from tests.pages.test_audit import Api, changes

SOURCE = "workflow: pay\nvariables: {iban: one}\njobs: {a: x}\nsteps: [{approve: Pay $iban, KEYS}, a]"
OTHER = "\n---\nworkflow: other\njobs: {b: x}\nsteps: STEPS"
ANN = Principal("ann", way=Way.API)


def ask(orchestrator, keys="label: yes-or-no", who=ANN):
    orchestrator.apply(SOURCE.replace("KEYS", keys))
    return submit([Submission("pay")], who)[0]


def state_of(order):
    return Order.objects.get(id=order).state


@pytest.mark.parametrize(
    ("keys", "name", "role", "groups", "status"),
    [
        ("label: x", "bob", "operator", [], 200),
        ("label: x", "bob", "viewer", [], 403),
        ("label: x", "bob", "member", [], 403),
        ("label: x", "Ann", "admin", [], 403),
        ("self_approval: true", "ann", "operator", [], 200),
        ("by: [treasury]", "bob", "admin", [], 403),
        ("by: [treasury]", "bob", "viewer", ["treasury"], 200),
        ("by: [treasury]", "ann", "operator", ["treasury"], 403),
        ("by: [bob, cy]", "bob", "viewer", [], 200),
    ],
)
def test_who_may_approve(orchestrator, keys, name, role, groups, status):
    order, api = ask(orchestrator, keys), Api(name, role)
    User.objects.get(username=name).store_groups(groups)
    mine = api.client.get("/api/v1/approvals?mine=true").json()["items"]
    assert [each["question"] for each in mine] == ["Pay one"] * (status == 200)
    assert api.post(f"/orders/{order}/approve").status_code == status
    assert state_of(order) == ("running" if status == 200 else "waiting")


def test_the_record_says_what_was_approved_or_rejected(orchestrator):
    order, bob, ann = ask(orchestrator), Api("bob", "operator"), Api("ann", "operator")
    assert ann.post(f"/orders/{order}/reject", reason="my typo").json()["state"] == "failed"
    assert bob.post(f"/orders/{order}/approve").status_code == 409
    ann.post(f"/orders/{order}/resume", variables={"iban": "two"})
    bob.post(f"/orders/{order}/approve", reason="checked")
    approval, _, rejection, _ = bob.rows(f"order={order}")
    assert (rejection["action"], rejection["reason"], changes(rejection)["question"][1]) == (
        "reject",
        "my typo",
        "Pay one",
    )
    assert {name: new for name, (_, new) in changes(approval).items()} == {
        "step": "yes-or-no",
        "question": "Pay two",
        "version": 1,
        "submitters": "ann",
        "variables.iban": "two",
    }


def test_a_command_on_the_database_cannot_approve_and_its_user_counts_as_the_submitter(orchestrator):
    order = ask(orchestrator, who=Principal("bob (command line)", way=Way.COMMAND))
    for command in ("approve", "reject"):
        result = CliRunner().invoke(cli, f"{command} {order}")
        assert (result.exit_code, "cannot prove who runs it" in result.output) == (1, True)
    assert Api("bob", "admin").post(f"/orders/{order}/approve").status_code == 403


def by_a_call(orchestrator):
    orchestrator.apply(SOURCE.replace("KEYS", "label: x") + OTHER.replace("STEPS", "[{fork: {x: [{call: pay}]}}]"))
    submit([Submission("other")], ANN)


def by_a_trigger(orchestrator):
    orchestrator.apply(
        SOURCE.replace("KEYS", "label: x") + "\ntrigger: {workflow: other}" + OTHER.replace("STEPS", "b")
    )
    submit([Submission("other")], ANN)
    orchestrator.work()


def by_a_job(orchestrator):
    orchestrator.apply(OTHER.replace("STEPS", "b"))
    ask(orchestrator, who=Principal(f"order {submit([Submission('other')], ANN)[0]}", way=Way.JOB))


def by_a_backfill(orchestrator):
    orchestrator.apply(SOURCE.replace("KEYS", "timeout: '05:00'") + "\nschedule: {cron: '0 3 * * *', timezone: UTC}")
    begun = backfills.backfill(backfills.BackfillRequest("pay", date(2027, 2, 1), date(2027, 2, 1)), ANN)
    backfill_progress.advance(begun.id)
    waits.end_due_waits()


def by_a_resubmit(orchestrator):
    orders.cancel([order := ask(orchestrator)], ANN)
    Api("cy", "operator").post(f"/orders/{order}/resubmit")


def by_a_change(orchestrator):
    orders.suspend([order := ask(orchestrator, who=Principal("cy"))], ANN)
    orders.resume([order], ANN, options=orders.ResumeOptions(variables={"iban": "two"}))


@pytest.mark.parametrize("lead", [by_a_call, by_a_trigger, by_a_job, by_a_backfill, by_a_resubmit, by_a_change])
def test_whoever_led_to_the_order_may_not_approve_it(orchestrator, lead):
    lead(orchestrator)
    order = Order.objects.latest("id").id
    assert Api("ann", "admin").post(f"/orders/{order}/approve").status_code == 403
    assert Api("bob", "operator").post(f"/orders/{order}/approve").status_code == 200


def test_the_page_approves_only_what_it_has_shown(orchestrator, page_client):
    order = ask(orchestrator)
    shown = page_client.open(address := f"/orders/approve/?id={order}")
    for iban in ("two", "one"):  # Even the same values make another question.
        orders.suspend([order], ANN)
        orders.resume([order], ANN, options=orders.ResumeOptions(variables={"iban": iban}))
        assert page_client.client.post(address, shown).status_code == 409
    page_client.press(address, page_client.open(address) | {"fingerprint": ""})
    assert state_of(order) == "waiting"
    assert page_client.confirm(address) == f"Approved order {order}."


def test_the_monitor_shows_the_approvals_that_wait_for_you(orchestrator, page_client):
    own = [ask(orchestrator, who=Principal("the-admin")) for _ in range(8)]
    assert "Waiting for your approval" not in page_client.text("/")
    assert "someone else must approve" in page_client.text(f"/orders/{own[0]}/")
    others = ask(orchestrator)
    assert f"Waiting for your approval Pay one pay #{others} · from ann Approve…" in page_client.text("/")
    assert "the oldest 5 of 9" in PageClient("operator").text("/")
    assert "Waiting for your approval" not in PageClient("viewer").text("/")
    assert page_client.why(others) == "Waits for an approval"


def test_the_page_offers_no_resume_behind_a_rejected_approval(orchestrator, page_client):
    order = ask(orchestrator)
    page_client.confirm(f"/orders/reject/?id={order}")
    page = page_client.html(f"/orders/{order}/")
    assert ['at=yes-or-no"' in page, 'at=a"' in page] == [True, False]


def test_an_unanswered_question_times_out(orchestrator, clock):
    ask(orchestrator, "timeout: 2h")
    clock.advance(7200)
    waits.end_due_waits()
    assert Order.objects.get().position.failure.text == "Timed out (2h) waiting for an approval"
