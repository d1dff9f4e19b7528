"""Skipping, holding and bringing forward a planned start. The clock begins on Monday 2027-03-01 at 12:00 UTC."""

from datetime import date, datetime

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from orchestration.models import AuditRecord, NextStart, Order, StartDecision
from orchestration.operations import conditions, definitions, orders, planned_starts, schedules, waits
from orchestration.principal import SYSTEM, Principal, Role
from orchestration.refusals import Forbidden, NotFound, WrongState

ANN = Principal("ann", Role.OPERATOR)
DECISIONS = [planned_starts.skip, planned_starts.hold, planned_starts.start]


def at(text):
    return datetime.fromisoformat(f"2027-03-{text}Z")


def define(orchestrator, cron="0 * * * *", keys="", name="nightly"):
    schedule = f"{{cron: '{cron}', timezone: UTC, variables: {{who: cron}}, {keys}}}"
    return orchestrator.apply(
        f"workflow: {name}\nvariables: {{who: x}}\njobs: {{a: x}}\nsteps: [a]\nschedule: {schedule}"
    )


def scheduled():
    """Lets the scheduler work, and returns the times that it has made orders for."""
    while schedules.fire_due():
        pass
    return [order.reason[12:20] for order in Order.objects.filter(submitted_by="schedule").order_by("id")]


def pass_hours(clock, count):
    for _ in range(count):
        clock.advance(3600)
        scheduled()
    return scheduled()


@pytest.mark.parametrize("decide", DECISIONS)
def test_the_scheduler_passes_over_a_decided_start(orchestrator, clock, notices, decide):
    define(orchestrator)
    first, again = (decide("nightly", at("01T14:00"), ANN, "ERP is down") for _ in range(2))
    assert first.orders == again.orders
    assert (pass_hours(clock, 3), notices) == (["01 13:00", "01 15:00"], [])
    assert Order.objects.filter(submitted_by="ann").count() == len(first.orders)
    assert "ERP is down" in AuditRecord.objects.get(actor="ann").reason
    decision = StartDecision.objects.get(order_date=date(2027, 3, 1))
    assert (decision.planned_start, decision.decided_by) == (at("01T14:00"), "ann")


def test_a_worker_that_saw_the_start_due_before_the_decision_makes_nothing(orchestrator, clock):
    define(orchestrator)
    clock.advance(3600)
    seen_by_a_worker = list(NextStart.objects.all())
    planned_starts.start("nightly", at("01T13:00"), ANN)
    schedules._fire(seen_by_a_worker)
    assert Order.objects.count() == 1


@pytest.mark.parametrize("decide", [*DECISIONS, planned_starts.unskip])
def test_a_start_that_the_scheduler_has_made_is_refused(orchestrator, clock, decide):
    define(orchestrator)
    pass_hours(clock, 1)
    with pytest.raises(WrongState, match="13:00 UTC has passed"):
        decide("nightly", at("01T13:00"), ANN)


def test_refusals(orchestrator):
    define(orchestrator)
    with pytest.raises(NotFound, match=r"no start at 2027-03-01 13:30 UTC. Its next one is at 2027-03-01 13:00"):
        planned_starts.skip("nightly", at("01T13:30"), ANN)
    with pytest.raises(NotFound, match="no start at"):
        planned_starts.skip("nightly", at("01T13:00:00.5"), ANN)
    with pytest.raises(Forbidden):
        planned_starts.skip("nightly", None, Principal("bob", Role.VIEWER))
    (order,) = planned_starts.hold("nightly", None, ANN).orders
    for decide in (planned_starts.skip, planned_starts.unskip, planned_starts.start):
        with pytest.raises(WrongState, match=f"is held, as order {order}"):
            decide("nightly", at("01T13:00"), ANN)


@pytest.mark.parametrize(
    ("missed", "skipped", "made", "said"),
    [
        ("all", ["14"], ["01 13:00", "01 15:00"], []),
        ("latest", ["13", "14"], ["01 15:00"], []),
        ("latest", ["14"], ["01 15:00"], ["2027-03-01 13:00 UTC. Only 2027-03-01 15:00 UTC got an order."]),
        ("latest", ["15"], [], ["2 times: 2027-03-01 13:00, 14:00 UTC."]),
        ("skip", ["13", "14", "15"], [], []),
    ],
)
def test_catching_up_neither_makes_nor_misses_it(orchestrator, clock, notices, missed, skipped, made, said):
    define(orchestrator, keys=f"missed: {missed}")
    for hour in skipped:
        planned_starts.skip("nightly", at(f"01T{hour}:00"), ANN)
    clock.advance(3.5 * 3600)
    assert scheduled() == made
    assert [notice.text.partition("so it missed ")[2] for notice in notices] == said


def test_a_skip_can_be_undone_or_started_after_all(orchestrator, clock):
    define(orchestrator)
    for hour in ("13", "14"):
        planned_starts.skip("nightly", at(f"01T{hour}:00"), ANN)
    assert planned_starts.unskip("nightly", at("01T13:00"), ANN).state == "planned"
    assert planned_starts.start("nightly", at("01T14:00"), ANN).state == "started"
    assert (pass_hours(clock, 2), Order.objects.count()) == (["01 13:00"], 2)


def test_start_now_gives_the_date_and_variables_of_the_schedule(orchestrator):
    define(orchestrator, "0 2 * * *")
    planned_starts.start("nightly", None, ANN)
    order = Order.objects.get()
    assert (order.state, str(order.order_date), order.variables.values) == ("running", "2027-03-02", {"who": "cron"})


@pytest.mark.parametrize(("resumed_after", "state"), [(0, "pending"), (7200, "running")])
def test_a_held_start_runs_neither_before_its_time_nor_before_its_resume(orchestrator, clock, resumed_after, state):
    define(orchestrator, "0 13 * * *")
    held = planned_starts.hold("nightly", None, ANN).orders
    clock.advance(resumed_after)
    waits.end_due_waits()
    assert (scheduled(), orchestrator.states(held), orchestrator.work()) == ([], ["suspended"], [])
    orders.resume(held, ANN).check()
    assert orchestrator.states(held) == [state]


def test_holding_an_overdue_start_runs_no_step(orchestrator, clock):
    orchestrator.apply("workflow: nightly\nsteps: [{post: go}]\nschedule: {cron: '0 13 * * *', timezone: UTC}")
    clock.advance(4000)
    assert orchestrator.states(planned_starts.hold("nightly", at("01T13:00"), ANN).orders) == ["suspended"]


@pytest.mark.parametrize(("decide", "made"), [(planned_starts.hold, ["01 13:00"]), (planned_starts.start, [])])
def test_overlap_skip_counts_the_order(orchestrator, clock, decide, made):
    define(orchestrator, keys="overlap: skip")
    decide("nightly", at("01T14:00"), ANN)
    pass_hours(clock, 1)
    orders.cancel(Order.objects.filter(submitted_by="schedule").values_list("id", flat=True), ANN)
    assert pass_hours(clock, 2) == made


def test_schedules_that_share_the_time_are_decided_together(orchestrator, clock):
    both = ", ".join(f"{{cron: '0 13 * * *', timezone: UTC, variables: {{who: {who}}}}}" for who in ("eu", "us"))
    orchestrator.apply(f"workflow: nightly\nvariables: {{who: x}}\njobs: {{a: x}}\nsteps: [a]\nschedule: [{both}]")
    planned_starts.start("nightly", None, ANN)
    assert pass_hours(clock, 2) == []
    assert [order.variables.values["who"] for order in Order.objects.order_by("id")] == ["eu", "us"]


@pytest.mark.parametrize("decide", DECISIONS)
@pytest.mark.parametrize(
    ("old", "new", "made"),
    [
        ("0 14 * * *", "0 14 * * mon-fri", []),
        ("0 14 * * *", "0 15 * * *", []),
        ("0 13,14,15 * * *", "45 13,14,15 * * *", ["01 13:45", "01 15:45"]),
        ("0 13,14,15 * * *", "0 13,15 * * *", ["01 13:00", "01 15:00"]),
        ("0 14 * * *", "0 13,14 * * *", ["01 13:00"]),
    ],
)
def test_a_decision_follows_its_start_through_an_edit(orchestrator, clock, decide, old, new, made):
    define(orchestrator, old)
    decide("nightly", at("01T14:00"), ANN)
    define(orchestrator, new)
    assert pass_hours(clock, 5) == made


def test_apply_says_that_a_decision_has_moved(orchestrator):
    define(orchestrator, "0 14 * * *")
    planned_starts.skip("nightly", None, ANN)
    (applied,) = define(orchestrator, "0 15 * * *")
    assert "15:00 UTC takes the place of one that ann has skipped" in applied.notes[0]


def test_a_decision_outlasts_removing_and_renaming(orchestrator, clock):
    define(orchestrator, "0 14 * * *")
    planned_starts.skip("nightly", None, ANN)
    definitions.remove("nightly", SYSTEM)
    define(orchestrator, "0 15 * * *")
    define(orchestrator, "0 15 * * *", name="renamed\nrenamed_from: nightly")
    assert pass_hours(clock, 28) == ["02 15:00"]


def test_a_decision_follows_a_start_that_a_calendar_moves_to_another_day(orchestrator, clock):
    calendar = "calendar: bank\ntimezone: UTC\n"
    orchestrator.apply(calendar)
    define(orchestrator, "0 14 2 * *", "calendar: bank, if_closed: next")
    planned_starts.start("nightly", None, ANN)
    orchestrator.apply(f"{calendar}closed: [2027-03-02]")
    clock.set("2027-03-03T14:00:01Z")
    assert scheduled() == []


def settle_waits():
    while conditions.wake_waiters():
        pass


@pytest.mark.parametrize(("if_not_planned", "state", "errors"), [("pass", "running", 0), ("wait", "waiting", 1)])
def test_a_skipped_start_is_not_planned(orchestrator, notices, if_not_planned, state, errors):
    define(orchestrator, "0 14 * * *")
    wait = f"{{wait: {{workflow: nightly, if_not_planned: {if_not_planned}}}}}"
    orchestrator.apply(f"workflow: after\njobs: {{a: x}}\nsteps: [{wait}, a]")
    waiter = orchestrator.submit("after")
    settle_waits()
    assert (orchestrator.states(waiter), notices) == (["waiting"], [])
    planned_starts.skip("nightly", None, ANN)
    settle_waits()
    assert orchestrator.states(waiter) == [state]
    assert ["nightly is not planned" in notice.text for notice in notices] == [True] * errors


def test_a_wait_for_the_start_before_looks_past_a_skipped_one(orchestrator, clock):
    clock.set("2037-03-01T12:00:00Z")  # The schedule counts from when it was stored, which is by the real clock.
    define(orchestrator, "0 14 * * *")
    orchestrator.apply("workflow: after\njobs: {a: x}\nsteps: [{wait: {workflow: nightly, date: before}}, a]")
    pass_hours(clock, 2), orchestrator.work()
    clock.advance(60)
    planned_starts.skip("nightly", None, ANN)
    pass_hours(clock, 25)
    waiter = orchestrator.submit("after")
    settle_waits()
    assert orchestrator.states(waiter) == ["running"]


def test_a_schedule_without_decisions_makes_no_query_for_them(orchestrator, clock):
    define(orchestrator)
    clock.advance(3600)
    with CaptureQueriesContext(connection) as queries:
        scheduled()
    assert not [each for each in queries if each["sql"].startswith('SELECT "orchestration_startdecision"')]
