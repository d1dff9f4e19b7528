"""Fork and for_each."""

import pytest

from orchestration.engine import forks
from orchestration.refusals import Invalid, WrongState

from .scene import CANCELLED, FAILED, HANGS, OK, Scene, job

FORK = {"fork": {"left": ["A", "B"], "right": "C"}}
JOINING = FORK | {"join_if_failed": True}
EACH = {"for_each": "shop", "in": "shops", "steps": "A"}
SHOPS = {"variables": {"shops": ["oslo", "rome", "bern"], "note": "first"}}


def test_a_failed_child_waits_and_is_resumed_within_its_branch():
    scene = Scene([{"try": FORK, "catch": "R"}, "D"], A=job(1, 0))
    left = scene.child("left")
    assert (scene.outcome, scene.stands(left), scene.stands(scene.child("right"))) == (("AC", "waiting"), FAILED, OK)
    for label in ("D", "C"):
        with pytest.raises(Invalid, match="outside this order's branch"):
            scene.resume(left, at=label)
    scene.resume(left, at="B")
    assert scene.play() == ("ACBD", OK)


def test_a_parent_is_not_resumed_inside_a_branch():
    with pytest.raises(Invalid, match="inside a branch"):
        Scene(["D", FORK], D=job(1)).resume(1, at="A")


def test_the_parent_adopts_a_cancelled_childs_outcome_and_repeats_only_that_branch():
    scene = Scene([FORK, "D"], A=job(1, 0))
    scene.cancel(scene.child("left"))
    assert (scene.outcome, scene.listed()) == (("AC", FAILED), [("fork#1", "workflow")])
    assert scene.preview(1).branches == {"fork#1": ["left"]}
    scene.resume(1)
    assert scene.play() == ("ACABD", OK)


@pytest.mark.parametrize(
    ("steps", "a", "ran", "end"),
    [
        ([JOINING, "D"], [1], "AC", FAILED),
        ([JOINING, "D"], ["lost"], "AC", "waiting"),
        ([{"try": JOINING, "catch": "R"}, "D"], [1], "ACRD", OK),
        ([{"retry": JOINING, "tries": 2}, "D"], [1, 0], "ACACBD", OK),
        ([{"fork": {"left": [{"finish": "successful"}, "A"], "right": "C"}}, "D"], [0], "CD", OK),
        ([{"fork": {"left": [{"finish": "failed"}, "A"], "right": "C"}}, "D"], [0], "C", FAILED),
    ],
)
def test_the_join(steps, a, ran, end):
    assert Scene(steps, A=job(*a)).outcome == (ran, end)


@pytest.mark.parametrize("fork", [FORK, {"fork": {"outer": FORK}, "join_if_failed": True}])
def test_retry_does_not_repeat_a_fork_whose_child_was_cancelled_but_try_catches_it(fork):
    scene = Scene([{"try": {"retry": fork, "tries": 3}, "catch": "R"}], A=job(1))
    scene.cancel(scene.child("left"))
    assert scene.play() == ("ACR", OK)


def test_a_child_gets_its_line_in_place_of_the_list_and_keeps_what_it_sets():
    scene = Scene([EACH], SHOPS, A=job({"state": "succ", "code": 0, "variables": {"note": "second"}}))
    assert scene.orders[scene.child("rome")].variables == {"shop": "rome", "note": "second"}
    assert (scene.outcome, scene.orders[1].variables["note"]) == (("AAA", OK), "first")


@pytest.mark.parametrize(
    ("shops", "branches", "end"),
    [("", [], OK), ("a\r\n\n \nb c\na", ["a", "b c", "a"], OK), ("x\n" * 10_001, [], FAILED)],
    ids=["none", "untidy", "too many"],
)
def test_one_child_a_line(shops, branches, end):
    scene = Scene([EACH], SHOPS, submit=False)
    scene.submit(shops=shops)
    assert (scene.play()[1], [child.branch for child in scene.children(1)]) == (end, branches)


def test_max_parallel_lets_the_next_child_in_when_one_ends_or_fails():
    scene = Scene([EACH | {"max_parallel": 1}], SHOPS, A=job(1, HANGS))
    assert [scene.stands(child.id) for child in scene.children(1)] == [FAILED, "running", "waiting"]


@pytest.mark.parametrize(("shops", "again"), [("oslo\nrome\nbern", ["rome"]), ("rome\noslo", ["rome", "oslo"])])
def test_a_resume_with_another_list_runs_all_of_it(shops, again):
    scene = Scene([EACH | {"join_if_failed": True}], SHOPS, A=job(0, 1, 0))
    scene.resume(1, variables={"shops": shops})
    assert [child.branch for child in scene.children(1)[3:]] == again


def test_a_new_version_keeps_what_a_half_made_for_each_has_done(monkeypatch):
    monkeypatch.setattr(forks, "CHUNK", 2)
    steps = [EACH | {"steps": {"finish": "successful"}}]
    scene = Scene(steps, SHOPS, submit=False)
    scene.suspend(scene.submit())
    scene.redefine([*steps, "B"], SHOPS)
    scene.resume(1, latest=True)
    assert (scene.play(), [child.branch for child in scene.children(1)]) == (("B", OK), ["oslo", "rome", "bern"])


def test_children_are_suspended_and_resumed_with_their_parent():
    scene = Scene([FORK, "D"], A=job(HANGS), C=job(1, 0))
    scene.suspend(1)
    assert (scene.stands(), scene.listed(scene.child("right"))) == ("waiting", [])
    scene.end(scene.last("A"), "succ", 0)
    assert [scene.stands(order) for order in scene.orders] == ["suspended"] * 3
    with pytest.raises(WrongState, match="open children"):
        scene.resume(1, skip=True)
    assert scene.preview(1).steps == ["fork#1", "D"]
    scene.resume(1)
    assert scene.play() == ("ACBCD", OK)


def test_a_suspended_child_stays_though_it_would_join_if_failed():
    scene = Scene([JOINING], A=job(HANGS))
    scene.suspend(scene.child("left"))
    scene.end(scene.last("A"), "abend", 1)
    assert scene.stands(scene.child("left")) == "suspended"


def test_children_are_cancelled_with_their_parent():
    scene = Scene([{"try": FORK, "catch": "R"}], A=job(HANGS), C=job(1))
    scene.cancel(1)
    assert (scene.play()[0], [scene.stands(order) for order in scene.orders]) == ("AC", [CANCELLED] * 3)


def test_a_child_may_be_resumed_alone_and_its_parent_stays_suspended():
    scene = Scene([FORK, "D"], A=job(1, 0))
    scene.suspend(1)
    scene.resume(scene.child("left"))
    assert scene.play() == ("ACAB", "suspended")


@pytest.mark.parametrize("fresh", [True, False])
def test_a_fresh_resume_reaches_the_suspended_children(fresh):
    scene = Scene([{"fork": {"outer": FORK}}], A=job(1, 0))
    scene.suspend(1)
    scene.resume(1, fresh=fresh)
    assert scene.play() == ("ACAB", OK)
    assert (scene.starts("A")[-1].context.restart is None) == fresh
