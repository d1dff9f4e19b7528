"""Blocks, child orders and streams, with real processes."""

from datetime import datetime
from itertools import pairwise

import pytest

from tests.support.waiting import until

OK, FAILED = "finished successful", "failed"
FORK = [{"fork": {"left": ["A", "B"], "right": ["C"]}}, "D"]


@pytest.mark.parametrize(
    ("steps", "codes", "ran", "end"),
    [
        ([{"retry": ["A", "B", "C"], "tries": 3}, "D"], {"B": [1, 1, 0]}, "ABABABCD", OK),
        ([{"retry": ["A", "B"], "tries": 2}, "C"], {"B": [1]}, "ABAB", FAILED),
        ([{"retry": ["A"], "tries": "unlimited"}, "B"], {"A": [1] * 7 + [0]}, "A" * 8 + "B", OK),
        ([{"try": ["A"], "catch": [{"try": ["B"], "catch": ["C"]}]}, "D"], {"A": [1], "B": [1]}, "ABCD", OK),
        ([{"try": ["A"], "catch": [{"finish": "failed"}]}, "C"], {"A": [1]}, "A", "finished failed"),
        ([{"try": [{"retry": ["A"], "tries": 2}], "catch": ["R"]}, "B"], {"A": [1]}, "AARB", OK),
        (["A", {"fail": "no input today"}, "B"], {}, "A", FAILED),
        ([{"retry": [{"if": "try_count > 1", "then": ["R"]}, "A"], "tries": 3}], {"A": [1, 0]}, "ARA", OK),
        ([{"retry": {"fork": {"left": "A"}, "join_if_failed": True}, "tries": 2}, "B"], {"A": [1, 0]}, "AAB", OK),
    ],
)
def test_blocks(flow, steps, codes, ran, end):
    assert (flow.start(steps, codes).rest(), flow.ran) == (end, ran)


def test_delays_are_kept_and_the_last_repeats(flow):
    order = flow.start([{"retry": ["A"], "tries": 4, "delays": ["0s", "400ms"]}], {"A": [1]}).reaches("failed")
    starts = [datetime.fromisoformat(run["started_at"]) for run in order.runs()]
    _, second, third = ((later - earlier).total_seconds() for earlier, later in pairwise(starts))
    assert min(second, third) >= 0.4


def test_try_variables(flow):
    keys = {"then": 'echo "$T/$M" >> seen', "env": {"T": "$js7TryCount", "M": "$js7MaxTries"}}
    jobs = {"A": flow.job("A", **keys), "B": flow.job("B", 1, 0, **keys), "C": flow.job("C", **keys)}
    order = flow.start(["A", {"retry": ["B"], "tries": 3}, {"retry": ["C"], "tries": "unlimited"}], jobs)
    assert (order.rest(), flow.lines("seen")) == (OK, ["0/", "1/3", "2/3", "1/"])


def test_cancel_during_a_delay_is_final(flow):
    order = flow.start([{"retry": ["A"], "tries": 5, "delays": "1h"}], {"A": [1]}).reaches("waiting")
    assert (order.do("cancel").rest(), flow.ran) == ("cancelled failed", "A")


def test_a_warning_lets_the_order_go_on(flow):
    codes = {"success": 0, "warning": 1}
    jobs = {"A": flow.job("A", 1, return_codes=codes), "B": flow.job("B", 2, return_codes=codes)}
    order = flow.start(["A", "B", "C"], jobs)
    assert (order.rest(), flow.ran) == (FAILED, "AB")
    assert [(run["state"], run["warning"]) for run in order.runs()] == [("succ", True), ("abend", False)]


def test_a_child_is_resumed_within_its_branch(flow):
    order = flow.start(FORK, {"A": [1, 0]})
    left = order.child("left").reaches("failed")
    order.child("right").reaches("finished")
    assert (order.get()["state"], left.refuses("resume", at="D")) == ("waiting", True)
    left.do("resume")
    assert (order.rest(), sorted(flow.ran), flow.ran[-1]) == (OK, list("AABCD"), "D")


def test_the_parent_adopts_a_cancelled_childs_outcome(flow):
    order = flow.start(FORK, {"A": [1, 0]})
    order.child("left").reaches("failed").do("cancel")
    assert (order.rest(), sorted(flow.ran)) == (FAILED, list("AC"))
    assert (order.do("resume").rest(), sorted(flow.ran)) == (OK, list("AABCD"))


def test_for_each_over_a_list_that_a_job_made(flow):
    jobs = {
        "A": flow.job("A", then="printf '%s\\n' oslo rome bern | orchmon set shops -"),
        "B": flow.job("B", then="echo $shop >> seen"),
    }
    order = flow.start(["A", {"for_each": "shop", "in": "shops", "steps": ["B"]}, "C"], jobs, variables={"shops": []})
    assert (order.rest(), flow.ran, sorted(flow.lines("seen"))) == (OK, "ABBBC", ["bern", "oslo", "rome"])


def test_more_children_than_one_transaction_takes_are_suspended_resumed_and_cancelled(flow):
    steps = [{"for_each": "shop", "in": "shops", "steps": ["A"]}]
    order = flow.start(steps, variables={"shops": list(map(str, range(1100)))}, workstation="nowhere")
    until(lambda: flow.count("running") == 1100, "the children")
    assert (order.do("suspend").rest(), flow.count("suspended")) == ("suspended", 1101)
    order.do("resume")
    until(lambda: flow.count("running") == 1100, "the children")
    assert (order.do("cancel").rest(), flow.count("cancelled")) == ("cancelled failed", 1101)


@pytest.mark.parametrize(("code", "ran", "suppressed"), [(0, "AB", "C"), (1, "AC", "B")])
def test_continue_still_needs_the_condition(flow, code, ran, suppressed):
    stream = {"A": {}, "B": {"follows": {"job": "A", "if": "succ"}}, "C": {"follows": {"job": "A", "if": "abend"}}}
    order = flow.start([{"stream": stream}], {"A": flow.job("A", code, recovery="continue")})
    assert (order.rest(), flow.ran) == (OK, ran)
    assert (suppressed, "suppr") in order.states()


def test_a_stream_runs_on_beside_a_failure_and_resumes_only_it(flow):
    order = flow.start([{"stream": {"A": {}, "B": "A", "C": "A", "D": ["B", "C"], "E": "C"}}], {"B": [1, 0]})
    assert (order.rest(), sorted(flow.ran)) == (FAILED, list("ABCE"))
    assert (order.do("resume").rest(), flow.ran[4:]) == (OK, "BD")
