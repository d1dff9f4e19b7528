"""Skipping or restarting a stream's failed job leaves the stream's other jobs alone."""

import pytest

from orchestration.models import ErrorEntry, Run
from orchestration.operations import rules

SOURCE = """\
workflow: w
jobs: {a: x, b: x, c: x, d: x}
steps: [{stream: {a: {}, b: {}, c: {follows: a}, d: {follows: b}}}]
"""
CAUSES = {"a": "disk is full", "b": "connection refused"}


@pytest.fixture
def failed(orchestrator):
    """Two orders, in each of which `a` and `b` have failed for different causes."""
    orchestrator.apply(SOURCE)
    ids = orchestrator.submit("w", 2)
    runs = orchestrator.claim()
    orchestrator.claim(0, [orchestrator.result(run, CAUSES[Run.objects.get(id=run.run).job]) for run in runs])
    assert orchestrator.states(ids) == ["failed", "failed"]
    return ids


def ready():
    return sorted(Run.objects.filter(state="ready").values_list("job", flat=True))


def test_a_bulk_skip_passes_over_the_failed_jobs_and_runs_their_followers(page_client, failed):
    assert "Resumed 2 orders" in page_client.confirm("/orders/resume/?id={}&id={}".format(*failed), skip="on")
    assert ready() == ["c", "c", "d", "d"]


def test_the_dialog_of_one_order_says_what_a_skip_passes_over(page_client, failed):
    url = f"/orders/resume/?id={failed[0]}"
    assert "Skip its failed jobs" in page_client.text(url)
    page_client.confirm(url, at="#skip")
    assert ready() == ["c", "d"]


def test_restarting_one_cause_leaves_the_other_on_the_error_list(page_client, orchestrator, failed):
    signature = ErrorEntry.objects.filter(job="a").first().signature
    assert "Restarted 2 orders" in page_client.confirm(f"/errors/restart/?signature={signature}")
    assert ready() == ["a", "a"]
    orchestrator.work()
    assert orchestrator.states(failed) == ["failed", "failed"]
    assert list(ErrorEntry.objects.values_list("job", flat=True)) == ["b", "b"]


def test_a_rule_reruns_only_the_job_that_it_matches(orchestrator, failed):
    orchestrator.apply("restart_rule: disk\nmatch: {text: disk is full}")
    for _ in ("the trial", "the rest"):
        while rules.run_due(["default"], None):
            pass
        assert ready() == ["a"]
        orchestrator.work()
    assert Run.objects.filter(job="b").count() == len(failed)
