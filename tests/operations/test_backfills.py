"""Backfills. The clock stands on Monday 2027-03-01 at 12:00 UTC, and days are given by their number in February."""

from datetime import date, timedelta

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from orchestration.models import Backfill, BackfillItem, Order, Wait
from orchestration.operations import (
    backfill_progress,
    backfills,
    conditions,
    definitions,
    orders,
    planned_starts,
    purge,
    waits,
    workflows,
)
from orchestration.operations.backfills import BackfillRequest
from orchestration.principal import SYSTEM, Principal, Role
from orchestration.queries.backfills import backfill_progress as progress_of
from orchestration.refusals import Forbidden, Invalid, WrongState
from tests.teams.conftest import person

ANN = Principal("ann", Role.OPERATOR)
DAILY = "schedule: {cron: '0 2 * * *', timezone: UTC}"


def day(number):
    return date(2027, 2, 1) + timedelta(days=number - 1)


def define(orchestrator, keys=DAILY, name="load", steps="[a]"):
    orchestrator.apply(f"workflow: {name}\njobs: {{a: x}}\nsteps: {steps}\n{keys}")


def ask(first, last, name="load", **keys):
    return backfills.backfill(BackfillRequest(name, day(first), day(last), **keys), ANN)


def preview(first, last, name="load", **keys):
    return backfills.preview(BackfillRequest(name, day(first), day(last), **keys), ANN)


def numbers(dates):
    return [(each - day(0)).days for each in dates]


def tick():
    while backfill_progress.advance_all() | conditions.wake_waiters() | bool(waits.end_due_waits()):
        pass


def open_days():
    tick()
    return numbers(Order.objects.filter(ended_at=None).order_by("id").values_list("order_date", flat=True))


def work_off(orchestrator):
    """Returns the workflow and day of each order that ran, in that sequence."""
    ran = []
    while tick() or (some := orchestrator.work()):
        ran += some
    by_id = Order.objects.in_bulk(ran)
    return [f"{by_id[number].workflow.name} {by_id[number].order_date.day}" for number in ran]


@pytest.mark.parametrize(
    ("keys", "days"),
    [
        ("", [5, 6, 7, 8]),
        ("calendar: bank", [5, 8]),
        ("schedule: {cron: '0 2 * * sat,mon', timezone: UTC}", [6, 8]),
        ("schedule: {cron: '* * * * *', timezone: UTC}", [5, 6, 7, 8]),
    ],
)
def test_each_date_that_the_schedules_or_the_calendar_yield_gets_one_order(orchestrator, keys, days):
    orchestrator.apply("calendar: bank\ntimezone: UTC")
    define(orchestrator, keys)
    assert (numbers(preview(5, 8).dates), Backfill.objects.count()) == (days, 0)
    plan = ask(5, 8)
    assert work_off(orchestrator) == [f"load {number}" for number in days]
    progress = progress_of(ANN, plan.id)
    assert (progress.state, progress.done, progress.total) == ("finished", len(days), len(days))
    assert {(order.submitted_by, order.position.priority) for order in Order.objects.all()} == {("ann", 10)}


def test_schedules_with_different_variables_each_get_an_order(orchestrator):
    schedules = [f"{{cron: '0 {n} * * *', timezone: UTC, variables: {{r: {r}}}}}" for n, r in enumerate("aab")]
    define(orchestrator, f"variables: {{r: {{required: true}}}}\nschedule: [{', '.join(schedules)}]")
    ask(1, 1)
    assert [order.variables.values["r"] for order in Order.objects.order_by("id")] == ["a", "b"]


def test_only_so_many_dates_are_under_way_and_a_failed_one_keeps_its_place(orchestrator):
    define(orchestrator)
    plan = ask(1, 5, parallel=2)
    assert open_days() == [1, 2]
    first, second = orchestrator.claim()
    orchestrator.claim(0, [orchestrator.result(first, "broken"), orchestrator.result(second)])
    assert open_days() == [1, 3]
    assert progress_of(ANN, plan.id).stuck_orders == [first.order.id]
    orders.cancel([first.order.id], ANN)
    assert open_days() == [3, 4]
    assert progress_of(ANN, plan.id).counts == {"unsuccessful": 1, "succeeded": 1, "under_way": 2, "owed": 1}


@pytest.mark.parametrize("purged", [False, True])
@pytest.mark.parametrize(("redo", "days"), [("none", [5]), ("failed", [2, 5]), ("all", [1, 2, 4, 5])])
def test_redo(orchestrator, clock, redo, days, purged):
    define(orchestrator)
    orders.cancel(orchestrator.submit("load", order_date=day(2)) + orchestrator.submit("load", order_date=day(4)), ANN)
    orchestrator.submit("load", order_date=day(1)), orchestrator.submit("load", order_date=day(4))
    orchestrator.work()
    orchestrator.submit("load", order_date=day(3)), orchestrator.work("broken")
    if purged:
        clock.advance(60)
        assert purge.purge(0) == 4
    plan = preview(1, 5, redo=redo)
    assert numbers(plan.dates) == days
    assert ("load", day(3), "it has an open order") in plan.left_out


def test_a_date_that_another_backfill_owes_is_not_doubled(orchestrator):
    define(orchestrator)
    ask(1, 3)
    assert ask(1, 3, redo="all").id is None
    assert numbers(ask(2, 5, redo="all").dates) == [4, 5]
    assert sorted(work_off(orchestrator)) == [f"load {number}" for number in range(1, 6)]


def test_a_date_that_has_got_an_order_meanwhile_is_left_out(orchestrator):
    define(orchestrator)
    ask(1, 3)
    orchestrator.submit("load", order_date=day(2))
    assert work_off(orchestrator) == ["load 1", "load 2", "load 3"]
    assert BackfillItem.objects.get(state="left_out").why_left_out == "it has succeeded"


def test_a_start_to_come_is_left_to_the_scheduler_and_a_skipped_one_needs_redo_all(orchestrator):
    define(orchestrator, "schedule: {cron: '0 14 * * *', timezone: UTC}")
    assert preview(29, 29, redo="all").left_out == [("load", day(29), "its start is still to come")]
    planned_starts.skip("load", None, ANN)
    assert preview(29, 29, redo="failed").left_out == [("load", day(29), "its start was skipped")]
    assert preview(29, 29, redo="all").dates == [day(29)]


@pytest.mark.parametrize(
    ("first", "last", "keys", "message"),
    [
        (1, 30, {}, "2027-03-02 lies in the future"),
        (3, 2, {}, "lies before from"),
        (-1100, 0, {}, "at most 1,100 days"),
        (1, 2, {"parallel": 0}, "from 1 to 100"),
        (1, 2, {"redo": "some"}, "one of none, failed, all"),
    ],
)
def test_bad_requests(orchestrator, first, last, keys, message):
    define(orchestrator)
    with pytest.raises(Invalid, match=message):
        ask(first, last, **keys)


@pytest.mark.parametrize(
    ("keys", "message"),
    [("variables: {r: {required: true}}", "required variable r"), ("trigger: {file: /in/*.xml}", "belongs to a file")],
)
def test_a_workflow_whose_orders_need_input_is_refused(orchestrator, keys, message):
    define(orchestrator, keys)
    with pytest.raises(WrongState, match=message):
        ask(1, 2)


def test_a_viewer_can_neither_begin_nor_cancel_one(orchestrator):
    define(orchestrator)
    viewer = Principal("bob", Role.VIEWER)
    with pytest.raises(Forbidden):
        backfills.backfill(BackfillRequest("load", day(1), day(2)), viewer)
    with pytest.raises(Forbidden):
        backfills.cancel(ask(1, 2).id, viewer)


def test_a_member_backfills_and_cancels_only_what_their_team_operates(orchestrator):
    define(orchestrator)
    define(orchestrator, DAILY, "report", "[{wait: {workflow: load}}, a]")
    define(orchestrator, "trigger: {workflow: load}", "clean", "[{wait: {event: never}}]")
    orchestrator.apply("team: ours\nworkflows: [load]\noperators: [cy]")
    orchestrator.apply("team: theirs\nworkflows: [report, clean]\nviewers: [cy]")
    cy = person("cy")
    with pytest.raises(Forbidden):
        backfills.backfill(BackfillRequest("report", day(1), day(2)), cy)
    with pytest.raises(Forbidden):
        planned_starts.skip("report", None, cy)
    plan = backfills.backfill(BackfillRequest("load", day(1), day(2), downstream=True), cy)
    assert plan.left_out == [("report", None, "cy is not an operator of it")]
    orchestrator.work(), tick()
    backfills.cancel(plan.id, cy), tick()
    assert (progress_of(cy, plan.id).state, Order.objects.get(ended_at=None).workflow.name) == ("cancelled", "clean")
    with pytest.raises(Forbidden, match="each workflow"):
        backfills.cancel(ask(3, 3, downstream=True).id, cy)


def test_clock_limits_apply_neither_to_its_orders_nor_to_their_children_and_followers(orchestrator, notices):
    wait = "{wait: {event: go}, deadline: '04:00', timeout: '05:00'}"
    define(orchestrator, "deadline: '06:00'", "callee", f"[{wait}]")
    define(orchestrator, f"{DAILY}\ndeadline: '06:00'", steps=f"[{{fork: {{x: [{wait}], y: [{{call: callee}}]}}}}]")
    define(orchestrator, f"{DAILY}\nlatest_start: '03:00'", "first")
    define(orchestrator, "deadline: '06:00'\ntrigger: {workflow: first}", "follower", f"[{wait}]")
    define(orchestrator, "deadline: 2h", "timed", "[{wait: {event: go}, timeout: 1h}]")
    ask(1, 1), ask(1, 1, "first"), ask(1, 1, "timed"), work_off(orchestrator)
    limits = Wait.objects.exclude(kind="event").values_list("order__workflow__name", "kind")
    assert (sorted(limits), notices) == ([("timed", "deadline"), ("timed", "wait_timeout")], [])
    assert Order.objects.get(workflow__name="follower").position.priority == 10


def define_chain(orchestrator):
    define(orchestrator, steps="[a, {post: loaded}]")
    define(orchestrator, "trigger: {workflow: load}", "clean")
    define(orchestrator, DAILY, "report", "[{wait: {workflow: clean}}, a]")
    define(orchestrator, "schedule: {cron: '0 3 * * tue', timezone: UTC}", "weekly", "[{wait: {event: loaded}}, a]")
    define(orchestrator, DAILY, "tomorrow", "[{wait: {workflow: load, date: previous}}, a]")


def test_downstream_runs_each_date_in_the_sequence_of_its_dependencies(orchestrator):
    define_chain(orchestrator)
    assert (preview(1, 2).workflows, preview(1, 2).triggered) == (["load"], ["clean"])
    expected = ["load 1", "clean 1", "report 1", "load 2", "clean 2", "weekly 2", "report 2"]
    ask(1, 2, downstream=True)
    assert work_off(orchestrator) == expected
    ask(1, 2, downstream=True, redo="all")  # The old results and events must let nothing through early.
    assert work_off(orchestrator) == expected
    assert set(BackfillItem.objects.values_list("state", flat=True)) == {"succeeded"}


def test_downstream_is_left_out_after_an_order_without_success(orchestrator):
    define_chain(orchestrator)
    plan = ask(1, 1, downstream=True)
    orders.cancel([Order.objects.get().id], ANN)
    assert (work_off(orchestrator), progress_of(ANN, plan.id).counts) == ([], {"unsuccessful": 1, "left_out": 2})


def test_workflows_that_wait_for_each_others_events_run_side_by_side(orchestrator):
    define(orchestrator, steps="[{post: asked}, {wait: {event: answered}}, a]")
    define(orchestrator, DAILY, "other", "[{wait: {event: asked}}, a, {post: answered}]")
    ask(1, 1, downstream=True)
    assert work_off(orchestrator) == ["other 1", "load 1"]


def test_cancel_ends_all_its_orders_and_no_others(orchestrator):
    define(orchestrator)
    define(orchestrator, "trigger: {workflow: load}", "clean", "[{wait: {event: never}}]")
    plan = ask(1, 5)
    orchestrator.work()
    assert open_days() == [1, 2]
    orchestrator.submit("clean", order_date=day(4))
    backfills.cancel(plan.id, ANN), backfills.cancel(plan.id, ANN)
    assert (open_days(), progress_of(ANN, plan.id).state) == ([4], "cancelled")
    assert numbers(preview(1, 5).dates) == [3, 4, 5]


def test_workers_finish_what_a_process_that_died_has_begun(orchestrator, monkeypatch):
    define(orchestrator)
    with monkeypatch.context() as dead:
        dead.setattr(backfill_progress, "advance", lambda number: None)
        plan = ask(1, 3)
    assert open_days() == [1]
    with monkeypatch.context() as dead:
        dead.setattr(backfill_progress, "advance", lambda number: None)
        backfills.cancel(plan.id, ANN)
    assert (open_days(), progress_of(ANN, plan.id).state) == ([], "cancelled")


def test_it_waits_while_the_workflow_is_disabled(orchestrator):
    define(orchestrator)
    plan = ask(1, 2)
    orchestrator.work(), workflows.disable("load", ANN)
    assert (open_days(), progress_of(ANN, plan.id).disabled_workflows) == ([], ["load"])
    workflows.enable("load", ANN)
    assert open_days() == [2]


def test_it_follows_a_rename_and_reports_a_removal(orchestrator, notices):
    define(orchestrator)
    plan = ask(1, 3)
    define(orchestrator, f"{DAILY}\nrenamed_from: load", "renamed")
    orchestrator.work()
    assert open_days() == [2]
    definitions.remove("renamed", SYSTEM)
    assert (work_off(orchestrator), progress_of(ANN, plan.id).state) == (["renamed 2"], "finished")
    assert ["has left out 2027-02-03" in notice.text for notice in notices] == [True]


def test_only_backfills_that_have_ended_are_purged(orchestrator, clock):
    define(orchestrator)
    ask(1, 1), work_off(orchestrator)
    still_open = ask(2, 3)
    clock.advance(60)
    purge.purge(0)
    assert (
        set(BackfillItem.objects.values_list("backfill", flat=True)) == {Backfill.objects.get().id} == {still_open.id}
    )


def test_looking_at_a_backfill_under_way_writes_nothing(orchestrator):
    define(orchestrator)
    ask(1, 3)
    with CaptureQueriesContext(connection) as queries:
        assert not backfill_progress.advance_all()
    assert {each["sql"].split()[0] for each in queries} == {"SELECT"}
