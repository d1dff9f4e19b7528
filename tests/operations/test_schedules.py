from datetime import datetime

import pytest

from orchestration.models import NextStart, Order
from orchestration.operations import definitions, schedules, workflows
from orchestration.principal import SYSTEM, Principal
from orchestration.queries.orders import order_history


def define(orchestrator, schedule):
    orchestrator.apply(
        f"workflow: nightly\nvariables: {{who: x}}\njobs: {{a: 'true'}}\nsteps: [a]\nschedule: {schedule}"
    )


def tick():
    while schedules.fire_due():
        pass
    return [order.reason.removeprefix("for ") for order in Order.objects.order_by("id")]


def test_one_order_for_each_time(orchestrator, clock):
    define(orchestrator, "{cron: '0 * * * *', timezone: UTC, variables: {who: cron}}")
    assert tick() == []
    clock.advance(3600)
    assert tick() == tick() == ["2027-03-01 13:00 UTC"]
    order = Order.objects.get()
    assert (order.variables.values, order_history(SYSTEM, order)[0].actor) == ({"who": "cron"}, "schedule")


def test_a_worker_that_saw_the_same_time_fires_nothing(orchestrator, clock):
    define(orchestrator, "{cron: '0 * * * *', timezone: UTC}")
    clock.advance(3600)
    seen_by_another = list(NextStart.objects.all())
    tick()
    schedules._fire(seen_by_another)
    assert Order.objects.count() == 1


def test_the_date_is_the_scheduled_day_in_its_zone(orchestrator, clock):
    define(orchestrator, "{cron: '30 23 * * *', timezone: America/New_York}")
    clock.set("2027-03-02T09:00:00Z")  # noticed the morning after
    tick()
    assert str(Order.objects.get().order_date) == "2027-03-01"


@pytest.mark.parametrize(
    ("keys", "hours", "missed"),
    [
        ("missed: latest", ["15"], "2 times: 2027-03-01 13:00, 14:00 UTC. Only 2027-03-01 15:00 UTC got an order."),
        ("missed: all", ["13", "14", "15"], None),
        ("missed: skip", [], "3 times: 2027-03-01 13:00, 14:00, 15:00 UTC."),
    ],
)
def test_times_that_passed_while_nothing_ran(orchestrator, clock, notices, keys, hours, missed):
    define(orchestrator, f"{{cron: '0 * * * *', timezone: UTC, {keys}}}")
    clock.advance(3.5 * 3600)
    assert [time[11:13] for time in tick()] == hours
    said = [(notice.type, notice.final, notice.text.partition("so it missed ")[2]) for notice in notices]
    assert said == ([("error", True, missed)] if missed else [])
    clock.advance(1800)
    assert tick()[-1] == "2027-03-01 16:00 UTC"


def test_a_long_absence_is_made_up_for_in_full(orchestrator, clock):
    define(orchestrator, "{cron: '* * * * *', timezone: UTC, missed: all}")
    clock.advance(100 * 60)
    assert len(set(tick())) == Order.objects.count() == 100


@pytest.mark.parametrize("start", ["2027-03-27T12:00:00Z", "2027-10-30T12:00:00Z"], ids=["skipped", "repeated"])
def test_a_time_in_the_hour_that_daylight_saving_changes_fires_once(orchestrator, clock, notices, start):
    clock.set(start)
    define(orchestrator, "{cron: '30 2 * * *', timezone: Europe/Berlin}")
    for _ in range(24 * 4):
        clock.advance(900)
        tick()
    assert (len(tick()), notices) == (1, [])


def test_overlap_skip_passes_over_a_time_while_the_last_order_is_open(orchestrator, clock, notices):
    define(orchestrator, "{cron: '0 * * * *', timezone: UTC, overlap: skip}")
    for _ in range(2):
        clock.advance(3600)
        assert len(tick()) == 1
    assert "still open" in notices[0].text
    orchestrator.work()
    clock.advance(3600)
    assert len(tick()) == 2


def test_one_error_names_every_time_that_overlap_skip_drops_after_a_gap(orchestrator, clock, notices):
    define(orchestrator, "{cron: '0 * * * *', timezone: UTC, missed: all, overlap: skip}")
    clock.advance(30 * 3600)
    assert tick() == ["2027-03-01 13:00 UTC"]
    first_day, second_day = (", ".join(f"{hour:02}:00" for hour in hours) for hours in (range(14, 24), range(19)))
    (notice,) = notices
    assert f"missed 29 times: 2027-03-01 {first_day}; 2027-03-02 {second_day} UTC." in notice.text


@pytest.mark.parametrize(("seconds", "count"), [(1001, "1,000"), (365 * 86400, "more than 2,000")])
def test_thousands_of_missed_times_are_named_as_a_range(orchestrator, clock, notices, seconds, count):
    define(orchestrator, "{cron: '* * * * * *', timezone: UTC}")
    clock.advance(seconds)
    (latest,), (notice,) = tick(), notices
    assert f"{count} times: all of '* * * * * *' from 2027-03-01 12:00:01 UTC until before {latest}." in notice.text


@pytest.mark.parametrize("a_worker_runs", [True, False])
def test_a_disabled_workflow_takes_no_order_and_catches_nothing_up(orchestrator, clock, notices, a_worker_runs):
    define(orchestrator, "{cron: '0 * * * *', timezone: UTC, missed: all}")
    workflows.disable("nightly", Principal("tester"))
    clock.advance(2.5 * 3600)
    if a_worker_runs:
        assert tick() == []
    workflows.enable("nightly", Principal("tester"))
    assert (tick(), notices) == ([], [])
    clock.advance(1800)
    assert tick() == ["2027-03-01 15:00 UTC"]


def forget_what_an_old_release_did_not_store(**fields):
    NextStart.objects.update(calculated_at=None, fired_spans=[], **fields)


@pytest.mark.parametrize("by_an_old_release", [False, True])
@pytest.mark.parametrize(("missed", "fired_early"), [("latest", 1), ("all", 24), ("skip", 1)])
def test_after_the_clock_was_a_day_ahead_each_time_fires_once(
    orchestrator, clock, notices, missed, fired_early, by_an_old_release
):
    define(orchestrator, f"{{cron: '0 * * * *', timezone: UTC, missed: {missed}}}")
    clock.advance(86400)
    assert len(tick()) == fired_early
    if by_an_old_release:
        forget_what_an_old_release_did_not_store()
    clock.advance(-86400 + 3)
    notices.clear()
    for _ in range(26):
        tick()
        clock.advance(3600)
    times = tick()
    assert (len(times), len(set(times)), max(times)) == (26, 26, "2027-03-02 14:00 UTC")
    (notice,) = notices
    assert (notice.type, "12:00 UTC, and will not be again" in notice.text) == ("error", True)


def test_a_workflow_applied_while_the_clock_was_ahead_starts_at_the_right_time(orchestrator, clock, notices):
    clock.advance(86400)
    define(orchestrator, "{cron: '0 * * * *', timezone: UTC}")
    clock.advance(-86400)
    assert tick() == []
    clock.advance(3600)
    assert (tick(), [each.type for each in notices]) == (["2027-03-01 13:00 UTC"], ["warning"])


def test_a_clock_that_is_set_back_repeats_no_time_after_many_gaps(orchestrator, clock):
    define(orchestrator, "{cron: '* * * * *', timezone: UTC}")
    for minutes in [2] * 25 + [-50] + [1] * 52:
        clock.advance(minutes * 60)
        times = tick()
    assert (len(times), times[-1]) == (len(set(times)), "2027-03-01 12:52 UTC")


@pytest.mark.parametrize(
    ("now", "stored", "right"),
    [
        ("2027-03-27T12:00Z", "2027-03-29T00:30Z", "2027-03-28T01:00Z"),  # The skipped hour was left out.
        ("2027-10-31T00:45Z", "2027-10-31T01:30Z", "2027-11-01T01:30Z"),  # The repeated hour would fire again.
        ("2027-10-31T02:00Z", "2027-10-31T01:30Z", "2027-11-01T01:30Z"),
    ],
)
def test_a_next_start_that_an_old_release_miscalculated_is_mended(orchestrator, clock, notices, now, stored, right):
    define(orchestrator, "{cron: '0 30 2 * * *', timezone: Europe/Berlin}")
    clock.set(now)
    forget_what_an_old_release_did_not_store(due_at=stored)
    assert (tick(), notices, NextStart.objects.get().due_at) == ([], [], datetime.fromisoformat(right))


def test_a_time_that_came_during_an_upgrade_fires(orchestrator, clock):
    define(orchestrator, "{cron: '0 * * * *', timezone: UTC, missed: all}")
    forget_what_an_old_release_did_not_store()
    clock.advance(2.5 * 3600)
    assert tick() == ["2027-03-01 13:00 UTC", "2027-03-01 14:00 UTC"]


def test_an_edit_leaves_no_old_next_start(orchestrator, clock):
    define(orchestrator, "[{cron: '0 13 * * *', timezone: UTC}, {cron: '0 14 * * *', timezone: UTC}]")
    clock.advance(2 * 3600)  # both are due, and no worker has looked yet
    define(orchestrator, "[{cron: '0 14 * * *', timezone: UTC}, {cron: '0 15 * * *', timezone: UTC}]")
    assert tick() == ["2027-03-01 14:00 UTC"]
    definitions.remove("nightly", Principal("tester"))
    clock.advance(86400)
    assert (len(tick()), NextStart.objects.count()) == (1, 0)


def test_an_edit_of_anything_but_the_times_keeps_those_that_are_due(orchestrator, clock):
    hourly = "{cron: '0 * * * *', timezone: UTC, %s}"
    define(orchestrator, hourly % "missed: skip")
    clock.advance(2.5 * 3600)
    define(orchestrator, f"[{hourly % 'missed: all'}, {hourly % 'variables: {who: newcomer}'}]")
    assert tick() == ["2027-03-01 13:00 UTC", "2027-03-01 14:00 UTC"]


def test_overlap_skip_knows_of_an_order_from_before_the_workflow_was_removed(orchestrator, clock, notices):
    schedule = "{cron: '0 * * * *', timezone: UTC, overlap: skip}"
    define(orchestrator, schedule)
    clock.advance(3600)
    tick()
    definitions.remove("nightly", Principal("tester"))
    define(orchestrator, schedule)
    clock.advance(3600)
    assert (tick(), [each.type for each in notices]) == (["2027-03-01 13:00 UTC"], ["warning"])
