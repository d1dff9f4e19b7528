"""The options of suspend, resume, cancel, confirm and rerun; and when orders get their turn."""

import pytest

from orchestration.refusals import Invalid, WrongState

from .scene import CANCELLED, FAILED, HANGS, OK, Scene, job

SLOWLY = [{"retry": ["A", "B"], "tries": 3, "delays": "1m"}, "C"]


@pytest.mark.parametrize(
    ("options", "then"), [({}, "BCD"), ({"at": "A"}, "ABCD"), ({"at": "last"}, "D"), ({"skip": True}, "CD")]
)
def test_resume_at_the_same_an_earlier_or_a_later_step(options, then):
    scene = Scene(["A", "B", "C", {"job": "D", "label": "last"}], B=job(1, 0))
    assert "".join(scene.preview(1, **options).steps).replace("last", "D") == then
    scene.resume(1, **options)
    assert (scene.play(), scene.listed()) == ((f"AB{then}", OK), [])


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
        Scene([{"job": "A", "label": "load"}], {"variables": {"x": ""}}, A=job(1)).resume(1, **options)


def test_resume_with_new_variables():
    scene = Scene([{"if": "int(x) > 1", "then": "A"}], {"variables": {"x": "many"}})
    scene.resume(1, variables={"x": "2"})
    assert scene.play() == ("A", OK)


def test_an_order_keeps_its_version_until_it_is_resumed_on_the_latest():
    scene = Scene(["A", "B"], B=job(1))
    scene.redefine(["D", "B", "C"], {"variables": {"x": "new"}}, B=job(1, 1, 0))
    scene.resume(1)
    assert scene.play() == ("ABB", FAILED)
    scene.resume(1, latest=True)
    assert (scene.play(), scene.orders[1].variables) == (("ABBBC", OK), {"x": "new"})


@pytest.mark.parametrize("steps", [["B"], ["A", "A", "A"], [{"fork": {"left": ["A", "A"]}}]])
def test_the_latest_version_needs_a_step_that_is_clearly_the_same(steps):
    scene = Scene(["A", "A"], A=job(0, 1))
    scene.redefine(steps)
    with pytest.raises(Invalid, match="Say at which step"):
        scene.resume(1, latest=True)


@pytest.mark.parametrize("suspended", [False, True])
def test_a_resume_from_a_failure_sets_try_counts_back(suspended):
    scene = Scene([{"retry": ["A", "B"], "tries": 2}], B=job(1))
    if suspended:
        scene.suspend(1)
    scene.resume(1)
    assert scene.play() == ("ABAB" + "BAB", FAILED)


def test_a_suspension_between_tries_keeps_the_count_and_the_delay():
    scene = Scene(SLOWLY, B=job(1))
    scene.suspend(1)
    assert scene.preview(1).steps == ["A", "B", "C"]
    scene.resume(1)
    assert scene.play() == ("AB", "waiting")
    assert scene.play(timers=True) == ("ABABAB", FAILED)


@pytest.mark.parametrize(
    ("steps", "recovery", "ran"),
    [(SLOWLY, "stop", "ABBC"), (["B", "C"], "rerun repeatevery 0100", "BBC"), (["B", "C"], "stop after R", "BBC")],
)
def test_a_resume_at_the_step_where_it_stands_runs_that_step_now(steps, recovery, ran):
    scene = Scene(steps, B=job(HANGS, 0, recovery=recovery))
    scene.suspend(1)
    scene.end(scene.last("B"), "abend", 1)
    scene.resume(1, at="B")
    assert scene.play() == (ran, OK)


def test_a_delay_that_ends_in_a_suspension_starts_nothing():
    scene = Scene(SLOWLY, B=job(1, 0))
    scene.suspend(1)
    assert scene.play(timers=True) == ("AB", "suspended")


def test_a_preview_says_why_the_order_would_fail_again():
    scene = Scene(["A", {"fail": "not today"}, "B"])
    assert [scene.preview(1, **each).failure for each in ({}, {"at": "A"}, {"skip": True})] == ["not today"] * 2 + [""]


def test_a_preview_of_endless_tries_ends():
    scene = Scene(["A", {"retry": {"fail": "no"}, "tries": "unlimited"}], A=job(1))
    assert scene.preview(1).cut


@pytest.mark.parametrize(("state", "code", "ran"), [("succ", 0, "A"), ("abend", 1, "ARA")])
def test_whatever_the_running_job_ends_with_the_order_is_then_suspended(state, code, ran):
    scene = Scene(["A"], A=job(HANGS, 0, recovery="rerun after R"))
    scene.suspend(1)
    assert scene.play() == ("A", "running")
    scene.end(1, state, code)
    assert (scene.play(), scene.listed()) == (("A", "suspended"), [])
    scene.resume(1)
    assert scene.play() == (ran, OK)


def test_a_job_that_suspend_kills_runs_again_on_resume_and_uses_up_no_attempt():
    scene = Scene(["A"], A=job(HANGS, 1, 0, recovery="rerun"))
    scene.suspend(1, kill=True)
    assert (scene.play(), scene.raised) == (("A", "suspended"), [])
    scene.resume(1)
    assert scene.play() == ("AAA", OK)


def test_no_catch_or_recovery_follows_a_cancel():
    scene = Scene([{"try": "A", "catch": "B"}], A=job(HANGS, recovery="rerun after R"))
    scene.cancel(1, kill=False)
    assert scene.play() == ("A", "running")
    with pytest.raises(WrongState, match="being cancelled"):
        scene.suspend(1)
    scene.end(1, "abend", 1)
    assert scene.play() == ("A", CANCELLED)


def test_cancel_drops_timers():
    scene = Scene(SLOWLY, {"deadline": "1h"}, B=job(1))
    scene.cancel(1)
    assert (scene.outcome, scene.orders[1].timers) == (("AB", CANCELLED), {})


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
    scene = Scene(steps, B=job(1, recovery=recovery), R=job(1))
    scene.confirm(scene.last("B"))
    assert scene.play(timers=True) == (ran, OK)


@pytest.mark.parametrize("recovery", ["rerun", "continue", "stop after R"])
def test_a_run_that_no_longer_holds_its_order_cannot_be_confirmed(recovery):
    with pytest.raises(WrongState):
        Scene(["A", "B"], A=job(1, recovery=recovery), B=job(1)).confirm(1)


def several(keys, *results):
    scene = Scene(["A"], keys, submit=False, A=job(*results))
    for _ in range(3):
        scene.submit()
    return scene


def states(scene):
    scene.play()
    return [scene.stands(order) for order in scene.orders]


def test_a_failed_or_suspended_order_holds_its_serial_line():
    scene = several({"serial": True}, 1, 0)
    assert states(scene) == [FAILED, "waiting", "waiting"]
    scene.suspend(1)
    scene.suspend(2)
    scene.cancel(1)
    assert states(scene) == [CANCELLED, "suspended", "waiting"]
    scene.resume(2)
    assert states(scene) == [CANCELLED, OK, OK]


def test_a_resume_does_not_jump_the_line_or_the_start_time():
    scene = several({"serial": True}, 1, 0)
    for order in (3, scene.submit(wait=60)):
        scene.suspend(order)
        scene.resume(order, at="A")
    assert states(scene) == [FAILED, "waiting", "waiting", "pending"]


def test_a_failed_order_gives_up_its_place_and_queues_for_one_again():
    scene = several({"max_parallel": 1}, 1, HANGS)
    assert states(scene) == [FAILED, "running", "waiting"]
    scene.resume(1)
    scene.end(2, "succ", 0)
    assert states(scene) == ["running", OK, "waiting"]


def test_a_deadline_counts_from_the_start_time_and_the_order_goes_on():
    scene = Scene(["A"], {"deadline": "1h"}, submit=False, A=job(HANGS))
    scene.submit(wait=60)
    assert (scene.play(), scene.waits) == (("", "pending"), [60, 3660])
    assert (scene.play(timers=True), scene.raised) == (("A", "running"), ["final error"])


def test_a_run_that_comes_back_to_an_order_suspended_with_kill_is_stopped():
    scene = Scene(["A"], A=job("lost", 0))
    scene.suspend(1, kill=True)
    assert scene.take_back(1)
    assert (scene.play(), scene.runs[1].state) == (("A", "suspended"), "cancelled")


def test_the_latest_version_may_require_a_variable():
    scene = Scene(["A"], A=job(1, 0))
    scene.redefine(["A"], {"variables": {"x": {"required": True}}})
    with pytest.raises(Invalid, match="requires the variable 'x'"):
        scene.resume(1, latest=True)
    scene.resume(1, latest=True, variables={"x": "given"})
    assert scene.play() == ("AA", OK)
