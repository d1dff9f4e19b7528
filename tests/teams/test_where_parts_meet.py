"""Teams together with approvals, backfills and renames."""

from datetime import date

import pytest

from orchestration.models import Order, Workflow
from orchestration.operations import approvals, backfills
from orchestration.refusals import Forbidden, Invalid
from tests.teams.conftest import TEAMS, apply_as, person
from tests.teams.test_members import names_order, reader

FOLLOWER = "workflow: pay/follows\ntrigger: {workflow: hr/salaries}\njobs: {a: x}\nsteps: [{approve: Go on}, a]"
ONE_DAY = backfills.BackfillRequest("hr/salaries", date(2027, 2, 1), date(2027, 2, 1))


def test_a_triggered_order_names_no_person_order_or_backfill_of_another_team(teams):
    teams.apply(FOLLOWER)
    number = backfills.backfill(ONE_DAY, person("clerk")).id
    (theirs,) = teams.work()
    ours = Order.objects.get(workflow__name="pay/follows").id
    person("admin", "admin")
    for name, is_told in (("night-shift", False), ("admin", True)):
        read = reader(name)
        page, dialog = read(f"/orders/{ours}/"), read(f"/orders/approve/?id={ours}")
        for text in (page, dialog, read("/api/v1/approvals")):
            assert ("clerk" in text, "someone of another team" in text) == (is_told, not is_told)
        assert (names_order(dialog, theirs), f"backfill {number}" in page) == (is_told, is_told)

    with pytest.raises(Forbidden, match="someone else must approve"):
        approvals.approve(ours, person("clerk", groups=["night-shift"]))
    approvals.approve(ours, person("night-shift"))
    assert "trigger, someone of another team" in reader("audit")("/api/v1/audit?action=approve")


def test_an_inherited_submitter_of_the_same_team_is_named(teams):
    teams.apply(FOLLOWER.replace("hr/salaries", "pay/send"))
    backfills.backfill(backfills.BackfillRequest("pay/send", ONE_DAY.first, ONE_DAY.last), person("night-shift"))
    teams.work()
    assert '"submitters":["trigger","night-shift"]' in reader("audit")("/api/v1/approvals")


def test_cancelling_a_backfill_needs_a_reason_where_cancelling_its_orders_does(teams, settings):
    settings.REQUIRE_REASON = True
    number = backfills.backfill(ONE_DAY, person("clerk")).id
    with pytest.raises(Invalid, match="Give a reason"):
        backfills.cancel(number, person("clerk"))
    assert Order.objects.get().state == "running"
    backfills.cancel(number, person("clerk"), "wrong dates")
    assert Order.objects.get().state == "cancelled"


def test_a_rename_cannot_push_a_workflow_out_of_its_team(teams):
    teams.apply(TEAMS.replace("[pay/*]", "[pay/send, pay/draft]"))
    apply_as("ci", "workflow: pay/draft\njobs: {a: x}\nsteps: [a]")
    taking_its_name = "workflow: pay/send\nrenamed_from: pay/draft\njobs: {a: x}\nsteps: [a]"
    with pytest.raises(Forbidden, match="pay/send-replaced, which is not a workflow of the same team"):
        apply_as("ci", taking_its_name)
    teams.apply(TEAMS)
    apply_as("ci", taking_its_name)
    assert Workflow.objects.filter(name="pay/send-replaced").exists()
