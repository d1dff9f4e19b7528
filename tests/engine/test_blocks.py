"""Retry, try, if, finish and fail, with JS7's use cases, and the notifications that they raise."""

import pytest

from orchestration.engine.transition import values_for

from .scenario import FAILED, OK, Scenario, job

LEFT_FAILED = "finished failed"


@pytest.mark.parametrize(
    ("steps", "results", "ran", "end"),
    [
        (["A", "B", "C"], {"B": [1]}, "AB", FAILED),
        ([{"try": ["A", "B"], "catch": []}, "C"], {"A": [1]}, "AC", OK),
        ([{"try": ["A", "B"], "catch": "R"}, "C"], {}, "ABC", OK),
        ([{"try": ["A", "B"], "catch": "R"}, "C"], {"B": [1]}, "ABRC", OK),
        ([{"try": "A", "catch": "R"}, "C"], {"A": ["fail"], "R": [1]}, "AR", FAILED),
        ([{"try": "A", "catch": {"try": "B", "catch": "C"}}, "D"], {"A": [1], "B": [1]}, "ABCD", OK),
        ([{"try": [{"try": "A", "catch": "B"}, "C"], "catch": "D"}], {"A": [1], "B": [1]}, "ABD", OK),
        ([{"try": "A", "catch": {"finish": "failed"}}, "C"], {"A": [1]}, "A", LEFT_FAILED),
        ([{"try": "A", "catch": {"finish": "successful"}}, "C"], {"A": [1]}, "A", OK),
        ([{"try": {"finish": "failed"}, "catch": "R"}], {}, "", LEFT_FAILED),
        (["A", {"fail": "no input"}, "B"], {}, "A", FAILED),
        ([{"try": {"fail": "no input"}, "catch": "R"}], {}, "R", OK),
        ([{"retry": ["A", "B", "C"], "tries": 3}, "D"], {"B": [1, 1, 0]}, "ABABABCD", OK),
        ([{"retry": ["A", "B"], "tries": 2}, "C"], {"B": [1]}, "ABAB", FAILED),
        ([{"retry": "A", "tries": 1}], {"A": [1]}, "A", FAILED),
        ([{"retry": "A", "tries": "unlimited"}], {"A": [1] * 7 + [0]}, "A" * 8, OK),
        ([{"retry": ["A", {"retry": "B", "tries": 2}], "tries": 2}], {"B": [1]}, "ABBABB", FAILED),
        ([{"try": {"retry": "A", "tries": 2}, "catch": "R"}, "B"], {"A": [1]}, "AARB", OK),
        ([{"retry": {"try": "A", "catch": "R"}, "tries": 2}], {"A": [1], "R": [1]}, "ARAR", FAILED),
        ([{"retry": [{"if": "$js7TryCount > 1", "then": "R"}, "A"], "tries": 3}], {"A": [1, 0]}, "ARA", OK),
        ([{"if": "return_code == 0", "then": "A", "else": "B"}, "C"], {}, "AC", OK),
        ([{"try": "A", "catch": {"if": "return_code == 7", "then": "B", "else": "C"}}], {"A": [7]}, "AB", OK),
        ([{"try": "A", "catch": {"if": "return_code == -1", "then": "B"}}], {"A": ["fail"]}, "AB", OK),
        ([{"if": "order_date == '2027-01-31'", "then": "A"}], {}, "A", OK),
        ([{"if": "max_tries > 1", "then": "A"}], {}, "", FAILED),
        ([{"try": {"if": "int(order_date) > 1", "then": "A"}, "catch": "R"}], {}, "R", OK),
    ],
)
def test_the_way_through(steps, results, ran, end):
    assert Scenario(steps, **{name: job(*each) for name, each in results.items()}).outcome == (ran, end)


def test_a_jobs_own_recovery_comes_first_and_anew_in_each_try():
    assert Scenario([{"retry": ["A", "B"], "tries": 2}], B=job(1, recovery="rerun")).outcome == ("ABBABB", FAILED)


def test_return_code_is_the_steps_own_and_not_its_recovery_jobs():
    assert Scenario(["A", {"if": "return_code == 7", "then": "B"}], A=job(7, recovery="stop after R")).ran == "ARB"


def test_an_order_that_fails_in_a_catch_stays_there():
    scenario = Scenario([{"try": "A", "catch": "R"}, "B"], A=job(1), R=job(1, 0))
    scenario.resume(1)
    assert scenario.play() == ("ARRB", OK)


def test_the_last_delay_repeats():
    scenario = Scenario([{"retry": "A", "tries": 5, "delays": ["10s", "20s"]}], A=job(1))
    assert scenario.outcome == ("A", "waiting")
    assert (scenario.play(let_time_pass=True), scenario.waits) == (("AAAAA", FAILED), [10, 20, 20, 20])


def test_unlimited_tries_are_a_second_apart_from_the_eleventh_on():
    scenario = Scenario([{"retry": "A", "tries": "unlimited"}], A=job(1))
    assert (scenario.outcome, scenario.waits) == (("A" * 10, "waiting"), [1])


def test_tries_without_a_job_go_by_the_clock():
    scenario = Scenario([{"retry": {"fail": "no"}, "tries": 3}])
    assert (scenario.stands(), scenario.waits) == (FAILED, [0, 0])


def test_the_try_variables():
    inner = {"retry": "C", "tries": "unlimited"}
    scenario = Scenario(["A", {"retry": [{"fork": {"left": "B"}}, inner, "D"], "tries": 3}, "E"], D=job(1, 0))
    values = [values_for(run.start.context, {}) for run in scenario.runs.values()]
    assert scenario.ran == "ABCDBCDE"
    assert [each["js7TryCount"] for each in values] == [0, 1, 1, 1, 2, 1, 2, 0]
    assert [each.get("js7MaxTries") for each in values] == [None, 3, "", 3, 3, "", 3, None]


@pytest.mark.parametrize(
    ("steps", "a", "raised"),
    [
        (["A"], job(1), ["final error A"]),
        (["A"], job(1, notify=False), []),
        (["A"], job(1, recovery="continue"), ["error A"]),
        (["A"], job(1, recovery="rerun"), ["error A", "final error A"]),
        (["A"], job(1, 0, recovery="rerun"), ["error A", "recovered A"]),
        (["A"], job({"state": "succ", "code": 1, "warning": True}), ["warning A"]),
        ([{"try": "A"}], job(1), ["error A"]),
        ([{"try": "A"}], job("lost"), ["final error A"]),
        ([{"retry": "A", "tries": 2}], job(1), ["error A", "final error A"]),
        ([{"retry": {"stream": ["A"]}, "tries": 2}], job(1, 0), ["error A", "recovered A"]),
        ([{"try": "A", "catch": {"finish": "failed"}}], job(1), ["error A"]),
        ([{"finish": "failed"}], job(), ["final error"]),
        ([{"fail": "no"}], job(), ["final error"]),
        ([{"try": {"fail": "no"}}], job(), ["error"]),
        ([{"try": {"fork": {"left": "A"}}}], job(1), ["final error A"]),
        ([{"fork": {"left": "A"}, "join_if_failed": True}], job(1), ["error A", "final error"]),
    ],
)
def test_what_is_raised(steps, a, raised):
    assert Scenario(steps, A=a).raised == raised


def test_a_recovery_job_raises_its_own_errors_and_recoveries():
    scenario = Scenario(["A"], A=job(1, recovery="stop after R"), R=job(1, 0))
    scenario.resume(1)
    scenario.play()
    assert scenario.raised == ["error A", "final error R", "error A", "recovered R"]
