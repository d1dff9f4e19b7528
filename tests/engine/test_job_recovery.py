"""A job's own recovery: HCL's options and ActiveBatch's restarts."""

import pytest

from orchestration.engine import effects

from .scenario import FAILED, HANGS, OK, Scenario, job


@pytest.mark.parametrize(
    ("recovery", "a", "r", "ran", "end"),
    [
        ("stop", [1], [0], "A", FAILED),
        ("continue", [1], [0], "AB", OK),
        ("rerun", [1, 0], [0], "AAB", OK),
        ("rerun", [1], [0], "AA", FAILED),
        ("rerun for 3 attempts", [1], [0], "AAAA", FAILED),
        ("stop after R", [1], [0], "ARB", OK),
        ("stop after R", [1], [1], "AR", FAILED),
        ("continue after R", [1], [0], "ARB", OK),
        ("continue after R", [1], [1], "ARB", OK),
        ("continue after R", [1], ["fail"], "AR", FAILED),
        ("continue after R", [1], ["lost"], "AR", FAILED),
        ("rerun after R", [0], [0], "AB", OK),
        ("rerun after R", [1, 0], [0], "ARAB", OK),
        ("rerun after R", [1], [0], "ARA", FAILED),
        ("rerun for 2 attempts after R", [1], [0], "ARARA", FAILED),
        ("rerun for 2 attempts after R", [1], [1], "AR", FAILED),
        ("stop after R", ["fail"], [0], "A", FAILED),
        ("rerun after R", ["fail"], [0], "A", FAILED),
        ("continue after R", ["fail"], [0], "AB", OK),
        ({"on_failure": "restart", "attempts": 5, "only_codes": [7]}, [7, 2], [0], "AA", FAILED),
        ({"on_failure": "continue", "after": "R", "only_codes": [7]}, [2], [0], "A", FAILED),
        ("rerun after R", ["lost"], [0], "A", FAILED),
        ({"on_machine_failure": "continue", "after": "R"}, ["lost"], [0], "AB", OK),
        ({"on_machine_failure": "failover", "after": "R"}, ["lost", 0], [0], "AAB", OK),
        ({"on_machine_failure": "restart"}, [1], [0], "A", FAILED),
    ],
)
def test_what_follows_a_failure(recovery, a, r, ran, end):
    assert Scenario(["A", "B"], A=job(*a, recovery=recovery), R=job(*r)).outcome == (ran, end)


def test_failures_of_job_and_machine_share_one_count():
    recovery = {"on_failure": "restart", "on_machine_failure": "failover", "attempts": 3}
    assert Scenario(["A"], A=job(1, "lost", 1, "lost", 0, recovery=recovery)).outcome == ("AAAA", FAILED)


@pytest.mark.parametrize(
    ("clause", "target", "avoid"), [("rerun same_workstation", "here", ""), ("rerun", "big", "here")]
)
def test_a_restart_stays_on_its_workstation_and_a_failover_leaves_it(clause, target, avoid):
    first, second = Scenario(["A"], A=job(1, 0, recovery=clause, workstation="big")).starts("A")
    assert [(first.target, first.avoid), (second.target, second.avoid)] == [("big", ""), (target, avoid)]


def test_the_wait_comes_after_the_recovery_job_and_before_each_rerun():
    scenario = Scenario(["A"], A=job(1, recovery="rerun repeatevery 0130 for 2 attempts after R"))
    assert scenario.outcome == ("AR", "waiting")
    assert (scenario.play(let_time_pass=True), scenario.waits) == (("ARARA", FAILED), [5400, 5400])


def test_a_recovery_jobs_own_recovery_is_ignored():
    scenario = Scenario(["A"], A=job(1, recovery="stop after R"), R=job(1, 0, recovery="rerun"))
    assert (scenario.outcome, scenario.listed()) == (("AR", FAILED), [("R", "recovery")])


@pytest.mark.parametrize(
    ("after", "target", "source"), [("R", "own", None), ("far#R", "far", None), ("tools/R", "", "tools")]
)
def test_the_recovery_job_knows_what_failed_and_may_come_from_elsewhere(after, target, source):
    (start,) = Scenario(["A"], A=job(7, recovery=f"stop after {after}"), R=job(workstation="own")).starts("R")
    assert (start.recovery, start.target, start.context.source) == (True, target, source)
    assert (start.context.failed_job, start.context.failed_code) == ("A", 7)


@pytest.mark.parametrize(
    ("result", "kind"), [(1, "on_failure"), ("fail", "on_failure"), ("lost", "on_machine_failure")]
)
def test_disable_stops_the_order_and_holds_those_not_yet_started(result, kind):
    scenario = Scenario(["A"], submit=False, A=job(result, 0, recovery={kind: "disable"}))
    scenario.submit()
    second = scenario.submit()
    assert (scenario.play(), scenario.enabled, scenario.stands(second)) == (("A", FAILED), False, "waiting")
    scenario.enable(True)
    assert (scenario.play(), scenario.stands(second)) == (("AA", FAILED), OK)


def test_a_manual_restart_sets_the_count_back():
    scenario = Scenario(["A"], A=job(1, recovery="rerun for 2 attempts"))
    scenario.resume(1)
    assert scenario.play() == ("A" * 6, FAILED)


@pytest.mark.parametrize(("result", "phase"), [(1, "run"), ("fail", "launch"), ("lost", "machine")])
def test_the_error_list_names_the_phase(result, phase):
    assert Scenario(["A"], A=job(result)).listed() == [("A", phase)]


@pytest.mark.parametrize(
    "steps",
    [
        [{"try": "A", "catch": "B"}],
        [{"retry": "A", "tries": 3}],
        [{"try": [{"retry": [{"stream": ["A"]}], "tries": 3}]}],
    ],
)
def test_no_block_catches_a_lost_run(steps):
    assert Scenario(steps, A=job("lost")).outcome == ("A", FAILED)


@pytest.mark.parametrize(
    "recovery", ["stop", {"on_machine_failure": "failover"}, {"on_machine_failure": "restart", "every": "1m"}]
)
def test_a_lost_run_is_taken_back_while_nothing_has_followed(recovery):
    scenario = Scenario(["A", "B"], A=job(HANGS, recovery=recovery))
    scenario.end(1, "lost")
    assert scenario.take_back(1)
    assert (scenario.play(let_time_pass=True), scenario.listed()) == (("A", "running"), [])
    scenario.end(1, "succ", 0)
    assert scenario.play() == ("AB", OK)


def test_a_lost_run_is_not_taken_back_once_its_replacement_has_started():
    scenario = Scenario(["A"], A=job("lost", HANGS, recovery={"on_machine_failure": "failover"}))
    assert not scenario.take_back(1)


@pytest.mark.parametrize("action", ["confirm", "rerun", "resume", "cancel"])
def test_a_lost_run_is_not_taken_back_once_a_person_has_decided(action):
    scenario = Scenario(["A", "B"], A=job("lost"))
    getattr(scenario, action)(1)
    assert not scenario.take_back(1)


def test_a_run_that_is_taken_back_gets_its_attempt_back():
    scenario = Scenario(["A"], A=job(HANGS, 0, recovery={"on_failure": "restart", "on_machine_failure": "restart"}))
    scenario.end(1, "lost")
    scenario.take_back(1)
    scenario.end(1, "abend", 1)
    assert scenario.play() == ("AA", OK)


def test_a_job_sets_variables_only_if_it_succeeds():
    results = [{"state": state, "code": code, "variables": {"x": state}} for state, code in (("succ", 0), ("abend", 1))]
    scenario = Scenario(["A", "A"], {"variables": {"x": ""}}, A=job(*results))
    assert (scenario.orders[1].variables, len(scenario.seen(effects.SaveVariables))) == ({"x": "succ"}, 1)
