"""When a run is a restart, and what it then gets."""

import pytest

from .scenario import Scenario, job

HALF = {"state": "abend", "code": 1, "checkpoint": "half"}
STREAM = {"stream": ["A", "C"]}


def checkpoints(scenario):
    """For each run of A: False if it is no restart, else its checkpoint."""
    return [bool(start.context.restart) and start.context.restart.checkpoint for start in scenario.starts("A")]


def test_a_checkpoint_lasts_through_restarts_and_recovery_jobs_until_it_is_replaced():
    scenario = Scenario(
        ["A"], A=job(1, HALF, 1, HALF | {"checkpoint": "most"}, 0, recovery="rerun for 9 attempts after R")
    )
    assert checkpoints(scenario) == [False, None, "half", "half", "most"]


@pytest.mark.parametrize(
    ("block", "keeps", "expected"),
    [
        (["A"], False, "half"),
        ([{"if": "try_count > 5", "then": "B"}, "A"], False, "half"),
        (["B", "A"], False, False),
        (["B", "A"], True, "half"),
        ([{"fork": {"left": "B"}}, "A"], False, False),
        ([{"stream": ["B"]}, "A"], False, False),
        ([STREAM], False, "half"),
        (["B", STREAM], False, False),
        (["B", STREAM], True, "half"),
    ],
)
def test_another_step_in_between_ends_a_restart(block, keeps, expected):
    scenario = Scenario([{"retry": block, "tries": 2}], A=job(HALF, 0, keep_checkpoint=keeps))
    assert checkpoints(scenario) == [False, expected]


def test_a_success_ends_a_restart():
    scenario = Scenario([{"retry": ["A", "B"], "tries": 3}], A=job(HALF, 0, keep_checkpoint=True), B=job(1, 0))
    assert checkpoints(scenario) == [False, "half", False]


def test_the_same_job_in_another_step_is_no_restart():
    assert checkpoints(Scenario(["A", "A"], A=job(HALF, 0, recovery="continue"))) == [False, False]


@pytest.mark.parametrize("step", ["A", STREAM])
@pytest.mark.parametrize(("fresh", "expected"), [(False, "half"), (True, False)])
def test_a_resume_is_a_restart_unless_it_is_fresh(step, fresh, expected):
    scenario = Scenario([step], A=job(HALF, 0))
    foreseen = scenario.preview(1, fresh=fresh)
    scenario.resume(1, fresh=fresh)
    assert checkpoints(scenario) == [False, expected]
    assert (foreseen.restart and foreseen.checkpoint) == expected


@pytest.mark.parametrize("step", ["A", STREAM])
def test_a_fresh_resume_reaches_a_try_that_is_still_to_come(step):
    scenario = Scenario([{"retry": [step], "tries": 2, "delays": "1m"}], A=job(HALF, 0))
    scenario.suspend(1)
    scenario.resume(1, fresh=True)
    scenario.play(let_time_pass=True)
    assert checkpoints(scenario) == [False, False]


@pytest.mark.parametrize(("reset", "active"), [(False, {"taken": "by run 1"}), (True, {})])
def test_a_restart_keeps_its_active_variables_unless_they_are_reset(reset, active):
    scenario = Scenario(["A"], A=job(1, 0, recovery={"on_failure": "restart", "reset_variables": reset}))
    assert scenario.starts("A")[1].context.restart.active == active
