"""Starts the runs that a worker has claimed. Those that were claimed ahead wait here until a slot is free."""

import threading
from collections import deque
from collections.abc import Callable, Sequence
from time import monotonic

from orchestration.engine.states import RunState
from orchestration.operations.results import RunResult

from .jobs.execution import Execution

# A run that has not started this many seconds after its claim goes back on its queue. So a cancel, a hold or a more
# urgent order is never overtaken by more than this.
LONGEST_WAIT = 0.1

# Takes a job's result on the job's own thread. Returns the job that this thread is to run next, if there is one.
OnResult = Callable[[RunResult], Execution | None]
# Runs a job on another thread.
Launch = Callable[[Execution, OnResult], None]


class Slots:
    def __init__(self, count: int, launch: Launch, report: Callable[[RunResult], None]) -> None:
        self.count = count
        self._launch, self._report = launch, report
        self._lock = threading.Lock()
        self._running = 0
        self._waiting: deque[Execution] = deque()
        self._unstored = 0  # This many runs have ended since the last commit began.
        self._has_failed = False  # A failure can open a breaker or disable a workflow, so the waiting runs go back.
        self._needs_commit = threading.Event()

    @property
    def has_waiting_runs(self) -> bool:
        return bool(self._waiting)

    def start(self, executions: Sequence[Execution]) -> None:
        """Starts runs that were claimed for a free slot."""
        with self._lock:
            self._running += len(executions)
        for execution in executions:
            self._launch(execution, self._on_result)

    def start_when_free(self, executions: Sequence[Execution]) -> None:
        with self._lock:
            self._waiting += executions
            starting = list(iter(self._take_next, None))
            if not self._is_commit_due():
                self._needs_commit.clear()
        for execution in starting:
            self._launch(execution, self._on_result)

    def wait_until_commit_is_needed(self, at_most: float) -> bool:
        return self._needs_commit.wait(at_most)

    def begin_commit(self, stopping: bool) -> list[Execution]:
        """Returns the waiting runs that must not start any more. The caller puts them back on their queues."""
        with self._lock:
            self._unstored = 0
            self._needs_commit.clear()
            if not (stopping or self._must_not_start()):
                return []
            taken, self._has_failed = list(self._waiting), False
            self._waiting.clear()
            return taken

    def _on_result(self, result: RunResult) -> Execution | None:
        with self._lock:
            self._running -= 1
            self._unstored += 1
            self._has_failed |= result.state is not RunState.SUCC
            self._report(result)
            following = self._take_next()
            if following is None or self._is_commit_due():
                self._needs_commit.set()
        return following

    def _is_commit_due(self) -> bool:
        """It is due once as many runs have ended as still wait. Those keep the slots busy during the commit."""
        return self._has_failed or self._unstored >= len(self._waiting)

    def _take_next(self) -> Execution | None:
        if not self._waiting or self._running >= self.count or self._must_not_start():
            return None
        self._running += 1
        return self._waiting.popleft()

    def _must_not_start(self) -> bool:
        if self._has_failed or not self._waiting:
            return self._has_failed
        first = self._waiting[0]
        return first.verdict is not None or monotonic() - first.claimed_at > LONGEST_WAIT
