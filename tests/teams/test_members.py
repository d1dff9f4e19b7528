"""What members may do, and what they learn where their workflows meet those of others."""

import re

import pytest
from django.test import Client

from console.accounts import tokens
from console.models import User
from orchestration.models import ErrorEntry, Rule
from orchestration.operations import conditions, errors, holds, orders, rules
from orchestration.operations.actions import Target, find_action
from orchestration.operations.actions.perform import perform
from orchestration.operations.holds import HoldRequest
from orchestration.operations.submit import Submission, submit
from orchestration.principal import SYSTEM, Principal, Right
from orchestration.refusals import Forbidden, NotFound
from tests.pages.page_client import words
from tests.teams.conftest import TEAMS, apply_as, person

END = find_action(Target.HOLD, "end")


def reader(name):
    """Returns a function that gives this user's view of a page or an API call, as words."""
    person(name)
    user = User.objects.get(username=name)
    client = Client(headers={"Authorization": f"Bearer {tokens.create(user, 'tests', SYSTEM)}"})
    client.force_login(user)

    def read(address):
        reply = client.get(address)
        assert reply.status_code == 200, address
        return reply.text

    return read


def names_order(text, number):
    return bool(re.search(rf'(order |orders/|order":|parent":){number}\b', text))


def test_rights_come_from_the_role_the_name_and_the_groups(teams):
    def rights(who):
        return [max(right for right in Right if who.may(right, name)).name for name in ("pay/send", "hr/salaries")]

    assert rights(person("ann")) == ["NONE", "NONE"]
    assert rights(person("Clerk")) == ["NONE", "OPERATE"]
    assert rights(person("bob", groups=["audit", "ci", "role:admin"])) == ["AUTHOR", "NONE"]
    assert rights(person("cy", "viewer", groups=["night-shift"])) == ["OPERATE", "VIEW"]
    assert tokens.user_of(tokens.create(User.objects.get(username="cy"), "", SYSTEM)).principal.may(
        Right.OPERATE, "pay/x"
    )


def test_without_a_team_a_principal_costs_no_query(db, django_assert_num_queries):
    secret = tokens.create(User.objects.create("viewer", username="ann"), "", SYSTEM)
    tokens.user_of(secret)
    with django_assert_num_queries(1):  # It reads the user. The token's own statement does not go through the ORM.
        assert User.objects.get().principal.role == tokens.user_of(secret).principal.role == "viewer"


def test_an_operator_of_one_team_acts_on_nothing_that_they_only_view(teams):
    cy = person("cy", "viewer", groups=["night-shift"])
    (ours,), (theirs,) = teams.submit("pay/send"), teams.submit("hr/salaries")
    teams.work("broke")
    assert errors.restart_lines(f"{ours}\n{theirs}", cy).restarted == [ours]
    receipt = perform(find_action(Target.ORDER, "cancel"), cy, [ours, theirs], {})
    assert (receipt.changed, type(receipt.skipped[theirs])) == ([ours], Forbidden)
    with pytest.raises(Forbidden):
        submit([Submission("pay/send"), Submission("hr/salaries")], cy)


@pytest.mark.parametrize("scope", [{"workflow": "*"}, {"resource": "*"}])
def test_a_members_hold_reaches_only_the_team(teams, scope):
    for name in ("pay/send", "hr/salaries"):
        teams.apply(f"workflow: {name}\njobs: {{a: {{run: x, needs: gateway}}}}\nsteps: [a]")
    hold = holds.hold(HoldRequest(**scope), person("night-shift"))
    ours, theirs = teams.submit("pay/send"), teams.submit("hr/salaries")
    assert teams.work() == theirs
    with pytest.raises(NotFound):
        perform(END, person("clerk"), [hold.id], {}).check()
    teams.apply(TEAMS.split("---")[0].replace("pay/*", "cards/*"))  # The team loses the workflow.
    teams.submit("pay/send")
    assert set(teams.work()) - set(ours)


def test_a_member_ends_only_a_hold_that_reaches_no_further_than_the_team(teams):
    ended = []
    for glob in ("*", "p*", "pay/*", "pay/send"):
        hold = holds.hold(HoldRequest(glob), Principal("admin"))
        ended += [glob] * len(perform(END, person("night-shift"), [hold.id], {}).changed)
    assert ended == ["pay/*", "pay/send"]


@pytest.mark.parametrize("match", ["{workflow: '*'}", "{text: broke}"])
def test_an_authors_rule_and_its_breaker_reach_only_the_team(teams, match):
    apply_as("ci", f"restart_rule: all\nmatch: {match}\nhold_after: 1")
    theirs, ours = teams.submit("hr/salaries"), teams.submit("pay/send")
    teams.work("broke")
    assert [each.workflow.name for each in Rule.objects.get().breakers.all()] == ["pay/send"]
    for _ in range(4):
        rules.run_due([], print), teams.work()
    assert (teams.states(ours), list(ErrorEntry.objects.values_list("order_id", flat=True))) == (["finished"], theirs)


def test_a_wait_on_another_teams_workflow_shows_its_name_and_state_only(teams, notices):
    steps = "steps: [{wait: {workflow: hr/salaries}}, send]"
    teams.apply(f"workflow: pay/send\ndeadline: 1m\njobs: {{send: {{run: x, usually: 1h}}}}\n{steps}")
    orders.cancel(teams.submit("hr/salaries"), SYSTEM)
    read, (ours,) = reader("audit"), teams.submit("pay/send")

    def seen():
        while conditions.wake_waiters():
            pass
        addresses = ("/", f"/orders/{ours}/", f"/api/v1/orders/{ours}/waits", f"/api/v1/orders/{ours}/events")
        addresses += ("/workflows/pay/send/", "/plan/", "/plan/report/", "/api/v1/plan")
        return " ".join([*map(read, addresses), *(each.text for each in notices if each.workflow == "pay/send")])

    def check(phrase, their_order):
        text = seen()
        assert phrase in words(text)
        assert not names_order(text, their_order)
        assert not re.search("/workflows/hr|compute|4711", text)

    check("Waits for hr/salaries: its order was cancelled", ours - 1)
    check("but an order of hr/salaries was cancelled", ours - 1)
    (theirs,) = teams.submit("hr/salaries")
    check("its order is running", theirs)
    teams.work("account 4711 is empty")
    check("its order is failed", theirs)
    orders.resume([theirs], SYSTEM), teams.work()
    check("The wait for hr/salaries is over", theirs)


def test_an_order_that_another_team_caused_does_not_say_by_which_order(teams):
    teams.apply("workflow: hr/salaries\njobs: {compute: x}\nsteps: [compute, {call: pay/send}]")
    teams.apply("workflow: pay/follows\ntrigger: {workflow: hr/salaries}\njobs: {a: x}\nsteps: [a]")
    (theirs,) = teams.submit("hr/salaries")
    teams.work()
    submit([Submission("pay/send")], Principal(f"order {theirs}"))
    for name, is_told in (("audit", False), ("admin", True)):
        person("admin", "admin")
        read = reader(name)
        for order in (theirs + 1, theirs + 2, theirs + 3):
            for address in (f"/orders/{order}/", f"/api/v1/orders/{order}/events"):
                assert names_order(read(address), theirs) == is_told, address
        assert names_order(read("/api/v1/orders?workflow=pay/*"), theirs) == is_told


def test_the_failure_of_another_teams_callee_is_told_without_its_text(teams):
    teams.apply("workflow: hr/salaries\nsteps: [{call: pay/send}]")
    (ours,) = teams.submit("hr/salaries")
    teams.work("account 4711 is empty")
    read = reader("clerk")
    text = " ".join(map(read, ("/", f"/orders/{ours}/", f"/api/v1/orders/{ours}", f"/api/v1/orders/{ours}/result")))
    assert "a workflow that it calls has failed" in text
    assert ("4711" in text, names_order(text, ours + 1)) == (False, False)


def test_an_admin_sees_who_may_do_what(teams):
    person("admin", "admin"), person("ann", groups=["night-shift"]), person("clerk"), person("ci")
    read = reader("admin")
    assert "Operators night-shift (a group of 1) Authors ci Runs as payrun" in words(read("/teams/"))
    assert "Viewers audit (nobody yet)" in words(read("/teams/"))
    table = words(read("/rights/?workflow=pay/send"))
    assert "ann member View and operate the workflows of payments night-shift" in table
    assert "clerk" not in table
    assert '"user":"clerk","role":"member","groups":[],"teams":{"staff":"operate"}' in read("/api/v1/teams/rights")
    assert "An operator of staff" in words(reader("clerk")("/account/"))
