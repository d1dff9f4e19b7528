"""Early warnings, missing orders, and what a failure's mail says of deadlines."""

from datetime import timedelta

import pytest

from notifications.models import Notification
from orchestration.db import time
from orchestration.models import Order
from orchestration.operations import waits, workflows
from orchestration.operations.forecasts import Upkeep
from orchestration.operations.priority import set_priority
from orchestration.operations.submit import Submission, submit
from orchestration.principal import Principal, Role
from orchestration.queries import plan
from orchestration.queries.paging import PageRequest
from orchestration.queries.plan import copies
from orchestration.queries.teams import with_memberships
from orchestration.store.plan import stamp
from tests.notifications.orchestrator import ADA
from tests.support.mail import text_of

PAY, LOANS, GENERAL = "pay@example.com", "loans@example.com", "all@example.com"


def watch(orchestrator, after=0):
    """Does what two workers would, and sends the mail."""
    orchestrator.seconds_ahead += after
    for _ in range(2):
        Upkeep().watch(stamp())
    waits.end_due_waits()
    orchestrator.deliver()


def clock_in(seconds):
    return f"{time.now() + timedelta(seconds=seconds):%H:%M}"


def subjects(mailbox, address):
    return [" ".join(message["Subject"].split()) for message in mailbox.to(address)]


@pytest.fixture
def chain(orchestrator):
    """`pay` takes 30 minutes after `loans`, which takes 20. It has two hours."""
    orchestrator.general(mail={"to": GENERAL})
    orchestrator.apply(
        workflow="loans", jobs={"book": {"run": "x", "usually": "20m"}}, steps=["book"], mail={"to": LOANS}
    )
    steps, jobs = [{"wait": {"workflow": "loans"}}, "send"], {"send": {"run": "x", "usually": "30m"}}
    orchestrator.apply(workflow="pay", jobs=jobs, steps=steps, deadline="2h", mail={"to": PAY})
    return submit([Submission("pay"), Submission("loans")], ADA)


def test_a_failure_is_followed_by_one_warning_and_one_error_at_the_deadline(orchestrator, mailbox, chain):
    pay, loans = chain
    resume_by, deadline = clock_in(70 * 60), clock_in(7200)
    orchestrator.finish_runs(7)
    watch(orchestrator)
    (failure,) = mailbox.to(LOANS)
    assert f"Resume by {resume_by}, or pay misses {deadline}.\nOrder {loans} holds up pay." in text_of(failure)
    watch(orchestrator, after=54 * 60)
    assert mailbox.to(PAY) == []
    watch(orchestrator, after=61)
    (warning,) = mailbox.to(PAY)
    assert f"without a resume by {resume_by}. The cause: order {loans} of loans has failed at book." in text_of(warning)
    watch(orchestrator, after=30 * 60)
    watch(orchestrator, after=35 * 60)
    assert subjects(mailbox, PAY) == [
        f"pay is at risk of missing its deadline in order {pay}",
        f"pay has missed its deadline in order {pay}",
    ]
    assert mailbox.to(GENERAL) == []


def test_orders_on_the_way_go_first_unless_a_person_says_otherwise(orchestrator, mailbox, chain):
    def priorities():
        return [order.position.priority for order in Order.objects.order_by("id")]

    orchestrator.define("other")
    submit([Submission("other")], ADA)
    watch(orchestrator, after=60 * 60)
    assert priorities() == [50, 50, 50]
    watch(orchestrator, after=20 * 60)
    assert priorities() == [99, 99, 50]
    assert "10 minutes after its deadline" in text_of(mailbox.to(PAY)[0])
    set_priority(chain[1:], ADA, 10)
    watch(orchestrator, after=60)
    assert priorities() == [99, 10, 50]


def test_messages_about_deadlines_join_a_digest_only_in_a_flood(orchestrator, mailbox):
    orchestrator.apply(workflow="pay", jobs={"send": "x"}, steps=["send"], deadline="1m", mail={"to": PAY})
    submit([Submission("pay")] * 30, ADA)
    watch(orchestrator, after=61)
    assert len(mailbox.to(PAY)) == 10
    orchestrator.deliver(after=61)
    assert subjects(mailbox, PAY)[10:] == ["20 more deadlines missed in pay"]


def test_a_jobs_own_mail_replaces_the_workflows(orchestrator, mailbox):
    orchestrator.general(mail={"to": GENERAL})
    for own, of_workflow in (({}, {"mail": {"to": PAY}}), ({"mail": {"to": LOANS}}, {"mail": {"to": PAY}}), ({}, {})):
        orchestrator.apply(workflow="pay", jobs={"send": {"run": "x", **own}}, steps=["send"], **of_workflow)
        orchestrator.run(7, workflow="pay")
        orchestrator.deliver()
    assert [len(mailbox.to(address)) for address in (PAY, LOANS, GENERAL)] == [1, 1, 1]


@pytest.mark.parametrize("how", ["trigger", "disabled", "submitted"])
def test_no_order_is_late_too(orchestrator, mailbox, how):
    # The business day has just begun, whatever the time at which the test runs.
    orchestrator.apply(calendar="bank", timezone="UTC", weekdays="mon-sun", day_starts=clock_in(-60))
    hour, minute = clock_in(600).split(":")
    schedule = {"schedule": {"cron": f"{int(minute)} {int(hour)} * * *"}}
    keys = schedule if how == "disabled" else {"trigger": {"file": "/in/*.csv"}}
    keys |= {"calendar": "bank", "deadline": clock_in(3600), "mail": {"to": PAY}}
    orchestrator.apply(workflow="pay", jobs={"send": "x"}, steps=["send"], **keys)
    if how == "disabled":
        workflows.disable("pay", ADA)
    if how == "submitted":
        orchestrator.run(0, workflow="pay")
    watch(orchestrator, after=1800)
    assert mailbox.to(PAY) == []
    watch(orchestrator, after=1800)
    watch(orchestrator, after=60)
    assert subjects(mailbox, PAY) == ([] if how == "submitted" else ["pay has missed its deadline"])
    (row,) = plan.list_rows(ADA, plan.PlanFilter(), PageRequest()).items
    assert (row.missed, row.risk) == ((False, "on_time") if how == "submitted" else (True, "late"))
    if how == "trigger":
        submit([Submission("pay")], ADA)
        watch(orchestrator, after=60)
        assert len(mailbox.to(PAY)) == 1


def test_the_mail_about_a_failure_waits_for_the_next_large_forecast(orchestrator, mailbox, chain, monkeypatch):
    monkeypatch.setattr(copies, "SMALL", 0)
    monkeypatch.setattr(copies, "SECONDS_KEPT_FOR_EACH", 10)
    watch(orchestrator)
    orchestrator.finish_runs(7)
    orchestrator.deliver()
    assert mailbox.to(LOANS) == []
    orchestrator.deliver(after=10)
    assert "Resume by" in text_of(mailbox.to(LOANS)[0])


def test_a_team_learns_nothing_of_another_teams_deadline_or_failure(orchestrator, mailbox, chain):
    _, loans = chain
    steps, jobs = [{"wait": {"workflow": "loans"}}, "send"], {"send": {"run": "x", "usually": "10m"}}
    orchestrator.apply(workflow="loans-report", jobs=jobs, steps=steps, deadline="4h")
    orchestrator.apply(team="lending", workflows=["loans*"], viewers=["lea"])
    orchestrator.apply(team="payments", workflows=["pay"], viewers=["pat"])
    submit([Submission("loans-report")], ADA)
    own_words = f"Resume by {clock_in(210 * 60)}, or loans-report misses {clock_in(4 * 3600)}"
    orchestrator.finish_runs(7)
    watch(orchestrator)
    lea, pat = (with_memberships(Principal(name, Role.MEMBER)) for name in ("lea", "pat"))
    assert [(each.holds_up, each.words) for each in plan.most_urgent(lea)] == [(["loans-report"], own_words)]
    assert (own_words in text_of(mailbox.to(LOANS)[0]), "pay" in text_of(mailbox.to(LOANS)[0])) == (True, False)
    watch(orchestrator, after=80 * 60)
    assert "pay" not in repr(plan.day_plan(lea, plan.PlanFilter(Order.objects.get(id=loans).order_date), PageRequest()))
    assert "loans" not in repr(
        plan.day_plan(pat, plan.PlanFilter(Order.objects.get(id=loans).order_date), PageRequest())
    )
    assert Notification.objects.get(workflow="pay").text.endswith("The cause lies outside its team.")


def test_nobody_is_warned_of_what_going_first_averts(orchestrator, mailbox):
    orchestrator.apply(resource="db")
    jobs = {"work": {"run": "x", "usually": "30m", "needs": "db"}}
    orchestrator.apply(workflow="bulk", jobs=jobs, steps=["work"])
    orchestrator.apply(workflow="pay", jobs=jobs, steps=["work"], deadline="90m", mail={"to": PAY})
    *_, pay = submit([Submission("bulk")] * 5 + [Submission("pay")], ADA)
    watch(orchestrator)
    assert (Order.objects.get(id=pay).position.priority, mailbox.to(PAY)) == (99, [])
    set_priority([pay], ADA, 10)
    watch(orchestrator, after=5)
    assert "of bulk keeps others waiting" in text_of(mailbox.to(PAY)[0])
