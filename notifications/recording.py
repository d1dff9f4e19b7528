"""Writes notifications in the transaction of their event.

Every job's result passes through here, so a success as a rule takes no round trip of its own and adds no row.
"""

from collections.abc import Callable, Collection, Iterator, Sequence

from msgspec.structs import replace

from orchestration.db import time
from orchestration.db.writes import Row, Writes
from orchestration.hooks import Notice

from . import store
from .settings import policy


class Recorder:
    """Serves one transaction; see `hooks.NoticeListener`."""

    def __init__(self) -> None:
        self._expected: set[str] = set()
        self._early_read: Callable[[], tuple[str, bool]] | None = None

    def expect(self, workflows_and_jobs: Collection[tuple[str, str]]) -> None:
        if workflows_and_jobs:
            self._expected = {_streak_name(workflow, job) for workflow, job in workflows_and_jobs}
            self._early_read = store.request_revision_and_any_streak(self._expected)

    def record(self, notices: Sequence[Notice], writes: Writes) -> None:
        results = [each for each in notices if each.run and each.type in ("error", "success")]
        revision, lengths = self._revision_and_streaks(results)
        names = policy.as_of(revision).renamed
        if names and any(names.get(each.workflow_id, each.workflow) != each.workflow for each in notices):
            # An order that began before its workflow was renamed knows only the former name.
            renamed = [replace(each, workflow=names.get(each.workflow_id, each.workflow)) for each in notices]
            self.record(renamed, writes)
            return
        # Every worker begins streaks in the same order, so that they cannot deadlock.
        for job in sorted({_job(each) for each in results if each.type == "error"} - lengths.keys()):
            lengths[job] = store.begin_streak(job)
        streaks = _count_failures(results, lengths)
        store.save_streaks(lengths, writes)
        wanted = _wanted(notices, streaks, policy.as_of(revision))
        store.add_notifications([_row(each, streaks.get(each.run, 0)) for each in wanted], writes)

    def _revision_and_streaks(self, results: Sequence[Notice]) -> tuple[str, dict[str, int]]:
        """Successes of jobs that have no streak change none, so they need no lock and no second read."""
        reply, self._early_read = self._early_read, None
        if reply and all(each.type == "success" and _job(each) in self._expected for each in results):
            revision, any_streak = reply()
            if not any_streak:
                return revision, {}
        return store.lock_streaks(set(map(_job, results)))


def _count_failures(results: Sequence[Notice], lengths: dict[str, int]) -> dict[int | None, int]:
    """Updates the `lengths` of the jobs' streaks with these results.

    Returns, by run, a failure's place in its streak, or the length of the streak that a success has ended.
    """
    streaks: dict[int | None, int] = {}
    for result in results:
        job = _job(result)
        if result.type == "error":
            streaks[result.run] = lengths[job] = lengths[job] + 1
        elif lengths.get(job):
            streaks[result.run], lengths[job] = lengths[job], 0
    return streaks


def _wanted(notices: Sequence[Notice], streaks: dict[int | None, int], settings: policy.Policy) -> Iterator[Notice]:
    """Leaves out exempt jobs and the successes that nobody asked for, and adds recoveries across orders."""
    recovered = {each.run for each in notices if each.type == "recovered"}
    for notice in notices:
        if settings.exempts(notice.workflow, notice.job):
            continue
        if notice.type != "success":
            yield notice
            continue
        ended_a_streak = notice.run in streaks and notice.run not in recovered
        if ended_a_streak and settings.asks_for("recovered", notice.workflow, notice.job):
            yield replace(notice, type="recovered", text="Succeeded after a failure")
        if settings.asks_for("success", notice.workflow, notice.job):
            yield notice


def _job(notice: Notice) -> str:
    return _streak_name(notice.workflow, notice.job)


def _streak_name(workflow: str, job: str) -> str:
    return f"{workflow} {job}"


def _row(notice: Notice, failures: int) -> Row:
    return {
        "at": time.stamp(notice.at),
        "type": notice.type,
        "final": notice.final,
        "workflow": notice.workflow,
        "job": notice.job,
        "order": notice.order,
        "run": notice.run,
        "phase": notice.phase,
        "return_code": notice.return_code,
        "text": notice.text,
        "signature": notice.signature,
        "failures": failures,
        "deadline": notice.deadline,
    }
