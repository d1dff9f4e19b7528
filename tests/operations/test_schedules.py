import pytest

from orchestration.models import NextStart, Order
from orchestration.operations import definitions, schedules, workflows
from orchestration.principal import Principal
from orchestration.queries.orders import history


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
    assert (order.variables.values, history(order)[0].actor) == ({"who": "cron"}, "schedule")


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
    ("missed", "hours", "warnings"), [("latest", ["15"], 1), ("all", ["13", "14", "15"], 0), ("skip", [], 1)]
)
def test_times_that_passed_while_nothing_ran(orchestrator, clock, notices, missed, hours, warnings):
    define(orchestrator, f"{{cron: '0 * * * *', timezone: UTC, missed: {missed}}}")
    clock.advance(3.5 * 3600)
    assert [time[11:13] for time in tick()] == hours
    assert [(notice.type, "13:00" in notice.text) for notice in notices] == [("warning", True)] * warnings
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


def test_a_disabled_workflow_takes_no_order_and_catches_nothing_up(orchestrator, clock):
    define(orchestrator, "{cron: '0 * * * *', timezone: UTC, missed: all}")
    workflows.disable("nightly", Principal("tester"))
    clock.advance(3600)
    assert tick() == []
    workflows.enable("nightly", Principal("tester"))
    assert tick() == []


def test_an_edit_leaves_no_old_trigger(orchestrator, clock):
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
