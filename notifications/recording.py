"""Writes notifications in the transaction of their event.

Every job's result passes through here, so a commit of successes costs no round trip of its own, and as a rule no row.
"""

from collections.abc import Iterator, Sequence
from itertools import groupby

from msgspec.structs import replace

from orchestration.db import sql, time
from orchestration.db.questions import Question
from orchestration.db.writes import Insert, Row, Writes, flush
from orchestration.hooks import Notice

from .models import Notification
from .settings import policy

ADD = Insert(Notification)
REVISION_AND_STREAKS = (
    "SELECT coalesce(max(token), '') AS name, 0 FROM notifications_revision"
    " UNION ALL SELECT job, failures FROM notifications_streak WHERE job IN {texts}"
)
LENGTHEN = (
    "INSERT INTO notifications_streak (job, failures) VALUES (%s, %s) ON CONFLICT (job)"
    " DO UPDATE SET failures = notifications_streak.failures + excluded.failures RETURNING failures"
)
END = "DELETE FROM notifications_streak WHERE job = %s RETURNING failures"


def record(notices: Sequence[Notice], writes: Writes) -> list[Question]:
    succeeded = {_job(each) for each in notices if each.type == "success"}
    if any(each.type != "success" for each in notices):
        _add_rows(notices, writes, sql.query(REVISION_AND_STREAKS, succeeded))
        return []

    def catch_up(answer: list[tuple[str, int]]) -> None:
        _add_rows(notices, late := Writes(), answer)
        flush(late)

    return [Question(REVISION_AND_STREAKS, [succeeded], catch_up, guess=[(policy.last_revision(), 0)])]


def _add_rows(notices: Sequence[Notice], writes: Writes, answer: list[tuple[str, int]]) -> None:
    revision, failing = "", set[str]()
    for name, failures in answer:
        if failures:
            failing.add(name)
        else:
            revision = name
    streaks = _count_failures(notices, failing)
    if rows := [_row(each, streaks.get(each.run, 0)) for each in _raised(notices, streaks, policy.as_of(revision))]:
        writes.setdefault(ADD, []).extend(rows)


def _count_failures(notices: Sequence[Notice], failing: set[str]) -> dict[int | None, int]:
    """For each failed run, its place in its job's streak; for a succeeded one, the length of the streak it ended."""
    streaks: dict[int | None, int] = {}
    # Sorted, so that workers lock the streaks in one sequence.
    results = sorted((each for each in notices if each.run and each.type in ("error", "success")), key=_job)
    for (job, event), alike in groupby(results, lambda each: (_job(each), each.type)):
        runs = [each.run for each in alike]
        if event == "error":
            failing.add(job)
            length = sql.query(LENGTHEN, job, len(runs))[0][0]
            streaks.update(zip(runs, range(length - len(runs) + 1, length + 1), strict=True))
        elif job in failing:
            streaks.update((runs[0], length) for (length,) in sql.query(END, job))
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
