"""Which events become notifications."""

import pytest
from django.db import transaction

from notifications import recording
from notifications.models import Notification
from notifications.settings import jobs
from orchestration.hooks import Notice
from orchestration.language import Mail
from tests.notifications.bench import WORKFLOW

TO = "dba@example.com"


def test_errors_warnings_and_recoveries_are_raised_unasked(bench):
    bench.define(recovery="rerun")
    bench.run(3, 1)
    bench.run(0)
    assert bench.raised() == ["error", "warning", "recovered"]


def test_a_notification_shares_the_fate_of_its_transaction(bench):
    bench.define()
    with transaction.atomic():
        bench.run(3)
        assert bench.raised() == ["error"]
        transaction.set_rollback(True)
    assert bench.raised() == []


@pytest.mark.parametrize(
    ("general", "own", "raised"),
    [
        ({}, None, ["error"]),
        ({"mail": {"on": "success", "to": TO}}, None, ["error", "success", "success"]),
        ({"mail": {"on": "success"}}, None, ["error"]),
        ({"mail": {"on": "success", "to": TO}}, {"to": TO}, ["error"]),
        ({}, {"on": "recovered", "to": TO}, ["error", "recovered"]),
        ({"channels": {"log_file": "x", "on": "recovered", "workflow": "finance/*"}}, None, ["error", "recovered"]),
        ({"channels": {"log_file": "x", "on": "success", "workflow": "edi/*"}}, None, ["error"]),
    ],
)
def test_successes_and_later_recoveries_are_raised_only_where_asked_for(bench, general, own, raised):
    bench.general(**general)
    bench.define(mail=own)
    for code in (3, 0, 0):
        bench.run(code)
    assert bench.raised() == raised


def test_a_recovery_is_raised_once(bench):
    bench.define(recovery="rerun", mail={"on": "recovered", "to": TO})
    bench.run(3, 0)
    bench.run(3, 3)
    bench.run(0, times=3)
    assert bench.raised() == ["error", "recovered", "error", "error", "recovered"]


def test_a_setting_counts_at_once_and_knows_of_earlier_failures(bench):
    bench.define()
    bench.run(3)
    jobs.set_mail(WORKFLOW, "load", Mail(on="recovered", to=TO), "ada")
    bench.run(0)
    assert bench.raised() == ["error", "recovered"]


def test_failures_in_a_row_are_counted_across_orders(bench):
    bench.define()
    bench.run(3, times=2)
    bench.run(3)
    bench.run(0)
    bench.run(3)
    assert list(Notification.objects.order_by("id").values_list("failures", flat=True)) == [1, 2, 3, 1]


def test_an_exempt_job_raises_nothing(bench):
    bench.define()
    jobs.set_exempt(WORKFLOW, "load", True, "ada")
    bench.run(3)
    jobs.set_exempt(WORKFLOW, "load", False, "ada")
    bench.run(1)
    assert bench.raised() == ["warning"]


def test_a_commit_of_successes_uses_no_orm_and_adds_no_row(bench, django_assert_num_queries):
    bench.general(mail={"on": ["error", "recovered"], "to": TO, "after_failures": 3})
    notices = [Notice("success", "", 0, False, 1, WORKFLOW, run, f"job-{run}", run) for run in range(1, 5)]
    recording.record(notices, writes := {})
    with django_assert_num_queries(0):
        recording.record(notices, writes)
    assert writes == {}
