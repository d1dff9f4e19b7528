"""Decides how many runs a worker may claim beyond its free slots.

A commit costs more than a very short job, and slots that wait for one are idle. So while a worker runs nothing but
short jobs that succeed, it claims a few more than it can start. It then commits larger batches, while its slots go on.
"""

from collections import deque
from math import inf
from time import monotonic

from orchestration.engine.effects import RunContext

# These are in seconds.
SHORT = 0.05  # A job is short if its last run here succeeded within this time.
AHEAD_FOR = 0.05  # A worker claims as many runs ahead as it has finished in this time.
QUIET_FOR = 0.1  # After anything but a short job, it claims nothing ahead for this long.
MOST_AHEAD = 100
MOST_JOBS_REMEMBERED = 100_000

JobKey = tuple[int, str]  # This is the id of a workflow's version, and the name of one of its jobs.


class ClaimAhead:
    def __init__(self) -> None:
        self._short_jobs: set[JobKey] = set()
        self._ends: deque[float] = deque(maxlen=MOST_AHEAD)
        self._interrupted_at = -inf

    def note_end(self, job: JobKey, seconds: float | None) -> None:
        """`seconds` is how long the run took, or None if it did not succeed."""
        if seconds is None or seconds > SHORT:
            self._short_jobs.discard(job)
            self.interrupt()
            return
        if len(self._short_jobs) >= MOST_JOBS_REMEMBERED:
            self._short_jobs.clear()
        self._short_jobs.add(job)
        self._ends.append(monotonic())

    def is_short(self, job: JobKey, context: RunContext) -> bool:
        """A restart may have to avoid a workstation, which its run would forget if it were put back on the queue."""
        return job in self._short_jobs and context.restart is None

    def interrupt(self) -> None:
        self._interrupted_at = monotonic()

    def allowance(self) -> int:
        now = monotonic()
        if now - self._interrupted_at < QUIET_FOR:
            return 0
        while self._ends and self._ends[0] < now - AHEAD_FOR:
            self._ends.popleft()
        return len(self._ends)
