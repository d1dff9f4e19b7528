"""Waits for workflows, events and times, through the real operations."""

from concurrent.futures import ThreadPoolExecutor
from datetime import date, timedelta
from threading import Barrier

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from orchestration.db import time
from orchestration.language import Faults
from orchestration.models import HistoryLine, Order, Run, WaitSignal
from orchestration.operations import conditions, definitions, events, orders, purge, runs, waits, workflows
from orchestration.operations.submit import resubmit
from orchestration.principal import Principal
from orchestration.refusals import WrongState
from orchestration.store import locked_orders

from .conftest import Orchestrator

TESTER, DAY = Principal("tester"), date(2027, 3, 1)  # It is a Monday.
UP = "workflow: up\njobs: {a: x, b: x}\nsteps: [a, b]\n"


def waiting_for(condition, name="down", **limits):
    keys = "".join(f", {key}: '{value}'" for key, value in limits.items())
    return f"workflow: {name}\njobs: {{z: x}}\nsteps: [{{wait: {condition}{keys}}}, z]\n"


def settle():
    while conditions.wake_waiters() or waits.end_due_waits():
        pass


def states(*ids):
    settle()
    return " ".join(Orchestrator.states(ids))


def history(order):
    return "\n".join(line.message for line in HistoryLine.objects.filter(order=order).order_by("id"))


def texts(notices):
    return [each.text for each in notices]


def test_only_the_newest_order_of_the_same_date_counts(orchestrator):
    orchestrator.apply(f"{UP}---\n{waiting_for('{workflow: up}')}")
    orchestrator.submit("up", order_date=DAY)
    orchestrator.submit("up", order_date=DAY + timedelta(1))
    orchestrator.work()
    (newest,), (waiter,) = orchestrator.submit("up", order_date=DAY), orchestrator.submit("down", order_date=DAY)
    assert states(waiter) == "waiting"
    orchestrator.work()
    assert states(waiter) == "running"
    assert history(waiter) == f"The wait for up was met by order {newest}."
    assert not WaitSignal.objects.exists()


def test_an_order_that_nobody_waits_for_sends_no_signal(orchestrator):
    orchestrator.apply(UP)
    orchestrator.submit("up")
    orchestrator.work()
    assert not WaitSignal.objects.exists()


def test_orders_from_before_anybody_waited_count(orchestrator):
    orchestrator.apply(UP)
    orchestrator.submit("up")
    orchestrator.work()
    orchestrator.apply(waiting_for("[{workflow: up}, {workflow: up, job: a}]"))
    assert states(*orchestrator.submit("down")) == "running"


@pytest.mark.parametrize("steps", ["[a, b]", "[{fork: {one: [{fork: {two: [a, b]}}]}}]"])
def test_a_job_meets_the_wait_while_its_order_goes_on(orchestrator, steps):
    orchestrator.apply(f"{UP.replace('[a, b]', steps)}---\n{waiting_for('{workflow: up, job: a}')}")
    (up,), (waiter,) = orchestrator.submit("up"), orchestrator.submit("down")
    assert states(waiter) == "waiting"
    orchestrator.claim(0, [orchestrator.result(run, "no") for run in orchestrator.claim()])
    assert states(waiter) == "waiting"
    runs.confirm(Run.objects.get(job="a").id, TESTER)
    assert states(waiter) == "running"
    assert f"met by order {up}." in history(waiter)


def test_a_child_never_counts(orchestrator):
    up = "workflow: up\njobs: {a: x, b: x}\nsteps: [{fork: {one: a}}, b]\n"
    orchestrator.apply(f"{up}---\n{waiting_for('{workflow: up}')}")
    orchestrator.submit("up")
    orchestrator.claim(0, [orchestrator.result(run) for run in orchestrator.claim()])
    assert states(*orchestrator.submit("down")) == "waiting"


def test_an_order_that_ends_without_meeting_it_raises_one_error(orchestrator, notices):
    orchestrator.apply(f"{UP}---\n{waiting_for('{workflow: up, job: b}')}")
    (up,), (waiter,) = orchestrator.submit("up"), orchestrator.submit("down")
    settle()
    orders.cancel([up], TESTER)
    settle()
    conditions.Rechecker().recheck_some()
    assert states(waiter) == "waiting"
    advice = "Resubmit that order, or release this one"
    assert texts(notices) == [f"Waits for the job b of up, but order {up} of up was cancelled. {advice}"]
    resubmit(up, TESTER)
    orchestrator.work()
    assert states(waiter) == "running"


def test_a_date_that_is_not_planned_passes_or_raises_an_error(orchestrator, notices):
    passing = waiting_for("{workflow: up, if_not_planned: pass}", "passing")
    schedule = "schedule: {cron: 0 22 * * tue, timezone: UTC}\n"
    orchestrator.apply(f"{UP}{schedule}---\n{waiting_for('{workflow: up}')}---\n{passing}")
    monday = [*orchestrator.submit("down", order_date=DAY), *orchestrator.submit("passing", order_date=DAY)]
    assert states(*monday, *orchestrator.submit("passing", order_date=DAY + timedelta(1))) == "waiting running waiting"
    (text,) = texts(notices)
    assert "up is not planned and has no order for 2027-03-01. Submit one" in text


def test_an_upstream_that_is_disabled_or_removed_later_is_announced(orchestrator, notices):
    orchestrator.apply(f"{UP}---\n{waiting_for('{workflow: up}')}")
    (waiter,) = orchestrator.submit("down")
    settle()
    workflows.disable("up", TESTER)
    conditions.Rechecker().recheck_some()
    settle()
    with pytest.raises(WrongState, match="down waits for up"):
        definitions.remove("up", TESTER)
    definitions.remove("down", TESTER)
    definitions.remove("up", TESTER)
    conditions.Rechecker().recheck_some()
    assert states(waiter) == "waiting"
    assert [text.partition(" and")[0] for text in texts(notices)] == [
        "Waits for up, but up is disabled",
        "Waits for up, but up was removed",
    ]


def test_previous_is_the_open_day_before(orchestrator):
    orchestrator.apply(waiting_for("{workflow: down, date: previous}"))
    first, second = (orchestrator.submit("down", order_date=DAY + timedelta(days))[0] for days in (0, 1))
    assert states(first, second) == "waiting waiting"
    orders.release(first, TESTER, "the first day")
    orchestrator.work()
    assert states(first, second) == "finished running"


def test_before_makes_a_chain_in_which_a_resubmission_takes_its_orders_place(orchestrator, clock):
    orchestrator.apply(waiting_for("{workflow: down, date: before}"))
    (late,) = orchestrator.submit("down", start_at=time.now() + timedelta(seconds=10))
    first, second = orchestrator.submit("down", 2)
    assert states(late, first, second) == "pending running waiting"
    orders.cancel([first], TESTER)
    clock.advance(20)
    again = resubmit(first, TESTER)
    (last,) = orchestrator.submit("down")
    ran = []
    while states(last) != "finished":
        (run,) = orchestrator.claim()
        orchestrator.claim(0, [orchestrator.result(run)])
        ran.append(run.order.id)
    assert ran == [again, second, late, last]


def test_results_and_events_outlast_purging(orchestrator, clock, notices):
    up = "workflow: up\njobs: {a: x, b: x}\nsteps: [{fork: {one: a}}, {post: done}, b]\n"
    everything = "[{workflow: up}, {workflow: up, job: a}, {workflow: up, date: before}, {event: done}]"
    orchestrator.apply(f"{up}---\n{waiting_for(everything)}")
    (cancelled,) = orchestrator.submit("up", order_date=DAY - timedelta(1))
    orders.cancel([cancelled], TESTER)
    orchestrator.submit("up", order_date=DAY)
    orchestrator.work()
    clock.advance(3600)
    purge.purge(0)
    assert not Order.objects.exists()
    waiters = [orchestrator.submit("down", order_date=DAY - timedelta(days))[0] for days in (0, 1)]
    assert states(*waiters) == "running waiting"
    assert f"order {cancelled} of up was cancelled. Submit it for 2027-02-28" in texts(notices)[0]


def test_many_waiters_are_freed_in_several_transactions(orchestrator, monkeypatch):
    orchestrator.apply(waiting_for("{event: go}"))
    waiters = orchestrator.submit("down", 30)
    settle()
    monkeypatch.setattr(locked_orders, "FULL", 10)
    assert events.post("go", None, TESTER).order_date == DAY
    conditions.wake_waiters()
    assert {*orchestrator.states(waiters)} == {"running", "waiting"}
    assert {*states(*waiters).split()} == {"running"}
    assert events.post("go", DAY, Principal("another")).posted_by == "tester"


def test_waits_for_many_workflows_are_read_together_and_each_gets_its_own_answer(orchestrator, notices):
    names = [f"up-{number}" for number in range(30)]
    flows = [UP.replace("up", name) + "---\n" + waiting_for(f"{{workflow: {name}}}", f"after-{name}") for name in names]
    orchestrator.apply("\n---\n".join(flows))
    for name in names:
        orchestrator.submit(name, order_date=DAY - timedelta(days=1))
    for name in names[:10]:
        orchestrator.submit(name, order_date=DAY)
    orchestrator.work()
    orders.cancel([orchestrator.submit(name, order_date=DAY)[0] for name in names[5:15]], TESTER)
    for name in names[15:25]:
        orchestrator.submit(name, order_date=DAY)
    waiters = [orchestrator.submit(f"after-{name}", order_date=DAY)[0] for name in names]
    WaitSignal.objects.all().delete()
    with CaptureQueriesContext(connection) as queries:
        settle()
    assert orchestrator.states(waiters) == ["running"] * 5 + ["waiting"] * 25
    assert sorted(each.order for each in notices if "was cancelled" in each.text) == waiters[5:15]
    assert sum("orchestration_purgedresult" in each["sql"] for each in queries) == 2  # Each new wait has two looks.


def test_clock_times_count_within_the_orders_day(orchestrator, clock, notices, settings):
    settings.TIME_ZONE = "UTC"
    orchestrator.apply(waiting_for("[{time: '13:00'}, {event: go}]", deadline="14:00", timeout="01:00 +1"))
    (waiter,) = orchestrator.submit("down", order_date=DAY)
    for moment, state, errors in [("01T13:59", "waiting", 0), ("01T14:00", "waiting", 1), ("02T01:00", "failed", 2)]:
        clock.set(f"2027-03-{moment}Z")
        assert (states(waiter), len(notices)) == (state, errors)
    assert texts(notices)[1] == "Timed out (01:00 +1) waiting for the event go"


def test_a_change_to_the_calendar_counts_for_those_that_wait(orchestrator, clock):
    calendar = "calendar: bank\ntimezone: UTC\n"
    waiter = waiting_for("[{workflow: up, date: previous}, {time: '14:00'}]")
    orchestrator.apply(f"{calendar}---\n{UP}---\n{waiter}calendar: bank\n")
    orchestrator.submit("up", order_date=date(2027, 2, 25))
    orchestrator.work()
    (order,) = orchestrator.submit("down", order_date=DAY)
    clock.set("2027-03-01T13:30Z")
    assert (states(order), history(order)) == ("waiting", "")
    orchestrator.apply(f"{calendar.replace('UTC', 'Europe/Berlin')}closed: 2027-02-26\n")
    assert states(order) == "running"


def test_what_came_in_time_beats_a_timeout_that_is_noticed_first(orchestrator, clock):
    orchestrator.apply(waiting_for("{event: go}", timeout="1m"))
    (waiter,) = orchestrator.submit("down")
    settle()
    events.post("go", DAY, TESTER)
    clock.advance(3600)
    waits.end_due_waits()
    assert orchestrator.states([waiter]) == ["running"]


@pytest.mark.parametrize(
    ("text", "fault"),
    [
        (waiting_for("{workflow: nope}"), "line 3: the workflow 'nope' is neither stored nor applied"),
        (waiting_for("{workflow: up, job: c}"), "in up: unknown job 'c'"),
        (waiting_for("{workflow: down}"), "down cannot wait for itself on the same date"),
        (waiting_for("{workflow: third}", "up"), "cycle on the same date: up waits for third waits for second waits"),
    ],
)
def test_a_wait_that_could_never_end_is_refused(orchestrator, text, fault):
    orchestrator.apply(
        "---\n".join([UP, waiting_for("{workflow: up}", "second"), waiting_for("{workflow: second}", "third")])
    )
    with pytest.raises(Faults, match=fault):
        orchestrator.apply(text)


def test_an_awaited_job_cannot_be_taken_out(orchestrator):
    orchestrator.apply(f"{UP}---\n{waiting_for('{workflow: up, job: b}')}")
    with pytest.raises(WrongState, match="down waits for the job b of up"):
        orchestrator.apply("workflow: up\njobs: {a: x}\nsteps: [a]\n")


def test_no_wake_up_is_lost_when_everything_happens_at_once(transactional_db):
    orchestrator, days = Orchestrator(), [DAY + timedelta(number) for number in range(40)]
    up = "workflow: up\njobs: {a: x}\nsteps: [a]\n"
    orchestrator.apply(f"{up}---\n{waiting_for('[{workflow: up}, {event: go}]')}")
    for day in days:
        orchestrator.submit("up", order_date=day)
    claimed, together = dict(zip(days, orchestrator.claim(), strict=True)), Barrier(3)

    def race(move):
        try:
            for day in days:
                together.wait(30)
                move(day)
                while conditions.wake_waiters():
                    pass
        finally:
            connection.close()

    moves = [
        lambda day: orchestrator.submit("down", order_date=day),
        lambda day: orchestrator.claim(0, [orchestrator.result(claimed[day])]),
        lambda day: events.post("go", day, TESTER),
    ]
    with ThreadPoolExecutor(len(moves)) as threads:
        list(threads.map(race, moves))
    assert Run.objects.filter(job="z").count() == len(days)
