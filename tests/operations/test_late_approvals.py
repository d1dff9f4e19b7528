"""A latest start takes no order past an approval that nobody has given."""

import pytest

from orchestration.operations import approvals, orders
from orchestration.principal import Principal, Way
from orchestration.refusals import Invalid

from .test_time_limits import TESTER, day, stream  # noqa: F401 - a fixture

APPROVER = Principal("approver", way=Way.API)
ASK, BY_ONE = {"approve": "Pay?"}, {"latest_start": "13:00"}


@pytest.mark.parametrize("if_late", ["suppress", "skip", "fail"])
def test_a_job_that_is_not_approved_in_time_fails_and_nothing_behind_it_runs(day, if_late):  # noqa: F811
    asking = ASK | BY_ONE | {"if_late": if_late}
    day.start([*stream(A=asking, B={"follows": {"job": "A", "if": ["suppr", "fail"]}}), "C"])
    day.at("13:00")
    assert (day.claim(), day.stands) == ("", "failed")
    orders.resume([day.id], TESTER).check()
    assert (day.claim(), day.stands) == ("", "waiting")
    approvals.approve(day.id, APPROVER)
    assert day.claim() == "A"


def test_a_job_with_an_approval_is_not_left_out_before_its_turn(day):  # noqa: F811
    day.start([*stream(A={}, B=ASK | BY_ONE | {"follows": "A"}), "C"])
    day.claim()
    day.at("13:00")
    assert (day.end("A"), day.stands) == ("", "failed")


@pytest.mark.parametrize("is_rejected", [False, True])
@pytest.mark.parametrize(("if_late", "condition"), [("skip", {}), ("suppress", {"if": "suppr"})])
def test_a_late_job_behind_an_approval_frees_no_follower(day, is_rejected, if_late, condition):  # noqa: F811
    late = BY_ONE | {"follows": "A", "if_late": if_late}
    day.start(stream(A=ASK, B=late, C={"follows": {"job": "B", **condition}}))
    if is_rejected:
        approvals.reject(day.id, APPROVER)
    day.at("13:00")
    assert day.claim() == ""
    orders.resume([day.id], TESTER)
    approvals.approve(day.id, APPROVER)
    assert (day.claim(), day.end("A")) == ("A", "C")


def test_lifting_the_orders_latest_start_does_not_lift_the_approval(day):  # noqa: F811
    day.start([*stream(A=ASK), "B"], **BY_ONE)
    orders.suspend([day.id], TESTER)
    day.at("13:00")
    with pytest.raises(Invalid, match="past the approval at A"):
        orders.resume([day.id], TESTER, options=orders.ResumeOptions(at="B")).check()


@pytest.mark.parametrize(("is_approved", "stands"), [(False, "failed"), (True, "successful")])
def test_a_late_order_is_skipped_as_a_success_only_behind_its_approvals(day, is_approved, stands):  # noqa: F811
    day.start([ASK, {"wait": {"event": "never"}}, "A"], if_late="skip", **BY_ONE)
    if is_approved:
        approvals.approve(day.id, APPROVER)
    day.at("13:00")
    assert day.stands == stands
