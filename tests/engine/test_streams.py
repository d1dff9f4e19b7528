"""HCL's job streams."""

import pytest

from .scenario import FAILED, HANGS, OK, Scenario, job

DIAMOND = {"stream": {"A": {}, "B": "A", "C": "A", "D": ["B", "C"], "E": "C"}}
EITHER = {"stream": {"A": {}, "B": [{"job": "A", "if": "succ"}], "C": [{"job": "A", "if": ["abend", "fail"]}]}}


def suppressed(scenario):
    return "".join(run.job for run in scenario.runs_in("suppr"))


def test_a_stream_runs_on_beside_a_failure_and_resumes_only_that():
    scenario = Scenario([DIAMOND, "R"], B=job(1, 0))
    assert scenario.outcome == ("ABCE", FAILED)
    scenario.resume(1)
    assert scenario.play() == ("ABCEBDR", OK)


@pytest.mark.parametrize(
    ("a", "ran", "suppr", "end"),
    [
        (job(0), "AB", "C", OK),
        (job(1), "AC", "B", FAILED),
        (job("fail", recovery="continue"), "AC", "B", OK),
        (job(1, 0, recovery="rerun"), "AAB", "C", OK),
        (job(1, recovery="stop after R"), "ARC", "B", OK),
        (job("lost"), "A", "", FAILED),
    ],
)
def test_a_condition_is_judged_by_the_last_state_once_recovery_is_over(a, ran, suppr, end):
    scenario = Scenario([EITHER], A=a)
    assert (scenario.outcome, suppressed(scenario)) == ((ran, end), suppr)


def test_a_lost_recovery_job_leaves_conditions_open():
    assert Scenario([EITHER], A=job(1, recovery="stop after R"), R=job("lost")).outcome == ("AR", FAILED)


@pytest.mark.parametrize(("recovery", "ran", "suppr"), [("stop", "AE", "BCD"), ("continue", "ACED", "B")])
def test_plain_followers_of_a_suppressed_job_need_it_to_have_continue(recovery, ran, suppr):
    stream = {"A": {}, "B": [{"job": "A", "if": "abend"}], "C": "B", "D": "C", "E": [{"job": "B", "if": "suppr"}]}
    scenario = Scenario([{"stream": stream}], B=job(recovery=recovery))
    assert (scenario.outcome, suppressed(scenario)) == ((ran, OK), suppr)


def test_all_of_a_streams_failures_are_listed_until_each_is_dealt_with():
    scenario = Scenario([DIAMOND], B=job(1), C=job(1))
    assert scenario.listed() == [("B", "run"), ("C", "run")]
    scenario.confirm(scenario.last("B"))
    assert (scenario.outcome, scenario.listed()) == (("ABC", FAILED), [("C", "run")])


@pytest.mark.parametrize(("action", "ran"), [("confirm", "ACB"), ("rerun", "ACAB")])
def test_followers_that_have_not_run_are_judged_again(action, ran):
    scenario = Scenario([EITHER], A=job(1, 0))
    getattr(scenario, action)(scenario.last("A"))
    assert scenario.play() == (ran, OK)


def test_a_follower_that_a_suspension_held_back_is_judged_again():
    scenario = Scenario([EITHER], A=job(HANGS))
    scenario.suspend(1)
    scenario.end(1, "abend", 1)
    scenario.confirm(1)
    scenario.resume(1)
    assert (scenario.play(), suppressed(scenario)[-1]) == (("AB", OK), "C")


def test_no_job_starts_on_a_suppression_that_a_confirm_takes_back():
    stream = {"A": {}, "C": ["A", {"job": "B", "if": "suppr"}], "B": [{"job": "A", "if": "succ"}]}
    scenario = Scenario([{"stream": stream}], A=job(1))
    scenario.confirm(1)
    assert scenario.play() == ("AB", OK)


def test_a_job_is_rerun_while_the_rest_of_its_stream_runs():
    scenario = Scenario([DIAMOND], B=job(1, 0), C=job(HANGS))
    scenario.rerun(scenario.last("B"))
    assert scenario.play() == ("ABCB", "running")


def test_a_failed_stream_is_caught_or_begun_again_whole():
    assert Scenario([{"try": DIAMOND, "catch": "R"}], B=job(1)).outcome == ("ABCER", OK)
    assert Scenario([{"retry": DIAMOND, "tries": 2}], B=job(1, 0)).outcome == ("ABCEABCDE", OK)


@pytest.mark.parametrize(("at", "then"), [("A", "ABCDE"), ("C", "CBED"), ("D", "D")])
def test_a_resume_at_a_member_runs_it_and_its_followers_and_passes_over_what_it_follows(at, then):
    scenario = Scenario([DIAMOND], B=job(1, 0))
    scenario.resume(1, at=at)
    assert scenario.play() == (f"ABCE{then}", OK)


def test_an_order_may_start_at_a_member():
    scenario = Scenario(["R", DIAMOND], submit=False)
    scenario.submit(at="C")
    assert scenario.play() == ("CDE", OK)


def test_a_new_version_keeps_what_has_succeeded_though_its_steps_are_named_anew():
    scenario = Scenario([DIAMOND], B=job(1, 0))
    scenario.redefine([{"stream": DIAMOND["stream"] | {"R": "E"}}, "A"])
    scenario.resume(1, latest=True)
    assert scenario.play() == ("ABCEBRDA", OK)
