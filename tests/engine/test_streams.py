"""HCL's job streams."""

import pytest

from .scene import FAILED, HANGS, OK, Scene, job

DIAMOND = {"stream": {"A": {}, "B": "A", "C": "A", "D": ["B", "C"], "E": "C"}}
EITHER = {"stream": {"A": {}, "B": [{"job": "A", "if": "succ"}], "C": [{"job": "A", "if": ["abend", "fail"]}]}}


def suppressed(scene):
    return "".join(run.job for run in scene.runs_in("suppr"))


def test_a_stream_runs_on_beside_a_failure_and_resumes_only_that():
    scene = Scene([DIAMOND, "R"], B=job(1, 0))
    assert scene.outcome == ("ABCE", FAILED)
    scene.resume(1)
    assert scene.play() == ("ABCEBDR", OK)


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
    scene = Scene([EITHER], A=a)
    assert (scene.outcome, suppressed(scene)) == ((ran, end), suppr)


def test_a_lost_recovery_job_leaves_conditions_open():
    assert Scene([EITHER], A=job(1, recovery="stop after R"), R=job("lost")).outcome == ("AR", FAILED)


@pytest.mark.parametrize(("recovery", "ran", "suppr"), [("stop", "AE", "BCD"), ("continue", "ACED", "B")])
def test_plain_followers_of_a_suppressed_job_need_it_to_have_continue(recovery, ran, suppr):
    stream = {"A": {}, "B": [{"job": "A", "if": "abend"}], "C": "B", "D": "C", "E": [{"job": "B", "if": "suppr"}]}
    scene = Scene([{"stream": stream}], B=job(recovery=recovery))
    assert (scene.outcome, suppressed(scene)) == ((ran, OK), suppr)


def test_all_of_a_streams_failures_are_listed_until_each_is_dealt_with():
    scene = Scene([DIAMOND], B=job(1), C=job(1))
    assert scene.listed() == [("B", "run"), ("C", "run")]
    scene.confirm(scene.last("B"))
    assert (scene.outcome, scene.listed()) == (("ABC", FAILED), [("C", "run")])


@pytest.mark.parametrize(("action", "ran"), [("confirm", "ACB"), ("rerun", "ACAB")])
def test_followers_that_have_not_run_are_judged_again(action, ran):
    scene = Scene([EITHER], A=job(1, 0))
    getattr(scene, action)(scene.last("A"))
    assert scene.play() == (ran, OK)


def test_a_follower_that_a_suspension_held_back_is_judged_again():
    scene = Scene([EITHER], A=job(HANGS))
    scene.suspend(1)
    scene.end(1, "abend", 1)
    scene.confirm(1)
    scene.resume(1)
    assert (scene.play(), suppressed(scene)[-1]) == (("AB", OK), "C")


def test_no_job_starts_on_a_suppression_that_a_confirm_takes_back():
    stream = {"A": {}, "C": ["A", {"job": "B", "if": "suppr"}], "B": [{"job": "A", "if": "succ"}]}
    scene = Scene([{"stream": stream}], A=job(1))
    scene.confirm(1)
    assert scene.play() == ("AB", OK)


def test_a_job_is_rerun_while_the_rest_of_its_stream_runs():
    scene = Scene([DIAMOND], B=job(1, 0), C=job(HANGS))
    scene.rerun(scene.last("B"))
    assert scene.play() == ("ABCB", "running")


def test_a_failed_stream_is_caught_or_begun_again_whole():
    assert Scene([{"try": DIAMOND, "catch": "R"}], B=job(1)).outcome == ("ABCER", OK)
    assert Scene([{"retry": DIAMOND, "tries": 2}], B=job(1, 0)).outcome == ("ABCEABCDE", OK)


@pytest.mark.parametrize(("at", "then"), [("A", "ABCDE"), ("C", "CBED"), ("D", "D")])
def test_a_resume_at_a_member_runs_it_and_its_followers_and_passes_over_what_it_follows(at, then):
    scene = Scene([DIAMOND], B=job(1, 0))
    scene.resume(1, at=at)
    assert scene.play() == (f"ABCE{then}", OK)


def test_an_order_may_start_at_a_member():
    scene = Scene(["R", DIAMOND], submit=False)
    scene.submit(at="C")
    assert scene.play() == ("CDE", OK)


def test_a_new_version_keeps_what_has_succeeded_though_its_steps_are_named_anew():
    scene = Scene([DIAMOND], B=job(1, 0))
    scene.redefine([{"stream": DIAMOND["stream"] | {"R": "E"}}, "A"])
    scene.resume(1, latest=True)
    assert scene.play() == ("ABCEBRDA", OK)
