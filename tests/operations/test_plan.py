"""The plan, from stored definitions and orders. The clock stands at 12:00 on Monday, 1 March 2027."""

from datetime import UTC, date, datetime

import pytest

from orchestration.forecast import Reason
from orchestration.models import Order, StoredPlan
from orchestration.operations import conditions, orders, planned_starts, schedules, usual
from orchestration.operations.events import post
from orchestration.operations.purge import purge
from orchestration.principal import SYSTEM
from orchestration.queries import errors, plan
from orchestration.queries.paging import PageRequest, all_items
from orchestration.queries.plan import PlanFilter, copies
from orchestration.queries.plan import orders as plan_orders

TODAY, FAR = date(2027, 3, 1), date(2031, 3, 5)


def at(time, day=TODAY):
    return datetime.fromisoformat(f"{day}T{time}Z")


def daily(time):
    hour, minute = time.split(":")
    return f"schedule: {{cron: '{int(minute)} {int(hour)} * * *', timezone: UTC}}"


def workflow(name, minutes, *lines, wait=None):
    """It has one job."""
    usually = f", usually: {minutes}m" if minutes else ""
    steps = f"[{{wait: {wait}}}, work]" if wait else "[work]"
    return "\n".join([f"workflow: {name}", f"jobs: {{work: {{run: x{usually}}}}}", f"steps: {steps}", *lines, "---\n"])


def all_rows(day=TODAY, who=SYSTEM, size=None, **keys):
    def fetch(request):
        return plan.list_rows(who, PlanFilter(day, **keys), PageRequest(size or request.size, request.cursor))

    return list(all_items(fetch))


def rows(day=TODAY, who=SYSTEM):
    return {row.workflow: row for row in all_rows(day, who)}


def cost_of(order, who=SYSTEM):
    return plan.costs_of(who, Order.objects.filter(id=order)).get(order)


def run_for(orchestrator, clock, minutes, text=""):
    """Runs what is ready, for so long."""
    claimed = orchestrator.claim()
    clock.advance(minutes * 60)
    orchestrator.claim(0, [orchestrator.result(run, text) for run in claimed])


def test_a_future_day_follows_its_dependencies(orchestrator):
    orchestrator.apply(
        workflow("load", 90, daily("01:00"))
        + workflow("report", 30, daily("02:00"), "deadline: '02:45'", wait="{workflow: load}")
        + workflow("new", None, daily("03:00"))
    )
    load, new, report = rows(FAR).values()
    assert (report.order, report.state, report.risk) == (None, "planned", "at_risk")
    assert (report.expected_start, report.expected_end) == (at("02:30", FAR), at("03:00", FAR))
    assert (load.latest_start, load.risk, load.leads_to.workflow) == (at("00:45", FAR), "at_risk", "report")
    assert ([each.workflow for each in report.waits_for], report.blame.workflow) == (["load"], "load")
    assert (new.expected_start, new.expected_end, new.risk) == (at("03:00", FAR), None, None)


def test_a_start_that_is_held_or_skipped_counts_on_a_future_day(orchestrator):
    orchestrator.apply(
        workflow("load", 90, daily("01:00")) + workflow("report", 30, daily("02:00"), wait="{workflow: load}")
    )
    planned_starts.hold("load", at("01:00", FAR), SYSTEM)
    load, report = rows(FAR).values()
    assert (load.state, load.held, report.expected_end, report.at_best) == ("suspended", True, at("03:00", FAR), True)
    next_day = date(2031, 3, 6)
    assert rows(next_day)["report"].expected_end == at("03:00", next_day)
    planned_starts.skip("load", at("01:00", next_day), SYSTEM)
    load, report = rows(next_day).values()
    assert (load.state, report.expected_end, report.blame.reason) == ("skipped", None, Reason.MISSING)


def test_a_change_shows_at_once_even_in_a_shared_copy(orchestrator, monkeypatch):
    monkeypatch.setattr(copies, "SMALL", 0)
    monkeypatch.setattr(copies, "SECONDS_KEPT_FOR_EACH", 10)
    orchestrator.apply(workflow("load", 10, daily("13:00")))
    assert rows()["load"].expected_end == at("13:10")
    orchestrator.apply(workflow("load", 20, daily("13:00")))
    assert rows()["load"].expected_end == at("13:20")


def test_processes_share_a_large_copy_for_at_most_ten_seconds(orchestrator, clock, monkeypatch):
    monkeypatch.setattr(copies, "SMALL", 0)
    monkeypatch.setattr(copies, "SECONDS_KEPT_FOR_EACH", 10)
    orchestrator.apply(workflow("load", 10, daily("13:00"), "deadline: '14:00'"))
    before = all_rows()
    assert set(StoredPlan.objects.values_list("key", flat=True)) == {"forecast", "2027-03-01"}
    orchestrator.submit("load")
    monkeypatch.setattr(copies, "_kept", {})  # This is another process.
    clock.advance(9)
    assert all_rows() == before
    clock.advance(1)
    assert len(all_rows()) == 2


def test_a_failure_says_what_it_holds_up_and_until_when(orchestrator, clock):
    orchestrator.apply(
        workflow("loans", 20)
        + workflow("close", 30, wait="{workflow: loans}")
        + workflow("pay", 10, daily("13:00"), "deadline: '15:00'", wait="{workflow: close}")
        + workflow("idle", 5)
    )
    (idle,), (loans,) = orchestrator.submit("idle"), orchestrator.submit("loans")
    orchestrator.submit("idle"), orchestrator.submit("close")
    run_for(orchestrator, clock, 5, "tablespace full")
    cost = cost_of(loans)
    assert (cost.holds_up, cost.resume_by, cost_of(idle)) == (["close", "pay"], at("14:00"), None)
    assert cost.words == "Resume by 14:00, or pay misses 15:00"
    assert (rows()["loans"].expected_end, rows()["pay"].at_best) == (at("12:25"), True)
    assert [each.order for each in plan.most_urgent(SYSTEM)] == [loans]
    causes = errors.list_causes(SYSTEM, errors.ErrorFilter(), PageRequest()).items
    assert [(each.newest.workflow.name, each.count) for each in causes] == [("loans", 1), ("idle", 2)]
    clock.set("2027-03-01T14:30Z")
    assert cost_of(loans).words == "Resume at once: pay is expected to miss 15:00"
    orders.resume([loans], SYSTEM)
    assert cost_of(loans) is None


def test_a_failed_branch_or_callee_costs_what_its_order_does(orchestrator, clock):
    orchestrator.apply(
        workflow("lib", 20)
        + """
        workflow: main
        deadline: 2h
        jobs: {a: {run: x, usually: 40m}, z: {run: x, usually: 10m}}
        steps: [{fork: {left: [a], right: [{call: lib}]}}, z]
        """.replace("        ", "")
    )
    (main,) = orchestrator.submit("main")
    run_for(orchestrator, clock, 1, "broken")
    left, callee = Order.objects.filter(state="failed").order_by("id").values_list("id", flat=True)
    assert [cost_of(each).resume_by for each in (main, left, callee)] == [at("13:10"), at("13:10"), at("13:30")]
    assert [each.order for each in plan.most_urgent(SYSTEM)] == [left, callee]


def test_a_stream_goes_on_from_where_it_stands(orchestrator, clock):
    orchestrator.apply(
        """
        workflow: stream
        deadline: 2h
        jobs: {a: {run: x, usually: 10m}, b: {run: x, usually: 30m}, c: {run: x, usually: 5m}, mend: x}
        steps: [{stream: {a: [], b: a, c: b, mend: {follows: {job: b, if: abend}}}}]
        """.replace("        ", "")
    )
    orchestrator.submit("stream")
    assert rows()["stream"].expected_end == at("12:45")
    run_for(orchestrator, clock, 15)
    orchestrator.claim()
    clock.advance(600)
    assert (rows()["stream"].expected_start, rows()["stream"].expected_end) == (at("12:00"), at("12:50"))


def test_history_takes_the_place_of_usually_and_outlasts_a_purge(orchestrator, clock):
    orchestrator.apply(workflow("load", 90, daily("01:00")))
    for minutes in (10, 50, 12):
        orchestrator.submit("load")
        run_for(orchestrator, clock, minutes)
    orchestrator.submit("load")
    run_for(orchestrator, clock, 1, "a failure does not count")
    usual.learn()
    assert rows(FAR)["load"].expected_end == at("01:12", FAR)
    clock.advance(86400)
    assert purge(0.5) == 3
    usual.learn()
    assert rows(FAR)["load"].expected_end == at("01:12", FAR)
    assert [(row.state, row.missed) for row in all_rows()] == [("failed", False)]


def test_history_tells_the_way_the_width_and_the_arrival(orchestrator, clock):
    orchestrator.apply(
        """
        workflow: rich
        variables: {files: ""}
        jobs: {each: x, rare: x}
        steps:
          - wait: {event: rates}
          - {for_each: file, in: files, max_parallel: 1, steps: [each]}
          - {if: return_code == 9, then: [rare]}
        """.replace("        ", "")
    )
    orchestrator.submit("rich", variables={"files": "a\nb\nc"})
    assert rows()["rich"].expected_end is None
    clock.advance(1800)
    post("rates", TODAY, SYSTEM)
    while conditions.wake_waiters():
        pass
    for _ in range(3):
        run_for(orchestrator, clock, 10)
    usual.learn()
    clock.set("2027-03-02T12:00Z")
    orchestrator.submit("rich")
    tomorrow = date(2027, 3, 2)
    row = rows(tomorrow)["rich"]
    assert (row.usual_arrival, row.expected_end) == (at("12:30", tomorrow), at("13:00", tomorrow))
    clock.advance(7200)
    row = rows(tomorrow)["rich"]
    assert (row.expected_end, row.at_best, row.blame.reason) == (at("14:30", tomorrow), True, Reason.LATE_ARRIVAL)
    assert row.blame.words.endswith("waits for the event rates, which is 90 minutes later than usual")


def test_orders_take_the_place_of_their_starts(orchestrator, clock):
    orchestrator.apply(workflow("poll", 1, "schedule: {cron: '0 11-14 * * *', timezone: UTC}", "deadline: 10m"))
    clock.set("2027-03-01T13:00:02Z")
    assert [row.missed for row in all_rows()] == [True, True, False, False]
    schedules.fire_due()
    run_for(orchestrator, clock, 1)
    planned_starts.skip("poll", at("14:00"), SYSTEM)
    found = [(f"{row.planned_start:%H:%M}", row.state, row.risk) for row in all_rows()]
    assert found[2:] == [("13:00", "finished", "on_time"), ("14:00", "skipped", None)]
    day = plan.day_plan(SYSTEM, PlanFilter(), PageRequest())
    (line,) = day.groups[0].lines
    assert (day.date, line.total, line.counts) == (TODAY, 4, {"missed": 2, "finished": 1, "skipped": 1})
    assert (day.summary.deadlines, day.summary.deadlines_met) == (1, 1)


def test_a_crowd_is_forecast_in_part_and_listed_in_full(orchestrator, monkeypatch):
    monkeypatch.setattr(plan_orders, "FEW", 2)
    monkeypatch.setattr(plan_orders, "MOST_A_WORKFLOW", 3)
    orchestrator.apply(workflow("burst", 1, "schedule: {cron: '0 13-20 * * *', timezone: UTC}") + workflow("z", 1))
    ids = orchestrator.submit("burst", 9) + orchestrator.submit("z")
    found = all_rows(size=4)
    assert [row.order for row in found] == ids[:9] + [None] * 8 + ids[9:]
    assert [bool(row.expected_end) for row in found[:17]] == [True] * 3 + [False] * 6 + [True] * 3 + [False] * 5


@pytest.mark.parametrize("day", [date(1971, 1, 1), date(2027, 2, 28), date(2027, 3, 2), date(2100, 12, 31)])
def test_any_date_can_be_shown(orchestrator, day):
    orchestrator.apply(workflow("load", 10, daily("01:00"), "deadline: '02:00'"))
    (row,) = all_rows(day)
    assert (row.planned_start, row.missed) == (datetime(*day.timetuple()[:3], 1, tzinfo=UTC), day < TODAY)
