"""What a schedule adds to its workflow: its own limits, duplicates, and rules in `except`."""

from datetime import date

import pytest

from orchestration import language
from orchestration.models import Order, Run
from orchestration.operations import conditions, schedules, waits

WORKFLOW = "workflow: w\njobs: {a: x}\nsteps: [a]\n"


def settle():
    while schedules.fire_due() or conditions.wake_waiters() or waits.end_due_waits():
        pass


def test_each_schedule_gives_its_orders_its_own_latest_start_and_deadline(orchestrator, clock, notices):
    orchestrator.apply(f"""{WORKFLOW}latest_start: "23:00"
schedule:
  - {{cron: "0 13 * * *", timezone: UTC, latest_start: "14:00"}}
  - {{cron: "30 13 * * *", timezone: UTC, deadline: 1h}}
""")
    for time_of_day in ("13:00", "13:30", "14:30"):
        clock.set(f"2027-03-01T{time_of_day}:00Z")
        settle()
    assert [order.outcome for order in Order.objects.order_by("id")] == ["failed", None]
    assert sorted(each.text for each in notices) == [
        "Its latest start (14:00) has passed, so nothing ran",
        "Not finished within its deadline of 1h",
    ]


def test_a_start_that_is_made_up_for_after_its_latest_start_runs_nothing(orchestrator, clock):
    orchestrator.apply(f"{WORKFLOW}latest_start: '14:00'\nschedule: {{cron: '0 13 * * *', timezone: UTC}}")
    clock.set("2027-03-01T18:00:00Z")
    schedules.fire_due()
    assert (Order.objects.get().outcome, Run.objects.count()) == ("failed", 0)


@pytest.mark.parametrize(("if_duplicate", "count"), [("run", 2), ("skip", 1)])
def test_a_start_that_two_schedules_have(orchestrator, clock, if_duplicate, count):
    second = f"{{cron: '0 13 1 * *', timezone: UTC, if_duplicate: {if_duplicate}}}"
    orchestrator.apply(f"{WORKFLOW}schedule: [{{cron: '0 13 * * mon', timezone: UTC}}, {second}]")
    clock.set("2027-03-01T13:00:00Z")
    settle()
    assert Order.objects.count() == count
    clock.set("2027-04-01T13:00:00Z")
    settle()
    assert Order.objects.filter(order_date=date(2027, 4, 1)).count() == 1


@pytest.mark.parametrize(
    ("entry", "left_out"),
    [
        ("{rrule: FREQ=MONTHLY;BYDAY=1FR}", [5]),
        ("{rrule: 'FREQ=MONTHLY;BYMONTHDAY=6', calendar: bank, if_closed: next}", [8]),
        ("{rrule: FREQ=DAILY;INTERVAL=3, from: 2027-03-02, until: 2027-03-07}", [2, 5]),
    ],
)
def test_a_rule_in_except(entry, left_out):
    text = f"calendar: bank\ntimezone: UTC\n---\n{WORKFLOW}schedule: {{cron: '@daily', timezone: UTC, except: {entry}}}"
    bank, workflow = (each.definition for each in language.read(text))
    stored = language.restore(workflow.written())
    starts = language.starts_between(stored, {"bank": bank}, date(2027, 3, 1), date(2027, 3, 9))
    assert sorted(set(range(1, 10)) - {each.order_date.day for each in starts}) == left_out


def test_date_latest_is_our_date_if_that_is_planned_and_else_the_last_one(orchestrator, clock):
    up = "workflow: up\njobs: {a: x}\nsteps: [a]\nschedule: {cron: '0 13 * * mon', timezone: UTC}"
    orchestrator.apply(f"{up}\n---\nworkflow: down\nsteps: {{wait: {{workflow: up, date: latest}}}}")
    days = (date(2026, 1, 1), date(2027, 3, 1), date(2027, 3, 3), date(2027, 3, 8))
    ids = [orchestrator.submit("down", order_date=day)[0] for day in days]
    settle()
    assert orchestrator.states(ids) == ["finished", "waiting", "waiting", "waiting"]
    clock.set("2027-03-01T13:00:00Z")
    settle()
    orchestrator.work()
    settle()
    assert orchestrator.states(ids) == ["finished", "finished", "finished", "waiting"]


@pytest.mark.parametrize(("awaited", "is_a_cycle"), [("first", False), ("second", True), ("null", True)])
def test_two_streams_may_wait_for_each_others_jobs_unless_those_wait_too(awaited, is_a_cycle):
    documents = language.read(
        "---\n".join(
            f"workflow: {name}\njobs: {{first: x, second: x}}\n"
            f"steps: {{stream: {{first: null, second: {{wait: {{workflow: {other}, job: {awaited}}}}}}}}}\n"
            for name, other in ("ab", "ba")
        )
    )
    messages = [fault.message for _, fault in language.faults_among(documents)]
    assert len(messages) == is_a_cycle
    assert all(message.endswith("a waits for b waits for a") for message in messages)
