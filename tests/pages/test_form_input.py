"""Input is taken for what it says, or refused."""

from datetime import timedelta

import pytest

from console.models import User
from console.start_times import parse_start_time
from orchestration.db import time
from orchestration.language import parse_addresses
from orchestration.models import Order, Rule
from orchestration.operations import errors, orders
from orchestration.operations.submit import Submission, submit
from orchestration.principal import Principal
from orchestration.refusals import Invalid, WrongState

SOURCE = "workflow: w\nvariables: {%s}\njobs: {a: 'true'}\nsteps: [a]\n"
SUBMIT, TESTER = "/orders/submit/?workflow=w", Principal("tester")


@pytest.fixture
def workflow(orchestrator):
    orchestrator.apply(SOURCE % "file: old")


def newest_variables():
    return Order.objects.latest("id").variables.values


@pytest.mark.parametrize("text", ["2131-05-01", "2131-05-01+01:00", "21310501", "2131-05-01 02:30 PM", "14:30"])
def test_a_start_time_needs_a_day_and_a_time_of_day(text):
    with pytest.raises(ValueError, match="is not a time such as"):
        parse_start_time(text)


@pytest.mark.parametrize(("typed", "cause"), [("2131-05-01", "a time of day"), ("2027-03-01T02:30", "has passed")])
def test_the_dialog_refuses_a_start_time_that_would_run_the_order_early(page_client, workflow, typed, cause):
    assert cause in page_client.confirm(SUBMIT, start_at=typed)
    assert not Order.objects.exists()


def test_a_start_time_has_passed_unless_it_was_just_now_or_the_submission_is_a_repeat(orchestrator, workflow, clock):
    start_at = time.now() - timedelta(minutes=1)
    ids = orchestrator.submit("w", start_at=start_at, key="k")
    clock.advance(3600)
    assert orchestrator.submit("w", start_at=start_at, key="k") == ids == orchestrator.work()
    with pytest.raises(Invalid, match="2027-03-01 11:59 UTC has passed"):
        orchestrator.submit("w", start_at=start_at)


@pytest.mark.parametrize(
    ("typed", "value"), [("new\r\n", "new"), ("\r\nold", "old"), ("a\r\nb\r\n", "a\nb"), (" a ", " a ")]
)
def test_enter_at_the_end_of_a_variable_adds_nothing(page_client, workflow, typed, value):
    page_client.confirm(SUBMIT, **{"variable-file": typed})
    assert newest_variables() == {"file": value}


def test_a_space_is_no_value_for_a_required_variable(page_client, orchestrator):
    orchestrator.apply(SOURCE % "file: {required: true}")
    assert "needs a value here" in page_client.confirm(SUBMIT, **{"variable-file": " "})
    with pytest.raises(Invalid, match="is blank"):
        orchestrator.submit("w", variables={"file": " "})


def test_a_key_is_judged_by_the_variables_as_submitted(orchestrator):
    orchestrator.apply(SOURCE % "file: old, region: eu")
    ids = orchestrator.submit("w", key="k", variables={"file": "a"})
    orchestrator.work("failed")
    orchestrator.apply(SOURCE % "file: old, region: us")
    orders.resume(ids, TESTER, options=orders.ResumeOptions(variables={"file": "b"}, latest=True)).check()
    for same in ({"file": "a"}, {"region": "eu", "file": "a"}):
        assert orchestrator.submit("w", key="k", variables=same) == ids
    for other in ({"file": "b"}, {}, {"file": "a", "region": "us"}):
        with pytest.raises(WrongState, match=f"order {ids[0]}, which was submitted with other variables"):
            orchestrator.submit("w", key="k", variables=other)


def test_a_batch_cannot_use_one_key_for_different_orders(workflow):
    with pytest.raises(WrongState, match="Order 2 of the batch: The key belongs to an earlier order"):
        submit([Submission("w", {"file": name}, key="k") for name in "ab"], TESTER)
    assert not Order.objects.exists()


def test_the_repeat_of_an_order_without_a_digest_is_never_refused(orchestrator, workflow):
    ids = orchestrator.submit("w", key="k", variables={"file": "a"})
    Order.objects.update(submitted_digest=None)  # Release 0.1.0 stored none.
    assert orchestrator.submit("w", key="k", variables={"file": "a"}) == ids
    with pytest.raises(WrongState, match="other variables"):
        orchestrator.submit("w", key="k", variables={"file": "b"})
    orders.suspend(ids, TESTER)
    orders.resume(ids, TESTER, options=orders.ResumeOptions(variables={"file": "b"})).check()
    assert orchestrator.submit("w", key="k", variables={"file": "a"}) == ids


def test_a_line_made_wholly_of_ids_is_a_list(orchestrator, workflow):
    a, b, c, d, e = orchestrator.submit("w", 5)
    orchestrator.work("failed")
    result = errors.restart_lines(f"{a}, #{b};{c} 999999\t{d},\nfailed {e} times\n", TESTER)
    assert (result.restarted, result.ignored) == ([a, b, c, d], ["999999", f"failed {e} times"])


def test_addresses_as_outlook_copies_them():
    text = "Doe, Jane <jane@example.com>; Roe, Ann B. <ann@example.com>, ops@example.com, Poe, Al <al@example.com>"
    assert parse_addresses(text) == ("jane@example.com", "ann@example.com", "ops@example.com", "al@example.com")
    with pytest.raises(ValueError, match=r"'ops\.example\.com' is not a mail address"):
        parse_addresses("ops.example.com, Jane <jane@example.com>")


@pytest.mark.parametrize(("action", "options"), [("resume", {"latest": "on"}), ("resubmit", {})])
def test_a_new_required_variable_can_be_given(page_client, orchestrator, workflow, action, options):
    (order,) = orchestrator.submit("w", variables={"file": "mine"})
    orchestrator.work("failed" if action == "resume" else "")
    orchestrator.apply(SOURCE % "file: old, region: {required: true}, size: 5")
    url = f"/orders/{action}/?id={order}"
    assert 'name="variable-region"' in page_client.html(url)
    refusal = page_client.confirm(url, **options)
    assert "requires the variable 'region'" in refusal or "needs a value here" in refusal
    page_client.confirm(url, **options, **{"variable-region": "eu"})
    assert newest_variables() == {"file": "mine", "region": "eu", "size": "5"}


def test_submit_is_refused_once_if_the_workflow_changed_behind_the_dialog(page_client, orchestrator, workflow):
    form = page_client.open(SUBMIT) | {"variable-file": "mine"}
    orchestrator.apply(SOURCE % "file: old, size: 5")
    answer, form = page_client.send(SUBMIT, form)
    assert "tester has stored version 2 of w" in answer
    assert "file mine size 5" in answer
    page_client.press(SUBMIT, form)
    assert newest_variables() == {"file": "mine", "size": "5"}


def test_a_refused_role_can_be_given_after_all(page_client):
    user = User.objects.create(username="ada", role="viewer")
    url = f"/users/{user.id}/role/"
    form = page_client.open(url) | {"role": "admin"}
    page_client.confirm(url, role="operator")
    answer, form = page_client.send(url, form)
    assert ("the role operator since you looked" in answer, User.objects.get(id=user.id).role) == (True, "operator")
    page_client.press(url, form)
    assert User.objects.get(id=user.id).role == "admin"


def test_of_two_rules_made_at_once_with_one_name_the_second_is_refused(page_client, orchestrator, monkeypatch):
    def taken_just_after_the_check(who, name):
        orchestrator.apply("restart_rule: r\nmatch: {job: theirs}")
        return False

    monkeypatch.setattr("console.pages.errors.rule_form.rule_exists", taken_just_after_the_check)
    assert "tester has stored version 1 of r" in page_client.press(
        "/errors/rules/new/", {"restart_rule": "r", "job": "a"}
    )
    assert Rule.objects.get().definition.match.job == "theirs"
