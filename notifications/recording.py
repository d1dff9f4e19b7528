"""Writes notifications in the transaction of their event.

Every job's result passes through here, so it reads with one statement, and a success as a rule adds no row.
"""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from orchestration.db import sql, time
from orchestration.db.writes import Delete, Insert, Row, Upsert, Writes
from orchestration.hooks import Notice

from .models import Notification, Streak
from .settings import policy

ADD, SAVE_STREAKS, END_STREAKS = Insert(Notification), Upsert(Streak), Delete(Streak)
REVISION_AND_STREAKS = """
    SELECT revision.token, streak.job, streak.failures
    FROM (SELECT coalesce(max(token), '') AS token FROM notifications_revision) AS revision
    LEFT JOIN (SELECT job, failures FROM notifications_streak WHERE job IN {texts} ORDER BY job {lock}) AS streak
    ON true"""
STREAK = "SELECT failures FROM notifications_streak WHERE job = %s"
# A streak that has no row yet has nothing to lock, and another worker may be beginning it too.
BEGIN_STREAK = """INSERT INTO notifications_streak (job, failures) VALUES (%s, 0)
    ON CONFLICT (job) DO UPDATE SET failures = notifications_streak.failures"""


def record(notices: Sequence[Notice], writes: Writes) -> None:
    results = [each for each in notices if each.run and each.type in ("error", "success")]
    lengths = dict.fromkeys(map(_job, results), 0)
    found = sql.query(REVISION_AND_STREAKS, list(lengths))
    lengths |= {job: failures for _, job, failures in found if job}
    revision, *_ = found[0]
    streaks = _count_failures(results, lengths, writes)
    raised = _raised(notices, streaks, policy.as_of(revision))
    if rows := [_row(each, streaks.get(each.run, 0)) for each in raised]:
        writes.setdefault(ADD, []).extend(rows)


def _count_failures(results: Sequence[Notice], lengths: dict[str, int], writes: Writes) -> dict[int | None, int]:
    """For each failed run, its place in its job's streak; for a succeeded one, the length of the streak it ended."""
    with_a_row = {job for job, length in lengths.items() if length}
    for job in sorted({_job(each) for each in results if each.type == "error"} - with_a_row):
        sql.execute(BEGIN_STREAK, job)
        (lengths[job],) = sql.column(STREAK, job)
        with_a_row.add(job)
    streaks: dict[int | None, int] = {}
    for result in results:
        job = _job(result)
        if result.type == "error":
            streaks[result.run] = lengths[job] = lengths[job] + 1
        elif lengths[job]:
            streaks[result.run], lengths[job] = lengths[job], 0
    for job in with_a_row:
        write, row = (SAVE_STREAKS, {"failures": lengths[job]}) if lengths[job] else (END_STREAKS, {})
        writes.setdefault(write, []).append({"job": job, **row})
    return streaks


def _raised(notices: Sequence[Notice], streaks: dict[int | None, int], settings: policy.Policy) -> Iterator[Notice]:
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
    return f"{notice.workflow} {notice.job}"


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
    }
