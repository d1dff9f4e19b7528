"""The app's plain SQL. These statements run for every job's result, where the ORM would cost too much."""

from collections.abc import Callable, Collection, Mapping, Sequence

from orchestration.db import sql
from orchestration.db.writes import Delete, Insert, Row, Upsert, Writes

from .models import Notification, Streak

_ADD_NOTIFICATIONS, _SAVE_STREAKS, _END_STREAKS = Insert(Notification), Upsert(Streak), Delete(Streak)
_REVISION_AND_STREAKS = """
    SELECT revision.token, streak.job, streak.failures
    FROM (SELECT coalesce(max(token), '') AS token FROM notifications_revision) AS revision
    LEFT JOIN (SELECT job, failures FROM notifications_streak WHERE job IN {texts} ORDER BY job {lock}) AS streak
    ON true"""
_REVISION_AND_ANY_STREAK = """
    SELECT coalesce(max(token), ''), EXISTS (SELECT 1 FROM notifications_streak WHERE job IN {texts})
    FROM notifications_revision"""
_STREAK = "SELECT failures FROM notifications_streak WHERE job = %s"
_BEGIN_STREAK = """INSERT INTO notifications_streak (job, failures) VALUES (%s, 0)
    ON CONFLICT (job) DO UPDATE SET failures = notifications_streak.failures"""


def lock_streaks(jobs: Collection[str]) -> tuple[str, dict[str, int]]:
    """Returns the revision of the settings, and the length of each streak that these jobs have."""
    rows = sql.query(_REVISION_AND_STREAKS, list(jobs))
    revision, _, _ = rows[0]
    return revision, {job: failures for _, job, failures in rows if job}


def request_revision_and_any_streak(jobs: Collection[str]) -> Callable[[], tuple[str, bool]]:
    """The reply gives the revision of the settings, and whether any of these jobs has a streak. It takes no lock."""
    rows = sql.send(_REVISION_AND_ANY_STREAK, list(jobs))
    return lambda: rows()[0]


def begin_streak(job: str) -> int:
    """Makes and locks the streak's row. Returns its length, which is not 0 if another worker has just begun it."""
    sql.execute(_BEGIN_STREAK, job)
    length: int = sql.column(_STREAK, job)[0]
    return length


def save_streaks(lengths: Mapping[str, int], writes: Writes) -> None:
    for job, length in lengths.items():
        if length:
            writes.setdefault(_SAVE_STREAKS, []).append({"job": job, "failures": length})
        else:
            writes.setdefault(_END_STREAKS, []).append({"job": job})


def add_notifications(rows: Sequence[Row], writes: Writes) -> None:
    if rows:
        writes.setdefault(_ADD_NOTIFICATIONS, []).extend(rows)
