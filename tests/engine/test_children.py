"""Fork and for_each."""

import pytest

from orchestration.engine import forks
from orchestration.refusals import Invalid, WrongState

from .scenario import CANCELLED, FAILED, HANGS, OK, Scenario, job

FORK = {"fork": {"left": ["A", "B"], "right": "C"}}
JOINING = FORK | {"join_if_failed": True}
EACH = {"for_each": "shop", "in": "shops", "steps": "A"}
SHOPS = {"variables": {"shops": ["oslo", "rome", "bern"], "note": "first"}}


def test_a_failed_child_waits_and_is_resumed_within_its_branch():
    scenario = Scenario([{"try": FORK, "catch": "R"}, "D"], A=job(1, 0))
    left = scenario.child("left")
    assert (scenario.outcome, scenario.stands(left), scenario.stands(scenario.child("right"))) == (
        ("AC", "waiting"),
        FAILED,
        OK,
    )
    for label in ("D", "C"):
        with pytest.raises(Invalid, match="outside this order's branch"):
            scenario.resume(left, at=label)
    scenario.resume(left, at="B")
    assert scenario.play() == ("ACBD", OK)


def test_a_parent_is_not_resumed_inside_a_branch():
    with pytest.raises(Invalid, match="inside a branch"):
        Scenario(["D", FORK], D=job(1)).resume(1, at="A")


def test_the_parent_adopts_a_cancelled_childs_outcome_and_repeats_only_that_branch():
    scenario = Scenario([FORK, "D"], A=job(1, 0))
    scenario.cancel(scenario.child("left"))
    assert (scenario.outcome, scenario.listed()) == (("AC", FAILED), [("fork#1", "workflow")])
    assert scenario.preview(1).branches == {"fork#1": ["left"]}
    scenario.resume(1)
    assert scenario.play() == ("ACABD", OK)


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
    assert Scenario(steps, A=job(*a)).outcome == (ran, end)


@pytest.mark.parametrize("fork", [FORK, {"fork": {"outer": FORK}, "join_if_failed": True}])
def test_retry_does_not_repeat_a_fork_whose_child_was_cancelled_but_try_catches_it(fork):
    scenario = Scenario([{"try": {"retry": fork, "tries": 3}, "catch": "R"}], A=job(1))
    scenario.cancel(scenario.child("left"))
    assert scenario.play() == ("ACR", OK)


def test_a_child_gets_its_line_in_place_of_the_list_and_keeps_what_it_sets():
    scenario = Scenario([EACH], SHOPS, A=job({"state": "succ", "code": 0, "variables": {"note": "second"}}))
    assert scenario.orders[scenario.child("rome")].variables == {"shop": "rome", "note": "second"}
    assert (scenario.outcome, scenario.orders[1].variables["note"]) == (("AAA", OK), "first")


@pytest.mark.parametrize(
    ("shops", "branches", "end"),
    [("", [], OK), ("a\r\n\n \nb c\na", ["a", "b c", "a"], OK), ("x\n" * 10_001, [], FAILED)],
    ids=["none", "untidy", "too many"],
)
def test_one_child_a_line(shops, branches, end):
    scenario = Scenario([EACH], SHOPS, submit=False)
    scenario.submit(shops=shops)
    assert (scenario.play()[1], [child.branch for child in scenario.children(1)]) == (end, branches)


def test_max_parallel_lets_the_next_child_in_when_one_ends_or_fails():
    scenario = Scenario([EACH | {"max_parallel": 1}], SHOPS, A=job(1, HANGS))
    assert [scenario.stands(child.id) for child in scenario.children(1)] == [FAILED, "running", "waiting"]


@pytest.mark.parametrize(("shops", "again"), [("oslo\nrome\nbern", ["rome"]), ("rome\noslo", ["rome", "oslo"])])
def test_a_resume_with_another_list_runs_all_of_it(shops, again):
    scenario = Scenario([EACH | {"join_if_failed": True}], SHOPS, A=job(0, 1, 0))
    scenario.resume(1, variables={"shops": shops})
    assert [child.branch for child in scenario.children(1)[3:]] == again


def test_a_new_version_keeps_what_a_half_made_for_each_has_done(monkeypatch):
    monkeypatch.setattr(forks, "CHUNK", 2)
    steps = [EACH | {"steps": {"finish": "successful"}}]
    scenario = Scenario(steps, SHOPS, submit=False)
    scenario.suspend(scenario.submit())
    scenario.redefine([*steps, "B"], SHOPS)
    scenario.resume(1, latest=True)
    assert (scenario.play(), [child.branch for child in scenario.children(1)]) == (("B", OK), ["oslo", "rome", "bern"])


def test_children_are_suspended_and_resumed_with_their_parent():
    scenario = Scenario([FORK, "D"], A=job(HANGS), C=job(1, 0))
    scenario.suspend(1)
    assert (scenario.stands(), scenario.listed(scenario.child("right"))) == ("waiting", [])
    scenario.end(scenario.last("A"), "succ", 0)
    assert [scenario.stands(order) for order in scenario.orders] == ["suspended"] * 3
    with pytest.raises(WrongState, match="open children"):
        scenario.resume(1, skip=True)
    assert scenario.preview(1).steps == ["fork#1", "D"]
    scenario.resume(1)
    assert scenario.play() == ("ACBCD", OK)


def test_a_suspended_child_stays_though_it_would_join_if_failed():
    scenario = Scenario([JOINING], A=job(HANGS))
    scenario.suspend(scenario.child("left"))
    scenario.end(scenario.last("A"), "abend", 1)
    assert scenario.stands(scenario.child("left")) == "suspended"


def test_children_are_cancelled_with_their_parent():
    scenario = Scenario([{"try": FORK, "catch": "R"}], A=job(HANGS), C=job(1))
    scenario.cancel(1)
    assert (scenario.play()[0], [scenario.stands(order) for order in scenario.orders]) == ("AC", [CANCELLED] * 3)


def test_a_child_may_be_resumed_alone_and_its_parent_stays_suspended():
    scenario = Scenario([FORK, "D"], A=job(1, 0))
    scenario.suspend(1)
    scenario.resume(scenario.child("left"))
    assert scenario.play() == ("ACAB", "suspended")


@pytest.mark.parametrize("fresh", [True, False])
def test_a_fresh_resume_reaches_the_suspended_children(fresh):
    scenario = Scenario([{"fork": {"outer": FORK}}], A=job(1, 0))
    scenario.suspend(1)
    scenario.resume(1, fresh=fresh)
    assert scenario.play() == ("ACAB", OK)
    assert (scenario.starts("A")[-1].context.restart is None) == fresh
