"""The `approve` step, and what does not get past it. `tests/operations` has who may answer."""

import pytest

from orchestration import language
from orchestration.engine import effects
from orchestration.refusals import Invalid, WrongState

from . import random_driver
from .invariants import check
from .scenario import FAILED, OK, Scenario, job
from .test_properties import driver_for, small_chunks  # noqa: F401 - a fixture
from .world import World

ASK = {"approve": "Pay $iban"}
KEYS = {"variables": {"iban": "one", "size": "small"}}
WAITING = "waiting"


def payment(steps, **jobs):
    return Scenario(steps, KEYS, **jobs)


def questions(scenario):
    return [each.text for each in scenario.seen(effects.Raise) if each.type == "approval"]


def approved(scenario, order=1):
    scenario.approve(order)
    return scenario.play()


def suspended(scenario):
    scenario.suspend(1)
    return scenario


def faults(steps):
    source = f"workflow: w\nvariables: {{iban: x}}\njobs: {{A: a, B: b}}\nsteps: {steps}"
    try:
        return [fault.message for _, fault in language.faults_among(language.read(source))]
    except language.Faults as error:
        return [fault.message for fault in error.faults]


def test_the_order_waits_for_a_yes():
    scenario = payment(["A", ASK, "B"])
    assert (scenario.outcome, questions(scenario)) == (("A", WAITING), ["Pay one"])
    assert approved(scenario) == ("AB", OK)


@pytest.mark.parametrize("end", [lambda scenario: scenario.reject(1), Scenario.fire])
def test_a_no_or_a_timeout_fails_the_step_and_a_resume_asks_again(end):
    scenario = payment([ASK | {"timeout": "2h"}, "B"])
    end(scenario)
    assert (scenario.play(), scenario.raised) == (("", FAILED), ["approval", "final error"])
    scenario.resume(1)
    assert (scenario.play(), len(questions(scenario))) == (("", WAITING), 2)


def test_a_catch_runs_after_a_no_and_a_retry_asks_again():
    scenario = payment([{"try": [{"retry": [ASK, "A"], "tries": 2}], "catch": ["C", {"finish": "failed"}]}, "B"])
    scenario.reject(1)
    assert (scenario.play(), len(questions(scenario))) == (("", WAITING), 2)
    scenario.reject(1)
    assert scenario.play() == ("C", "finished failed")


@pytest.mark.parametrize(
    ("steps", "fault"),
    [
        ("[{try: [{approve: ok}]}, B]", "would run without the approval"),
        ("[{retry: [{try: [{approve: ok}, A], catch: [A]}], tries: 2}, B]", "would run without the approval"),
        ("[{try: [{stream: {A: {approve: ok}}}]}, B]", "would run without the approval"),
        ("[{fork: {x: [{try: [{approve: ok}], catch: [{finish: successful}]}]}}, B]", "`finish: failed`"),
        ("[{approve: $nope}]", "unknown variable 'nope'"),
        ("[{approve: ok, by: []}]", "must not be empty"),
        ("[{stream: {A: {by: ann}}}]", "by belongs to an `approve`"),
        ("[{try: [{approve: ok}, A], catch: [B]}]", None),
        ("[{try: [{approve: ok}, A], catch: [{fail: no}]}, B]", None),
        ("[{stream: {A: {approve: $iban, by: [ann, bob], timeout: 1h}}}]", None),
    ],
)
def test_faults(steps, fault):
    assert [fault in each for each in faults(steps)] == ([True] if fault else [])


BIG = {"if": "size == 'big'", "then": [ASK]}


@pytest.mark.parametrize(
    ("steps", "at"),
    [
        (["A", ASK, "B"], "B"),
        (["A", BIG, "B"], "B"),
        (["A", BIG | {"else": ["B"]}], "B"),
        (["A", {"fork": {"x": [ASK]}}, "B"], "B"),
        (["A", {"stream": {"C": ASK, "B": "C"}}], "B"),
        (["A", {"stream": {"C": ASK, "B": []}}, "D"], "B"),
    ],
)
def test_no_order_starts_or_goes_on_behind_an_approval(steps, at):
    scenario = payment(steps, A=job(1))
    with pytest.raises(Invalid, match="past the approval"):
        scenario.submit(at)
    with pytest.raises(Invalid, match="past the approval"):
        scenario.resume(1, at=at)


@pytest.mark.parametrize("step", [ASK, {"stream": {"C": ASK}}, {"fork": {"x": [ASK]}, "join_if_failed": True}])
def test_neither_skip_nor_release_gets_past(step):
    scenario = payment([step, "B"])
    with pytest.raises(WrongState):
        scenario.release(1)
    with pytest.raises(Invalid, match="past the approval"):
        suspended(scenario).resume(1, skip=True)
    scenario.resume(1)
    scenario.reject(max(scenario.orders))
    for options in ({"skip": True}, {"at": "B"}):
        with pytest.raises(Invalid, match="past the approval"):
            scenario.resume(1, **options)


def test_the_end_of_a_catch_cannot_be_skipped():
    scenario = payment([{"try": [ASK, "A"], "catch": [{"fail": "no"}]}, "B"])
    scenario.reject(1)
    for options in ({"skip": True}, {"at": "A"}, {"at": "B"}):
        with pytest.raises(Invalid, match="past the approval"):
            scenario.resume(1, **options)


def test_behind_its_approval_an_order_moves_freely():
    scenario = payment([{"retry": [ASK, "A", "B"], "tries": 1}, "C", "D"], A=job(1), B=job(1), C=job(1))
    assert approved(scenario) == ("A", FAILED)
    for options in ({"skip": True}, {"at": "A"}, {"at": "C"}, {"skip": True, "variables": {"iban": "one"}}):
        scenario.resume(1, **options)
        scenario.play()
    assert (scenario.outcome, len(questions(scenario))) == (("ABACD", OK), 1)


def test_the_newest_version_must_keep_an_approval_that_is_still_ahead():
    scenario = suspended(payment([ASK, "B"]))
    for steps, at in ((["B"], "B"), ([ASK | {"self_approval": True}, "B"], ""), (["B", ASK | {"by": "x"}], "B")):
        scenario.redefine(steps, KEYS)
        with pytest.raises(Invalid, match="would not come to the approval"):
            scenario.resume(1, latest=True, at=at)
    scenario.redefine([ASK, "C"], KEYS)
    scenario.resume(1, latest=True)
    assert approved(scenario) == ("C", OK)


def test_a_change_is_asked_about_before_any_further_job():
    scenario = payment([ASK, "B"], B=job(1, 0))
    approved(scenario)
    scenario.resume(1, variables={"iban": "two"})
    assert scenario.play() == ("B", WAITING)
    assert questions(scenario)[-1] == "Pay two (asked again, because ann changed iban)"
    scenario.reject(1)
    scenario.resume(1)
    assert scenario.play() == ("B", WAITING)
    assert approved(scenario) == ("BB", OK)


def test_a_version_without_the_approval_still_asks_again():
    scenario = payment([ASK, "B"], B=job(1))
    approved(scenario)
    scenario.redefine(["B"], KEYS)
    scenario.resume(1, latest=True)
    assert scenario.play() == ("B", WAITING)
    assert approved(scenario) == ("BB", OK)


def test_a_change_asks_what_an_if_had_waived():
    scenario = payment([BIG, "B"], B=job(1, 0))
    assert (scenario.outcome, questions(scenario)) == (("B", FAILED), [])
    scenario.resume(1, variables={"size": "big"})
    assert scenario.play() == ("B", WAITING)


def test_going_back_before_the_approval_asks_once():
    scenario = payment(["A", ASK, "B"], B=job(1, 0))
    approved(scenario)
    scenario.resume(1, at="A", variables={"iban": "two"})
    scenario.play()
    assert (approved(scenario), questions(scenario)) == (("ABAB", OK), ["Pay one", "Pay two"])


def test_a_changed_callee_asks_its_callers_question_with_its_own_values():
    callee = {"workflow": "send", "variables": {"iban": ""}, "jobs": {"B": "b"}, "steps": ["B"]}
    steps = [{"approve": "Pay $$5 ($size) to $iban"}, {"call": "send", "variables": {"iban": "$iban"}}]
    world = World({"workflow": "pay", "steps": steps, **KEYS}, callees=[callee])
    world.approve(world.submit())
    world.end(1, "abend", 1)
    with pytest.raises(WrongState, match="open children"):
        suspended(world).resume(1, variables={"iban": "two"})
    world.resume(2, variables={"iban": "two"})
    asked = [each.text for _, each in world.effects if isinstance(each, effects.Raise) and each.type == "approval"]
    assert (asked[-1], world.runs_in("ready")) == ("Pay $5 (small) to two (asked again, because ann changed iban)", [])


def test_a_value_from_another_branch_is_asked_about_after_the_join():
    scenario = payment([{"fork": {"x": [ASK], "y": ["A"]}, "returns": "iban"}, "B"], A=job(1, 0))
    scenario.approve(scenario.child("x"))
    scenario.resume(scenario.child("y"), variables={"iban": "two"})
    assert (scenario.play(), scenario.orders[1].state.submitters) == (("AA", WAITING), ["ann"])
    assert approved(scenario) == ("AAB", OK)


def test_a_streams_job_asks_once_its_turn_has_come_and_no_follower_runs_after_a_no():
    stream = {"A": [], "B": {"follows": "A", **ASK}, "C": {"follows": {"job": "B", "if": "fail"}}, "D": []}
    scenario = payment([{"stream": stream}], B=job(1, 0))
    assert (scenario.outcome, scenario.asked(1)) == (("AD", WAITING), ["B"])
    scenario.reject(1)
    assert scenario.play() == ("AD", FAILED)
    scenario.resume(1)
    assert approved(scenario) == ("ADB", FAILED)
    scenario.resume(1)
    assert (scenario.play(), len(questions(scenario))) == (("ADBB", OK), 2)


def test_a_preview_goes_through_approvals():
    scenario = payment([ASK, "A", ASK | {"label": "second"}, "B"], A=job(1))
    approved(scenario)
    seen = scenario.preview(1, variables={"iban": "two"})
    assert (seen.steps, seen.waits, seen.conditions) == (["A", "B"], ["approval"], {"second": "an approval"})


def test_the_invariants_hold_with_approvals_anywhere():
    for seed in random_driver.seeds(60):
        driver = driver_for(seed, time_limits=seed % 4 == 0)
        for definition in driver.definitions:
            random_driver.add_approvals(driver.rng, definition["steps"])
            driver.world.define(definition)
        driver.moves += [driver.end_a_wait] * 4
        for _ in range(150):
            driver.move()
            check(driver.world)
