"""The options of suspend, resume, cancel, confirm and rerun; and when orders get their turn."""

import pytest

from orchestration.refusals import Invalid, WrongState

from .scenario import CANCELLED, FAILED, HANGS, OK, Scenario, job

SLOWLY = [{"retry": ["A", "B"], "tries": 3, "delays": "1m"}, "C"]


@pytest.mark.parametrize(
    ("options", "then"), [({}, "BCD"), ({"at": "A"}, "ABCD"), ({"at": "last"}, "D"), ({"skip": True}, "CD")]
)
def test_resume_at_the_same_an_earlier_or_a_later_step(options, then):
    scenario = Scenario(["A", "B", "C", {"job": "D", "label": "last"}], B=job(1, 0))
    assert "".join(scenario.preview(1, **options).steps).replace("last", "D") == then
    scenario.resume(1, **options)
    assert (scenario.play(), scenario.listed()) == ((f"AB{then}", OK), [])


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"at": "lod"}, "Did you mean 'load'"),
        ({"at": "load", "skip": True}, "not both"),
        ({"variables": {"other": ""}}, "declares no variable"),
        ({"variables": {"x": "\0"}}, "NUL"),
        ({"variables": {"x": "\ud800"}}, "not valid Unicode"),
    ],
)
def test_bad_options_are_refused(options, cause):
    with pytest.raises(Invalid, match=cause):
        Scenario([{"job": "A", "label": "load"}], {"variables": {"x": ""}}, A=job(1)).resume(1, **options)


def test_resume_with_new_variables():
    scenario = Scenario([{"if": "int(x) > 1", "then": "A"}], {"variables": {"x": "many"}})
    scenario.resume(1, variables={"x": "2"})
    assert scenario.play() == ("A", OK)


def test_an_order_keeps_its_version_until_it_is_resumed_on_the_latest():
    scenario = Scenario(["A", "B"], B=job(1))
    scenario.redefine(["D", "B", "C"], {"variables": {"x": "new"}}, B=job(1, 1, 0))
    scenario.resume(1)
    assert scenario.play() == ("ABB", FAILED)
    scenario.resume(1, latest=True)
    assert (scenario.play(), scenario.orders[1].variables) == (("ABBBC", OK), {"x": "new"})


@pytest.mark.parametrize("steps", [["B"], ["A", "A", "A"], [{"fork": {"left": ["A", "A"]}}]])
def test_the_latest_version_needs_a_step_that_is_clearly_the_same(steps):
    scenario = Scenario(["A", "A"], A=job(0, 1))
    scenario.redefine(steps)
    with pytest.raises(Invalid, match="Say at which step"):
        scenario.resume(1, latest=True)


@pytest.mark.parametrize("suspended", [False, True])
def test_a_resume_from_a_failure_sets_try_counts_back(suspended):
    scenario = Scenario([{"retry": ["A", "B"], "tries": 2}], B=job(1))
    if suspended:
        scenario.suspend(1)
    scenario.resume(1)
    assert scenario.play() == ("ABAB" + "BAB", FAILED)


def test_a_suspension_between_tries_keeps_the_count_and_the_delay():
    scenario = Scenario(SLOWLY, B=job(1))
    scenario.suspend(1)
    assert scenario.preview(1).steps == ["A", "B", "C"]
    scenario.resume(1)
    assert scenario.play() == ("AB", "waiting")
    assert scenario.play(let_time_pass=True) == ("ABABAB", FAILED)


@pytest.mark.parametrize(
    ("steps", "recovery", "ran"),
    [(SLOWLY, "stop", "ABBC"), (["B", "C"], "rerun repeatevery 0100", "BBC"), (["B", "C"], "stop after R", "BBC")],
)
def test_a_resume_at_the_step_where_it_stands_runs_that_step_now(steps, recovery, ran):
    scenario = Scenario(steps, B=job(HANGS, 0, recovery=recovery))
    scenario.suspend(1)
    scenario.end(scenario.last("B"), "abend", 1)
    scenario.resume(1, at="B")
    assert scenario.play() == (ran, OK)


def test_a_delay_that_ends_in_a_suspension_starts_nothing():
    scenario = Scenario(SLOWLY, B=job(1, 0))
    scenario.suspend(1)
    assert scenario.play(let_time_pass=True) == ("AB", "suspended")


def test_a_preview_says_why_the_order_would_fail_again():
    scenario = Scenario(["A", {"fail": "not today"}, "B"])
    assert [scenario.preview(1, **each).failure for each in ({}, {"at": "A"}, {"skip": True})] == ["not today"] * 2 + [
        ""
    ]


def test_a_preview_of_endless_tries_ends():
    scenario = Scenario(["A", {"retry": {"fail": "no"}, "tries": "unlimited"}], A=job(1))
    assert scenario.preview(1).cut


@pytest.mark.parametrize(("state", "code", "ran"), [("succ", 0, "A"), ("abend", 1, "ARA")])
def test_whatever_the_running_job_ends_with_the_order_is_then_suspended(state, code, ran):
    scenario = Scenario(["A"], A=job(HANGS, 0, recovery="rerun after R"))
    scenario.suspend(1)
    assert scenario.play() == ("A", "running")
    scenario.end(1, state, code)
    assert (scenario.play(), scenario.listed()) == (("A", "suspended"), [])
    scenario.resume(1)
    assert scenario.play() == (ran, OK)


def test_a_job_that_suspend_kills_runs_again_on_resume_and_uses_up_no_attempt():
    scenario = Scenario(["A"], A=job(HANGS, 1, 0, recovery="rerun"))
    scenario.suspend(1, kill=True)
    assert (scenario.play(), scenario.raised) == (("A", "suspended"), [])
    scenario.resume(1)
    assert scenario.play() == ("AAA", OK)


def test_no_catch_or_recovery_follows_a_cancel():
    scenario = Scenario([{"try": "A", "catch": "B"}], A=job(HANGS, recovery="rerun after R"))
    scenario.cancel(1, kill=False)
    assert scenario.play() == ("A", "running")
    with pytest.raises(WrongState, match="being cancelled"):
        scenario.suspend(1)
    scenario.end(1, "abend", 1)
    assert scenario.play() == ("A", CANCELLED)


def test_cancel_drops_delays():
    scenario = Scenario(SLOWLY, {"deadline": "1h"}, B=job(1))
    scenario.cancel(1)
    assert (scenario.outcome, scenario.orders[1].timed_waits) == (("AB", CANCELLED), {})


@pytest.mark.parametrize(
    ("steps", "recovery", "ran"),
    [
        (["B", "C"], "stop", "BC"),
        (["B", "C"], "rerun repeatevery 0005", "BC"),
        (["B", "C"], "stop after R", "BRC"),
        (SLOWLY, "stop", "ABC"),
    ],
)
def test_confirm_starts_the_successors(steps, recovery, ran):
    scenario = Scenario(steps, B=job(1, recovery=recovery), R=job(1))
    scenario.confirm(scenario.last("B"))
    assert scenario.play(let_time_pass=True) == (ran, OK)


@pytest.mark.parametrize("recovery", ["rerun", "continue", "stop after R"])
def test_a_run_that_no_longer_holds_its_order_cannot_be_confirmed(recovery):
    with pytest.raises(WrongState):
        Scenario(["A", "B"], A=job(1, recovery=recovery), B=job(1)).confirm(1)


def several(keys, *results):
    scenario = Scenario(["A"], keys, submit=False, A=job(*results))
    for _ in range(3):
        scenario.submit()
    return scenario


def states(scenario):
    scenario.play()
    return [scenario.stands(order) for order in scenario.orders]


def test_a_failed_or_suspended_order_holds_its_serial_line():
    scenario = several({"serial": True}, 1, 0)
    assert states(scenario) == [FAILED, "waiting", "waiting"]
    scenario.suspend(1)
    scenario.suspend(2)
    scenario.cancel(1)
    assert states(scenario) == [CANCELLED, "suspended", "waiting"]
    scenario.resume(2)
    assert states(scenario) == [CANCELLED, OK, OK]


def test_a_resume_does_not_jump_the_line_or_the_start_time():
    scenario = several({"serial": True}, 1, 0)
    for order in (3, scenario.submit(wait=60)):
        scenario.suspend(order)
        scenario.resume(order, at="A")
    assert states(scenario) == [FAILED, "waiting", "waiting", "pending"]


def test_a_failed_order_gives_up_its_place_and_queues_for_one_again():
    scenario = several({"max_parallel": 1}, 1, HANGS)
    assert states(scenario) == [FAILED, "running", "waiting"]
    scenario.resume(1)
    scenario.end(2, "succ", 0)
    assert states(scenario) == ["running", OK, "waiting"]


def test_a_deadline_counts_from_the_start_time_and_the_order_goes_on():
    scenario = Scenario(["A"], {"deadline": "1h"}, submit=False, A=job(HANGS))
    scenario.submit(wait=60)
    assert (scenario.play(), scenario.waits) == (("", "pending"), [60, 3660])
    assert (scenario.play(let_time_pass=True), scenario.raised) == (("A", "running"), ["final error"])


def test_a_run_that_comes_back_to_an_order_suspended_with_kill_is_stopped():
    scenario = Scenario(["A"], A=job("lost", 0))
    scenario.suspend(1, kill=True)
    assert scenario.take_back(1)
    assert (scenario.play(), scenario.runs[1].state) == (("A", "suspended"), "cancelled")


def test_the_latest_version_may_require_a_variable():
    scenario = Scenario(["A"], A=job(1, 0))
    scenario.redefine(["A"], {"variables": {"x": {"required": True}}})
    with pytest.raises(Invalid, match="requires the variable 'x'"):
        scenario.resume(1, latest=True)
    scenario.resume(1, latest=True, variables={"x": "given"})
    assert scenario.play() == ("AA", OK)
