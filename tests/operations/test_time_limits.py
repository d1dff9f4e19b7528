"""Latest starts, repeats, `finish_by` and a stream's `max_parallel`, through the real operations."""

import json

import pytest

from orchestration.engine.states import RunState
from orchestration.language import Faults
from orchestration.models import HistoryLine, Order, Run, Wait
from orchestration.operations import conditions, orders, waits
from orchestration.operations.results import RunResult
from orchestration.principal import Principal

TESTER = Principal("tester")


class Day:
    """One order of one workflow, from noon on. Its jobs are A to D."""

    def __init__(self, orchestrator, clock):
        self.orchestrator, self.clock, self.running = orchestrator, clock, {}

    def start(self, steps, jobs=None, **keys):
        all_jobs = dict.fromkeys("ABCD", "x") | (jobs or {})
        self.orchestrator.apply(json.dumps({"workflow": "w", "jobs": all_jobs, "steps": steps, **keys}))
        (self.id,) = self.orchestrator.submit("w")

    def at(self, time_of_day):
        self.clock.set(f"2027-03-01T{time_of_day}:00Z")
        while conditions.wake_waiters() or waits.end_due_waits():
            pass

    def claim(self, results=()):
        self.running |= {Run.objects.get(id=run.run).job: run for run in self.orchestrator.claim(results=results)}
        return "".join(sorted(self.running))

    def end(self, job, text="", code=7):
        return self.claim([self.orchestrator.result(self.running.pop(job), text, code)])

    @property
    def runs(self):
        return " ".join(f"{run.job}:{run.state}" for run in Run.objects.filter(order=self.id).order_by("id"))

    @property
    def stands(self):
        order = Order.objects.get(id=self.id)
        assert not (order.ended_at and Wait.objects.filter(order=order).exists())
        return order.outcome or order.state

    @property
    def history(self):
        return [line.message for line in HistoryLine.objects.filter(order=self.id).order_by("id")]


@pytest.fixture
def day(orchestrator, clock, settings):
    settings.TIME_ZONE = "UTC"
    return Day(orchestrator, clock)


def stream(**members):
    return [{"stream": members}]


NEVER = {"event": "never"}


@pytest.mark.parametrize(
    ("if_late", "runs", "stands"),
    [("suppress", "A:suppr B:suppr C:succ", "successful"), ("skip", "A:suppr B:succ C:succ", "successful")],
)
def test_a_job_that_still_waits_at_its_latest_start_is_left_out(day, notices, if_late, runs, stands):
    late = {"wait": NEVER, "latest_start": "13:00", "if_late": if_late}
    day.start(stream(A=late, B={"follows": "A"}, C={"follows": {"job": "A", "if": "suppr"}}))
    day.at("12:59")
    assert day.runs == ""
    day.at("13:00")
    day.orchestrator.work()
    assert (day.runs, day.stands) == (runs, stands)
    assert [(each.type, each.text) for each in notices] == [
        ("warning", "A was left out, because it had not started by the latest start (13:00)")
    ]


def test_if_late_run_only_warns(day, notices):
    day.start(stream(A={"wait": {"time": "14:00"}, "latest_start": "30m", "if_late": "run"}))
    day.at("12:30")
    day.at("14:00")
    day.orchestrator.work()
    assert (day.runs, [each.type for each in notices]) == ("A:succ", ["warning"])


def test_a_queued_run_is_not_taken_after_its_latest_start_even_before_the_wait_has_ended(day):
    day.start(stream(A={"latest_start": "13:00"}, B=None))
    day.clock.set("2027-03-01T15:00:00Z")
    assert day.claim() == "B"
    day.at("15:00")
    day.end("B")
    assert (day.runs, day.stands) == ("B:succ A:suppr", "successful")


def test_a_job_that_has_started_goes_on_and_gets_its_reruns(day):
    day.start(stream(A={"latest_start": "13:00"}), jobs={"A": {"run": "x", "recovery": "rerun"}})
    day.claim()
    day.at("14:00")
    day.end("A", "broken")
    day.end("A")
    assert (day.runs, day.stands) == ("A:abend A:succ", "successful")


def test_a_skipped_job_frees_its_followers_although_the_stream_has_failed(day):
    day.start(stream(A=None, B={"follows": "A", "latest_start": "13:00", "if_late": "skip"}, C={"follows": "B"}))
    day.orchestrator.work("broken")
    day.at("13:00")
    day.orchestrator.work()
    assert (day.runs, day.stands) == ("A:abend B:suppr C:succ", "failed")


@pytest.mark.parametrize(
    ("if_late", "stands", "raised"), [("suppress", "failed", "error"), ("skip", "successful", "warning")]
)
def test_an_order_that_still_waits_at_its_latest_start_ends(day, notices, if_late, stands, raised):
    day.start([{"wait": NEVER}, "A"], latest_start="13:00", if_late=if_late)
    day.at("13:00")
    assert (day.runs, day.stands, [each.type for each in notices]) == ("", stands, [raised])
    assert day.history == ["Its latest start (13:00) has passed, so nothing ran."]


@pytest.mark.parametrize(
    ("steps", "runs", "stands"),
    [
        (["A", "B"], "A:succ", "failed"),
        (["A", {"post": "done"}], "A:succ", "successful"),
        (stream(A=None, B={"follows": "A"}), "A:succ B:suppr", "failed"),
        (stream(A=None, B={"follows": {"job": "A", "if": "abend"}}), "A:succ B:suppr", "successful"),
    ],
)
def test_after_the_orders_latest_start_the_running_job_ends_and_no_other_starts(day, steps, runs, stands):
    day.start(steps, latest_start="1h")
    day.claim()
    day.at("13:30")
    day.end("A")
    assert (day.runs, day.stands) == (runs, stands)


@pytest.mark.parametrize(("options", "runs"), [({}, "A:abend A:succ"), ({"at": "A"}, "A:abend A:succ B:succ")])
def test_only_a_resume_at_a_step_lifts_a_latest_start(day, options, runs):
    day.start(["A", "B"], latest_start="13:00")
    day.orchestrator.work("broken")
    day.at("14:00")
    orders.resume_with([day.id], TESTER, **options)
    day.orchestrator.work()
    assert day.runs == runs


def test_an_order_that_a_person_submits_after_its_latest_starts_runs(day, notices):
    members = stream(A={"latest_start": "10:00", "finish_by": "11:00", "repeat_every": "5m"})
    day.start([{"fork": {"branch": members}}], latest_start="09:00")
    day.at("12:01")
    day.orchestrator.work()
    assert (Run.objects.get().state, day.stands, notices) == ("succ", "successful", [])


def test_repeats_keep_their_beat_survive_a_failure_and_hold_up_no_follower(day):
    day.start(stream(A={"wait": {"time": "11:55"}, "repeat_every": "20m", "latest_start": "13:00"}, B={"follows": "A"}))
    day.at("12:00")
    assert (day.claim(), day.end("A"), day.end("B")) == ("A", "B", "")
    for minute, failure in (("12:15", "broken"), ("12:35", ""), ("12:55", "")):
        assert f"{Wait.objects.get(kind='repeat').due_at:%H:%M}" == minute
        day.at(minute)
        assert (day.claim(), day.end("A", failure)) == ("A", "")
    assert (day.runs, day.stands) == ("A:succ B:succ A:abend A:succ A:succ", "successful")


def test_the_times_that_a_long_run_outlasts_give_one_repeat_and_the_last_result_counts(day):
    day.start(stream(A={"repeat_every": "1h"}))
    day.claim()
    day.at("23:10")
    day.end("A")
    day.at("23:10")
    assert (day.claim(), day.end("A", "broken")) == ("A", "")
    assert (day.runs, day.stands) == ("A:succ A:abend", "failed")


def test_a_repeat_that_is_kept_waiting_past_the_latest_start_is_dropped(day):
    day.start(stream(A={"repeat_every": "20m"}), latest_start="13:00")
    day.orchestrator.work()
    day.at("12:20")
    day.at("13:00")
    assert (day.runs, day.stands) == ("A:succ", "successful")


def test_finish_by_raises_one_error_for_a_job_that_has_not_finished(day, notices):
    day.start(stream(A={"finish_by": "13:00"}, B={"finish_by": "13:00"}, C={"follows": "B", "finish_by": "14:00"}))
    day.claim()
    day.end("A")
    day.at("13:00")
    day.at("14:00")
    assert [each.text for each in notices] == [
        "B has not finished in time (finish_by 13:00)",
        "C has not finished in time (finish_by 14:00)",
    ]
    assert day.claim() == "B"


def test_max_parallel_lets_the_highest_priority_go_first(day):
    day.start([{"stream": {"A": None, "B": None, "C": {"priority": 80}, "D": {"priority": 10}}, "max_parallel": 2}])
    assert [day.claim(), day.end("C"), day.end("A", "broken"), day.end("B")] == ["AC", "AB", "BD", "D"]


def test_max_parallel_holds_together_with_resources(day):
    day.orchestrator.apply("resource: tape\ncapacity: 5")
    jobs = dict.fromkeys("ABC", {"run": "x", "needs": "tape"})  # noqa: RUF024
    day.start([{"stream": dict.fromkeys("ABC"), "max_parallel": 1}], jobs)
    assert [day.claim(), day.end("A"), day.end("B"), day.end("C"), day.stands] == ["A", "B", "C", "", "successful"]


def test_a_dependency_on_return_codes(day):
    members = {name: {"follows": {"job": "A", "return_codes": codes}} for name, codes in (("B", "4..6"), ("C", 0))}
    day.start(stream(A=None, **members), jobs={"A": {"run": "x", "recovery": "continue"}})
    assert (day.claim(), day.end("A", "four", 4), day.end("B")) == ("A", "B", "")
    assert (day.runs, day.stands) == ("A:abend B:succ C:suppr", "successful")


@pytest.mark.parametrize(
    ("steps", "keys", "message"),
    [
        (stream(A={"if_late": "skip"}), {}, "and there is none"),
        (["A"], {"if_late": "run"}, "and there is none"),
        (stream(A={"repeat_every": "10ms"}), {}, "at most once a second"),
        (["A"], {"latest_start": "05:00", "schedule": {"cron": "0 22 * * *", "timezone": "UTC"}}, '"05:00 \\+1"'),
    ],
)
def test_faults(day, steps, keys, message):
    with pytest.raises(Faults, match=message):
        day.start(steps, **keys)


def test_if_late_fail_leaves_the_job_to_a_person(day, notices):
    day.start(stream(A={"wait": NEVER, "latest_start": "13:00", "if_late": "fail"}, B={"follows": "A"}))
    day.at("13:00")
    assert (day.stands, notices[0].text) == ("failed", "A had not started by its latest start (13:00)")
    orders.release(day.id, TESTER)
    day.orchestrator.work()
    assert (day.runs, day.stands) == ("A:succ B:succ", "successful")


def test_a_streams_job_with_a_priority_gets_a_slot_before_older_runs(day):
    day.start(stream(A=None, B={"priority": 90}))
    (first,) = day.orchestrator.claim(slots=1)
    assert Run.objects.get(id=first.run).job == "B"


def test_a_run_that_a_worker_gives_back_after_its_latest_start_is_left_out(day):
    day.start(stream(A={"latest_start": "13:00"}))
    (run,) = day.orchestrator.claim()
    day.at("13:00")
    day.claim([RunResult(run.run, run.order, RunState.READY, "")])
    assert (day.runs, day.stands) == ("A:suppr", "successful")


@pytest.mark.parametrize(
    ("steps", "keys"),
    [
        ([{"approve": "Go?"}, "A"], {}),
        ([{"needs": "tape", "steps": ["A"]}], {}),
        (["B"], {}),
        (["A"], {"serial": True}),
        (["A"], {"max_parallel": 1}),
    ],
)
def test_an_orders_latest_start_ends_any_kind_of_wait(day, steps, keys):
    day.orchestrator.apply("resource: tape")
    day.start(steps, {"B": {"run": "x", "needs": "tape"}}, latest_start="13:00", **keys)
    day.claim()
    (day.id,) = day.orchestrator.submit("w")
    day.at("13:00")
    assert (day.runs in ("", "A:suppr"), day.stands) == (True, "failed")
    assert Order.objects.get(id=day.id).state == "finished"
