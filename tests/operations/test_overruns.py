"""A job's `warn_after`."""

from types import SimpleNamespace

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from orchestration import language
from orchestration.models import HistoryLine
from orchestration.worker import overruns


@pytest.fixture
def look_after(orchestrator, clock):
    """Starts a job with these keys. Returns a function that has the worker look at it so many seconds later."""

    def start(keys):
        orchestrator.apply(f"workflow: w\njobs: {{a: {{run: x, {keys}}}}}\nsteps: [a]")
        orchestrator.submit("w")
        (run,) = start.claimed = orchestrator.claim()
        execution = SimpleNamespace(assignment=run, job=run.graph.workflow.jobs["a"])
        watch, began = overruns.OverrunWatch({run.run: execution}), clock.seconds

        def look(seconds):
            clock.seconds = began + seconds
            watch.look()
            return [line.message for line in HistoryLine.objects.filter(kind="overran")]

        return look

    return start


@pytest.mark.parametrize(
    ("keys", "limit", "words"),
    [
        ("warn_after: 45m", 2700, "more than 45m"),
        ("warn_after: 1.5x, usually: 20m", 1800, "more than 30m, and usually takes 20m"),
        ("warn_after: 2X, usually: 1s", 10, "more than 10s, and usually takes 1s"),
    ],
)
def test_it_warns_once_and_the_job_goes_on(orchestrator, look_after, notices, keys, limit, words):
    look = look_after(keys)
    assert look(limit - 1) == []
    assert look(limit) == look(10 * limit) == [f"a has been running for {words}."]
    (notice,) = notices
    assert (notice.type, notice.job, orchestrator.states([notice.order])) == ("warning", "a", ["running"])


def test_a_multiple_of_an_unknown_duration_raises_nothing(look_after):
    assert look_after("warn_after: 2x")(10**6) == []


def test_a_job_without_notifications_gets_only_the_history_line(look_after, notices):
    assert (len(look_after("warn_after: 1s, notify: false")(1)), notices) == (1, [])


def test_a_run_that_has_just_ended_raises_nothing(orchestrator, look_after):
    look = look_after("warn_after: 1s")
    orchestrator.claim(results=[orchestrator.result(*look_after.claimed)])
    assert look(1) == []


def test_other_jobs_cost_no_statement(look_after):
    look = look_after("usually: 1s")
    with CaptureQueriesContext(connection) as queries:
        look(10**6)
    assert len(queries) == 1  # This one is the test's own.


@pytest.mark.parametrize(("written", "fault"), [("1x", "more than 1x"), ("0s", "longer than 0s"), ("x2", "like 2x")])
def test_faults(written, fault):
    with pytest.raises(language.Faults, match=fault):
        language.read(f"workflow: w\njobs: {{a: {{run: x, warn_after: {written}}}}}\nsteps: [a]")
