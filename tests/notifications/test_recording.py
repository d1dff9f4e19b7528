"""Which events become notifications."""

import pytest
from django.db import transaction

from notifications import job_settings, recording
from notifications.models import Notification
from orchestration.hooks import Notice
from orchestration.language import Mail
from tests.notifications.orchestrator import ADA, WORKFLOW

TO = "dba@example.com"


def test_errors_warnings_and_recoveries_are_raised_unasked(orchestrator):
    orchestrator.define(recovery="rerun")
    orchestrator.run(3, 1)
    orchestrator.run(0)
    assert orchestrator.raised() == ["error", "warning", "recovered"]


def test_a_notification_is_rolled_back_with_its_transaction(orchestrator):
    orchestrator.define()
    with transaction.atomic():
        orchestrator.run(3)
        assert orchestrator.raised() == ["error"]
        transaction.set_rollback(True)
    assert orchestrator.raised() == []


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
def test_successes_and_later_recoveries_are_raised_only_where_asked_for(orchestrator, general, own, raised):
    orchestrator.general(**general)
    orchestrator.define(mail=own)
    for code in (3, 0, 0):
        orchestrator.run(code)
    assert orchestrator.raised() == raised


def test_a_recovery_is_raised_once(orchestrator):
    orchestrator.define(recovery="rerun", mail={"on": "recovered", "to": TO})
    orchestrator.run(3, 0)
    orchestrator.run(3, 3)
    orchestrator.run(0, times=3)
    assert orchestrator.raised() == ["error", "recovered", "error", "error", "recovered"]


def test_a_setting_counts_at_once_and_knows_of_earlier_failures(orchestrator):
    orchestrator.define()
    orchestrator.run(3)
    job_settings.set_mail(WORKFLOW, "load", Mail(on="recovered", to=TO), ADA)
    orchestrator.run(0)
    assert orchestrator.raised() == ["error", "recovered"]


def test_failures_in_a_row_are_counted_across_orders(orchestrator):
    orchestrator.define()
    orchestrator.run(3, times=2)
    orchestrator.run(3)
    orchestrator.run(0)
    orchestrator.run(3)
    assert list(Notification.objects.order_by("id").values_list("failures", flat=True)) == [1, 2, 3, 1]


def test_a_recovery_jobs_success_ends_its_streak(orchestrator):
    jobs = {"load": {"run": "true", "recovery": {"after": "clean"}}, "clean": "true"}
    orchestrator.apply(workflow=WORKFLOW, jobs=jobs, steps=["load"])
    for code in (3, 3, 0, 3):
        orchestrator.run(3, code)
    errors = Notification.objects.filter(job="clean", type="error").order_by("id")
    assert [each.failures for each in errors] == [1, 2, 1]


def test_an_exempt_job_raises_nothing(orchestrator):
    orchestrator.define()
    job_settings.set_exempt(WORKFLOW, "load", True, ADA)
    orchestrator.run(3)
    job_settings.set_exempt(WORKFLOW, "load", False, ADA)
    orchestrator.run(1)
    assert orchestrator.raised() == ["warning"]


def test_a_commit_of_successes_uses_no_orm_and_adds_no_row(orchestrator, django_assert_num_queries):
    orchestrator.general(mail={"on": ["error", "recovered"], "to": TO, "after_failures": 3})
    notices = [Notice("success", "", 0, False, 1, WORKFLOW, run, f"job-{run}", run) for run in range(1, 5)]
    recording.Recorder().record(notices, writes := {})
    with django_assert_num_queries(0):
        recording.Recorder().record(notices, writes)
    assert writes == {}
