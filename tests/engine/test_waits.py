"""A `wait` as a step and in a stream: its limits, and what an operator can do about it."""

import pytest

from orchestration.engine import effects, events
from orchestration.engine.waits import WaitKind
from orchestration.refusals import WrongState

from .scenario import FAILED, OK, Scenario, job

X, Y = {"event": "x"}, {"event": "y"}


def awaited(scenario, order=1):
    return sorted(f"{kind} {key}" for kind, key in scenario.orders[order].waits)


def meet(scenario, key, **found):
    scenario.apply(scenario.orders[1], events.ConditionMet(key, **found))
    return scenario.play()


def strike(scenario, kind, step="w"):
    scenario.apply(scenario.orders[1], events.WaitOver(kind, step))
    return scenario.play()


def test_all_conditions_must_be_met_and_no_place_is_held_meanwhile():
    scenario = Scenario([{"wait": [X, Y], "label": "w"}, "A"], {"max_parallel": 1})
    assert not scenario.orders[1].state.has_place
    assert meet(scenario, "w/1") == ("", "waiting")
    assert awaited(scenario) == ["event w/0"]
    assert meet(scenario, "w/0") == ("A", OK)


def test_a_deadline_raises_an_error_and_the_order_waits_on():
    scenario = Scenario([{"wait": [X, Y], "deadline": "1h", "label": "w"}, "A"])
    meet(scenario, "w/0")
    assert strike(scenario, WaitKind.WAIT_DEADLINE) == ("", "waiting")
    (error,) = scenario.seen(effects.Raise)
    assert (error.text, error.final) == ("Past its deadline (1h), and still waiting for the event y", True)


def test_a_timeout_can_be_caught():
    scenario = Scenario([{"try": [{"wait": X, "timeout": "1h", "label": "w"}, "A"], "catch": "B"}])
    assert strike(scenario, WaitKind.WAIT_TIMEOUT) == ("B", OK)
    assert scenario.raised == ["error"]


@pytest.mark.parametrize(("timeout", "again"), [("1h", ["wait_timeout w"]), ("05:00", [])])
def test_a_resume_waits_for_what_was_missing_and_a_clock_time_strikes_once(timeout, again):
    scenario = Scenario([{"wait": [X, Y], "timeout": timeout, "label": "w"}, "A"])
    meet(scenario, "w/0")
    assert strike(scenario, WaitKind.WAIT_TIMEOUT) == ("", FAILED)
    assert (scenario.listed(), awaited(scenario)) == ([("w", "workflow")], [])
    assert scenario.preview(1).conditions == {"w": "the event y"}
    scenario.resume(1)
    assert awaited(scenario) == ["event w/1", *again]


def test_a_retry_waits_for_everything_anew():
    scenario = Scenario([{"retry": [{"wait": [X, Y], "timeout": "1h", "label": "w"}], "tries": 2}])
    meet(scenario, "w/0")
    strike(scenario, WaitKind.WAIT_TIMEOUT)
    assert awaited(scenario) == ["event w/0", "event w/1", "wait_timeout w"]


def test_a_new_version_with_other_conditions_waits_for_all_of_them():
    scenario = Scenario([{"wait": [X, Y], "label": "w"}])
    meet(scenario, "w/0")
    scenario.suspend(1)
    scenario.redefine([{"wait": [{"command": "true"}, Y], "label": "w"}])
    scenario.resume(1, latest=True)
    assert awaited(scenario) == ["command w/0", "event w/1"]


def test_a_release_passes_one_wait_and_nothing_else():
    scenario = Scenario([{"wait": X}, {"wait": Y}, "A"])
    scenario.release(1)
    assert (scenario.play(), awaited(scenario)) == (("", "waiting"), ["event wait#2/0"])
    with pytest.raises(WrongState, match="does not wait at wait#1, but at wait#2"):
        scenario.release(1, "wait#1")
    scenario.suspend(1)
    scenario.release(1)
    assert scenario.play() == ("", "suspended")
    with pytest.raises(WrongState, match="does not stand at a `wait`"):
        scenario.release(1)


def test_a_streams_job_begins_to_wait_when_those_that_it_follows_are_done():
    scenario = Scenario([{"stream": {"A": {"wait": X}, "B": {"follows": "A", "wait": Y}, "C": None}}])
    assert (scenario.outcome, awaited(scenario)) == (("C", "waiting"), ["event A/0"])
    scenario.release(1)
    assert (scenario.play(), awaited(scenario)) == (("CA", "waiting"), ["event B/0"])
    assert meet(scenario, "B/0") == ("CAB", OK)


def test_a_streams_job_that_has_passed_its_wait_is_resumed_without_it():
    scenario = Scenario([{"stream": {"A": {"wait": X}}}], A=job(1, 0))
    assert meet(scenario, "A/0") == ("A", FAILED)
    scenario.resume(1)
    assert scenario.play() == ("AA", OK)


def test_a_streams_job_that_timed_out_could_not_start_and_can_be_released():
    stream = {"A": {"wait": X, "timeout": "1h"}, "B": "A", "C": {"follows": {"job": "A", "if": "fail"}}}
    scenario = Scenario([{"stream": stream}])
    assert strike(scenario, WaitKind.WAIT_TIMEOUT, "A") == ("C", FAILED)
    scenario.release(1)
    assert (scenario.play(), scenario.listed()) == (("CAB", OK), [])


def test_files_set_their_variable():
    scenario = Scenario([{"wait": {"file": "/in/*", "set": "path"}, "label": "w"}], {"variables": {"path": ""}})
    meet(scenario, "w/0", found="/in/a\n/in/b")
    assert scenario.orders[1].variables == {"path": "/in/a\n/in/b"}
