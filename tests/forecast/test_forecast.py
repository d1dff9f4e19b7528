"""The forecast alone. Times are minutes after midnight."""

from datetime import UTC, date, datetime

import pytest
import yaml

from orchestration import language
from orchestration.engine import Order, State, StepGraph, apply, effects, events
from orchestration.engine.states import RunState
from orchestration.forecast import Night, Reason, forecast
from orchestration.forecast.night import Hold, OpenOrder, PlannedStart, Result, RunningJob, Workflow, Workstation
from orchestration.forecast.outline import outline_of
from orchestration.language.calendars import always_open

DAY = date(2027, 3, 1)
MIDNIGHT = datetime(2027, 3, 1, tzinfo=UTC).timestamp()


def at(minutes):
    return MIDNIGHT + 60 * minutes


def minutes(moment):
    return None if moment is None else round((moment - MIDNIGHT) / 60)


class Plan:
    """A job is named after its minutes, as in `m30`. The job `new` has no usual time."""

    def __init__(self, slots=100, **resources):
        self.night, self.graphs = Night(MIDNIGHT, {}, workstations=[Workstation("here", ["default"], slots)]), {}
        for name, keys in resources.items():
            self.night.resources[name] = language.restore({"resource": name, **keys})

    def define(self, name, steps, job_keys=None, **keys):
        jobs = {f"m{each}": {"run": "x", "usually": f"{each}m", **(job_keys or {})} for each in (5, 10, 20, 30, 60)}
        document = {"workflow": name, "jobs": jobs | {"new": "x"}, "steps": yaml.safe_load(steps), **keys}
        (document,) = language.read(yaml.safe_dump(document, sort_keys=False))
        graph = self.graphs[name] = StepGraph(document.definition)
        workflow = Workflow(len(self.night.workflows) + 1, name, outline_of(graph), always_open("UTC"))
        self.night.workflows[name] = workflow
        self.night.results[workflow.id, DAY] = Result.NO_ORDER
        return workflow

    def start(self, name, steps, minute=0, due=None, **keys):
        workflow = self.night.workflows.get(name) or self.define(name, steps, **keys)
        self.night.starts.append(PlannedStart(workflow, DAY, at(minute), due and at(due)))

    def open(self, name, steps, failed=False, since=None, progress=None, **keys):
        """Adds an order whose first job has failed, or runs since this minute."""
        workflow = self.define(name, steps, **keys)
        order = Order(self.graphs[name], State(), DAY.isoformat(), {})
        made = apply(order, events.Created(0))
        while waits := [each for each in made if isinstance(each, effects.StartWait) and each.kind != "deadline"]:
            made = apply(order, events.WaitOver(waits[0].kind, waits[0].step))
        (run,) = [each for each in made if isinstance(each, effects.StartRun)]
        found = OpenOrder(workflow.id, workflow, workflow.outline, DAY, order.state, MIDNIGHT)
        if failed:
            apply(order, events.RunEnded(run.step, 1, RunState.ABEND, 7))
        else:
            found.running[run.step] = RunningJob(at(since), "here", progress)
        self.night.orders.append(found)
        self.night.results[workflow.id, DAY] = Result.OPEN

    def of(self, name):
        self.made = forecast(self.night)
        return [each for each in self.made.outlooks if each.workflow == self.night.workflows[name].id]

    def ends(self, *names):
        return [minutes(each.end) for name in names for each in self.of(name)]

    def resume_by(self, name):
        return minutes(self.of(name)[0].slack.resume_by)


@pytest.mark.parametrize(
    ("steps", "end"),
    [
        ("[m10, m20]", 30),
        ("[{fork: {a: [m10, m5], b: [m30]}}, m5]", 35),
        ("[{stream: {m10: [], m20: m10, m5: m10, m30: [m20, m5]}}]", 60),
        ("[{stream: {m10: [], m20: [], m30: []}, max_parallel: 1}]", 60),
        ("[{stream: {m10: [], new: {follows: {job: m10, if: abend}}, m60: new}}]", 10),
        ("[{stream: {m10: {repeat_every: 15m, latest_start: '02:00'}, m5: m10}}]", 120),
        ("[{try: [m10], catch: [new]}, {retry: [m5], tries: 3}]", 15),
        ("[{if: return_code == 1, then: [m10], else: [m30]}]", 30),
        ("[{if: return_code == 1, then: [{fail: broken}]}, m5]", 5),
        ("[m10, {finish: successful}, new]", 10),
        ("[{wait: [{time: '01:00'}, {time: 90m}]}, m5]", 95),
        ("[{for_each: x, in: three, steps: [m10], max_parallel: 2}]", 20),
        ("[m10, new]", None),
        ("[{for_each: x, in: empty, steps: [m10]}]", None),
        ("[{wait: {file: /in/x}}, m10]", None),
        ("[{approve: Go on}, m10]", None),
    ],
)
def test_an_order_ends_when_its_steps_have(steps, end):
    plan = Plan()
    plan.start("a", steps, variables={"three": ["x", "y", "z"], "empty": ""})
    assert plan.ends("a") == [end]


def test_waits_calls_events_and_triggers_are_followed():
    plan = Plan()
    plan.start("cards", "[m10, {post: booked}, m20, m60]")
    plan.start("after-job", "[{wait: {workflow: cards, job: m20}}, m5]")
    plan.start("after-event", "[{wait: {event: booked}}, m5]")
    plan.define("lib", "[m30]")
    plan.define("triggered", "[{call: lib}]", trigger={"workflow": "cards"})
    plan.start("last", "[{wait: {workflow: triggered}}, m5]", due=180)
    assert plan.ends("after-job", "after-event", "triggered", "last") == [35, 15, 120, 125]
    assert minutes(plan.of("cards")[0].slack.latest_start) == 55


def test_a_workflow_that_is_not_planned_is_passed_or_leaves_the_end_open():
    plan = Plan()
    plan.night.results[plan.define("rare", "[m10]").id, DAY] = Result.NOT_PLANNED
    plan.start("passes", "[{wait: {workflow: rare, if_not_planned: pass}}, m5]")
    plan.start("waits", "[{wait: {workflow: rare}}, m5]")
    assert plan.ends("passes", "waits") == [5, None]
    assert (plan.of("waits")[0].blame.reason, minutes(plan.of("waits")[0].earliest[1])) == (Reason.MISSING, 15)


def test_slots_go_by_priority_and_then_round_the_workflows():
    plan = Plan(slots=1)
    plan.open("busy", "[m10]", since=0)
    for _ in range(3):
        plan.start("many", "[m10]", 1)
    plan.start("one", "[m5]", 2)
    plan.start("urgent", "[m20]", 3, priority=90)
    assert plan.ends("urgent", "many", "one") == [30, 40, 55, 65, 45]


@pytest.mark.parametrize(("keys", "ends"), [({"serial": True}, [10, 20, 30]), ({"max_parallel": 2}, [10, 10, 20])])
def test_a_workflows_limits_hold(keys, ends):
    plan = Plan()
    for _ in range(3):
        plan.start("a", "[m10]", **keys)
    assert plan.ends("a") == ends


def test_free_units_are_kept_for_the_first_waiter():
    plan = Plan(db={"capacity": 2})
    plan.open("holder", "[m30]", since=-10, job_keys={"needs": "db"})
    plan.start("all", "[{needs: {db: all}, steps: [m10]}]", 1, due=25)
    plan.start("small", "[m5]", 2, job_keys={"needs": "db"})
    assert plan.ends("holder", "all", "small") == [20, 30, 35]
    (threat,) = plan.made.threats
    assert (threat.blame.reason, plan.made.outlooks[threat.blame.entry].order) == (Reason.UNITS, 1)


def test_closed_windows_and_holds_put_a_start_off_and_bring_the_latest_start_forward():
    plan = Plan(db={"closed": {"cron": "0 1 * * *", "timezone": "UTC", "for": "1h"}})
    plan.start("inside", "[m10]", 70, job_keys={"needs": "db"})
    plan.start("before", "[m10]", 0, due=100, job_keys={"needs": "db"})
    plan.start("held/a", "[m10, m20]")
    plan.start("stuck", "[m10]")
    plan.night.holds += [Hold("held/*", "", at(5), at(45)), Hold("stuck", "", at(0), None)]
    assert plan.ends("inside", "before", "held/a", "stuck") == [130, 10, 65, None]
    assert minutes(plan.of("before")[0].slack.latest_start) == 60


@pytest.mark.parametrize(("since", "progress", "end"), [(-10, None, 20), (-100, None, 10), (-10, 20, 40)])
def test_a_running_job_goes_by_its_usual_time_or_its_progress(since, progress, end):
    plan = Plan()
    plan.open("a", "[m30]", since=since, progress=progress)
    assert plan.ends("a") == [end]


def test_a_deadline_that_is_missed_even_without_the_unknown_job_is_at_risk():
    plan = Plan()
    plan.start("a", "[new, m60]", due=30)
    (outlook,) = plan.of("a")
    assert (outlook.end, outlook.slack.risk, outlook.slack.latest_start) == (None, "at_risk", None)
    assert [(minutes(each.end), each.exact) for each in plan.made.threats] == [(60, False)]


def test_resume_by_allows_for_the_queue_that_the_resume_sets_off():
    plan = Plan(db={})
    plan.open("failed", "[m10]", failed=True)
    for name in ("x", "y"):
        plan.start(name, "[{wait: {workflow: failed}}, m30]", due=180, job_keys={"needs": "db"})
    assert plan.resume_by("failed") == 110


def test_a_failure_holds_up_its_serial_line_and_those_who_need_the_units_that_it_keeps():
    plan = Plan(db={})
    plan.open("line", "[m10]", failed=True, serial=True)
    plan.start("line", None, 60, due=120)
    plan.open("keeper", "[m20]", failed=True, needs="db", keep_on_failure=True)
    plan.start("needy", "[m30]", 60, due=180, job_keys={"needs": "db"})
    assert (plan.resume_by("line"), plan.resume_by("keeper")) == (100, 130)


def test_a_deadline_that_has_passed_gives_way_to_one_that_can_be_met():
    plan = Plan()
    plan.open("failed", "[m10]", failed=True)
    plan.start("past", "[{wait: {workflow: failed}}, m5]", due=-10)
    assert (plan.of("past")[0].slack.risk, plan.resume_by("failed")) == ("late", -25)
    plan.start("ahead", "[{wait: {workflow: failed}}, m5]", due=60)
    assert plan.resume_by("failed") == 45


def test_orders_that_wait_for_each_other_get_no_times():
    plan = Plan()
    plan.start("a", "[{wait: {event: b}}, m5, {post: a}]", due=60)
    plan.start("b", "[{wait: {event: a}}, m5, {post: b}]")
    assert plan.ends("a", "b") == [None, None]
