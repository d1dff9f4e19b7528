"""Stores what running jobs report, on one connection for all of them."""

import logging
import queue
import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import Future
from time import monotonic
from typing import TYPE_CHECKING, Any, TypeVar

from orchestration.operations.isolation import each_or_alone
from orchestration.operations.logs import Chunk, Report, save_reports

from . import outage
from .periodic import REST_AFTER_FAULT

if TYPE_CHECKING:
    from .jobs.execution import Execution

T = TypeVar("T")
log = logging.getLogger(__name__)
EVERY = 0.4
CHUNKS_AT_ONCE = 32


class LogWriter:
    def __init__(self, executions: Mapping[int, "Execution"]) -> None:
        self._executions = executions
        self._requests: queue.SimpleQueue[tuple[Callable[[], Any], Future[Any]]] = queue.SimpleQueue()
        threading.Thread(target=self._work, name="scribe", daemon=True).start()

    def retry_on_outage(self, work: Callable[[], T]) -> T:
        """Has the scribe do `work`, and waits until the database has taken it."""
        future: Future[T] = Future()
        self._requests.put((work, future))
        return future.result()

    def finish(self, execution: "Execution") -> list[Chunk]:
        """Stores a long log now. Returns the rest, which goes in one transaction with the result."""
        while execution.progress or (execution.log and execution.log.spool.long):
            self.retry_on_outage(lambda: self._store([execution]))
        return execution.log.spool.peek()[0] if execution.log else []

    def _work(self) -> None:
        due = 0.0
        while True:
            try:
                work, future = self._requests.get(timeout=max(due - monotonic(), 0))
            except queue.Empty:
                pass
            else:
                try:
                    future.set_result(outage.retry_on_outage(work))
                except Exception as error:
                    future.set_exception(error)
            if monotonic() >= due:
                due = monotonic() + self._round()

    def _round(self) -> float:
        """Returns how long until the next."""
        try:
            return 0 if outage.retry_on_outage(self._catch_up) else EVERY
        except Exception:
            log.exception("The running jobs' logs could not be stored")
            return REST_AFTER_FAULT

    def _catch_up(self) -> bool:
        """Returns whether there is a backlog. Most short jobs are over before they would need the scribe."""
        settled = [each for each in list(self._executions.values()) if monotonic() - each.began > EVERY / 4]
        for execution in settled:
            if execution.log:
                execution.log.catch_up()
        self._store(settled)
        return any(each.log and each.log.spool.backlog for each in settled)

    def _store(self, executions: Iterable["Execution"]) -> None:
        batch: list[tuple[Execution, Report]] = []
        for execution in executions:
            chunks, cut = execution.log.spool.peek() if execution.log else ([], None)
            if chunks or execution.progress:
                batch.append((execution, Report(execution.assignment.run, chunks, cut, execution.progress)))
            if chunks and sum(len(report.chunks) for _, report in batch) >= CHUNKS_AT_ONCE:
                _save(batch)
                batch = []
        _save(batch)


def _save(batch: Sequence[tuple["Execution", Report]]) -> None:
    each_or_alone(batch, lambda part: save_reports([report for _, report in part]))
    for execution, report in batch:
        if execution.progress is report.progress:
            execution.progress = None
        if execution.log:
            execution.log.spool.stored(report.chunks)
