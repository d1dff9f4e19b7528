"""Stores what running jobs report. One thread does it for all of them, so they share one database connection."""

import logging
import queue
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import Future
from dataclasses import dataclass, field
from functools import partial
from itertools import count
from time import monotonic
from typing import Any, Protocol, TypeVar

from orchestration.operations.claims import Assignment
from orchestration.operations.isolation import each_or_alone
from orchestration.operations.logs import Chunk, Report, save_reports
from orchestration.worker import outage
from orchestration.worker.periodic import REST_AFTER_FAULT

from .log import Log

T = TypeVar("T")
log = logging.getLogger(__name__)
ROUND_INTERVAL = 0.4
# A round passes over younger runs. Most short jobs end by then, and their log is stored with their result.
YOUNGEST_IN_A_ROUND = 0.1
CHUNKS_IN_A_BATCH = 16
# A job waits for an urgent request, such as a checkpoint. The other kind stores the rest of a long log.
URGENT, BULK = 0, 1


class RunningJob(Protocol):
    """The part of an `Execution` that the log writer uses."""

    assignment: Assignment
    claimed_at: float
    log: Log | None
    progress: tuple[int, str] | None


Batch = list[tuple[RunningJob, Report]]


@dataclass(order=True)
class _Request:
    priority: int
    number: int
    work: Callable[[], Any] = field(compare=False)
    result: Future[Any] = field(compare=False, default_factory=Future)

    def carry_out(self) -> None:
        try:
            self.result.set_result(outage.retry_on_outage(self.work))
        except Exception as error:
            self.result.set_exception(error)


class LogWriter:
    """It stores output in small batches, so that an urgent request never waits for more than one of them."""

    def __init__(self, jobs: Mapping[int, RunningJob]) -> None:
        self._jobs = jobs
        self._requests: queue.PriorityQueue[_Request] = queue.PriorityQueue()
        self._numbers = count()
        threading.Thread(target=self._work, name="log writer", daemon=True).start()

    def retry_on_outage(self, work: Callable[[], T], priority: int = URGENT) -> T:
        """Runs `work` on the log writer's thread, and waits until the database has taken it."""
        self._requests.put(request := _Request(priority, next(self._numbers), work))
        result: T = request.result.result()
        return result

    def finish(self, job: RunningJob) -> list[Chunk]:
        """Stores a long log now. Returns the rest, which is stored in one transaction with the run's result."""
        while job.progress or (job.log and job.log.spool.is_long):
            self.retry_on_outage(lambda: _save(next(_batches([job]), [])), BULK)
        return job.log.spool.peek()[0] if job.log else []

    def _work(self) -> None:
        next_round = 0.0
        while True:
            self._serve_requests(wait=max(next_round - monotonic(), 0))
            if monotonic() >= next_round:
                try:
                    pause = 0 if self._store_all() else ROUND_INTERVAL
                except Exception:
                    log.exception("The running jobs' logs could not be stored")
                    pause = REST_AFTER_FAULT
                next_round = monotonic() + pause

    def _serve_requests(self, wait: float = 0) -> None:
        """Serves the urgent requests that are waiting, and at most one other."""
        for _ in range(max(self._requests.qsize(), 1)):
            try:
                request = self._requests.get(timeout=wait)
            except queue.Empty:
                return
            request.carry_out()
            if request.priority == BULK:
                return

    def _store_all(self) -> bool:
        """Stores some of each job's new output. Returns whether a job has much more."""
        jobs = [job for job in list(self._jobs.values()) if monotonic() - job.claimed_at > YOUNGEST_IN_A_ROUND]
        for batch in _batches(jobs):
            outage.retry_on_outage(partial(_save, batch))
            self._serve_requests()
        return any(job.log and job.log.spool.has_backlog for job in jobs)


def _batches(jobs: Iterable[RunningJob]) -> Iterator[Batch]:
    batch: Batch = []
    size = 0
    for job in jobs:
        if job.log:
            job.log.catch_up()
        chunks, cut = job.log.spool.peek() if job.log else ([], None)
        if chunks or job.progress:
            batch.append((job, Report(job.assignment.run, chunks, cut, job.progress)))
            size += len(chunks)
        if size >= CHUNKS_IN_A_BATCH:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def _save(batch: Batch) -> None:
    each_or_alone(batch, lambda part: save_reports([report for _, report in part]))
    for job, report in batch:
        if job.progress is report.progress:  # Otherwise the job has reported again meanwhile.
            job.progress = None
        if job.log:
            job.log.spool.mark_stored(report.chunks)
