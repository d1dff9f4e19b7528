"""The log writer serves a waiting job before it stores more output."""

import threading
from types import SimpleNamespace

from orchestration.queries.logs import Stream
from orchestration.worker.jobs import log_writer
from orchestration.worker.jobs.log import CHUNK, Log
from orchestration.worker.jobs.masking import mask_for
from tests.support.waiting import until


def job_with_much_output(run):
    log = Log(mask_for((), ()))
    for _ in range(log_writer.CHUNKS_IN_A_BATCH):
        log.write(Stream.OUT, b"x" * CHUNK + b"\n")
    return SimpleNamespace(assignment=SimpleNamespace(run=run), claimed_at=0, log=log, progress=None)


def test_a_checkpoint_waits_for_one_batch_however_many_jobs_print(monkeypatch):
    stored, database_is_free = [], threading.Event()

    def save_reports(reports):
        stored.append("batch")
        database_is_free.wait()

    monkeypatch.setattr(log_writer, "save_reports", save_reports)
    jobs = {run: job_with_much_output(run) for run in range(10)}
    writer = log_writer.LogWriter(jobs)
    until(lambda: stored, "the first batch")
    callers = [threading.Thread(target=writer.finish, args=(jobs[run],)) for run in range(5, 10)]
    callers.append(threading.Thread(target=writer.retry_on_outage, args=(lambda: stored.append("checkpoint"),)))
    for waiting, caller in enumerate(callers, start=1):
        caller.start()
        until(lambda waiting=waiting: writer._requests.qsize() == waiting, "the request")
    database_is_free.set()
    until(lambda: not any(job.log.spool.peek()[0] for job in jobs.values()), "all output to be stored")
    assert stored == ["batch", "checkpoint", *["batch"] * 9]
