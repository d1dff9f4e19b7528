"""Runs each claimed job as a task of Celery's pool, so that Celery's signals, `inspect` and monitors see it.

Celery is told ids, names and how the job ended. It never gets variables, secrets or output.
"""

import os
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from celery import signals
from celery.app.trace import build_tracer
from celery.concurrency.base import BasePool
from celery.utils.functional import noop

from orchestration.celery import app
from orchestration.engine.states import RunState

from .jobs.execution import Execution
from .slots import OnResult

TASK_NAME = "orchmon.job"
OUTCOME_SIGNALS: list[Any] = [signals.task_success, signals.task_failure, signals.task_postrun]


@dataclass(slots=True)
class _Work:
    """What a thread of the pool is to do."""

    execution: Execution | None
    on_result: OnResult


_launched: dict[int, _Work] = {}  # This takes a run past Celery's tracer, which must not see it. The key is its id.


class JobFailed(Exception):
    """Makes Celery count the task as failed. The engine, and not Celery, decides what follows."""


@app.task(name=TASK_NAME, throws=(JobFailed,))
def run_job(run: int, order: int, workflow: str, job: str) -> str | JobFailed:
    """Runs a job that this worker has claimed. The arguments after `run` are for whoever watches."""
    work = _launched.pop(run)
    execution, work.execution = work.execution, None
    assert execution
    result = execution.run()
    outcome = result.what if result.state is RunState.SUCC else JobFailed(f"{result.state.value}: {result.what}")
    work.execution = work.on_result(result)
    # Celery spends more on an exception's traceback than a short job costs, so it is raised only if somebody listens.
    if isinstance(outcome, JobFailed) and any(signal.has_listeners() for signal in OUTCOME_SIGNALS):
        raise outcome
    return outcome


class JobLauncher:
    """Hands jobs to the pool, and keeps the account of them that `celery inspect` and the events give.

    Celery's `Request` does this for tasks that come in messages. Most of its work is about the message, and it
    costs several times as much.
    """

    def __init__(self, pool: BasePool, hostname: str, publish: Callable[[str, dict[str, Any]], None] | None) -> None:
        self.started = 0
        self._pool, self._hostname, self._publish = pool, hostname, publish
        self._running: dict[str, tuple[dict[str, Any], float]] = {}  # The arguments and start time, by task id.
        self._trace = build_tracer(TASK_NAME, app.tasks[TASK_NAME], hostname=hostname, app=app)

    def launch(self, execution: Execution, on_result: OnResult) -> None:
        # If no thread can be started, the task stays in the pool's queue for the next thread that becomes free.
        with suppress(RuntimeError):
            self._pool.apply_async(self._run_tasks, (_Work(execution, on_result),), callback=noop)

    def active(self) -> list[dict[str, Any]]:
        """Describes the running jobs with the fields of `celery inspect active`."""
        common = {"name": TASK_NAME, "type": TASK_NAME, "args": [], "hostname": self._hostname}
        common_details = {"acknowledged": True, "delivery_info": {}, "worker_pid": os.getpid()}
        return [
            {"id": task_id, **common, "kwargs": arguments, "time_start": started_at, **common_details}
            for task_id, (arguments, started_at) in self._running.copy().items()
        ]

    def _run_tasks(self, work: _Work) -> None:
        """Runs the job, and then each one that its slot is given without a commit in between."""
        while work.execution:
            assignment = work.execution.assignment
            run, workflow = assignment.run, assignment.graph.workflow.name
            _launched[run] = work
            self.started += 1
            self._run_task(
                f"run-{run}", {"run": run, "order": assignment.order.id, "workflow": workflow, "job": assignment.job}
            )

    def _run_task(self, task_id: str, arguments: dict[str, Any]) -> None:
        self._running[task_id] = arguments, time.time()
        if self._publish:
            self._publish("task-received", {"uuid": task_id, "name": TASK_NAME, "args": "()", "kwargs": str(arguments)})
            self._publish("task-started", {"uuid": task_id})
        # The tracer calls the task as every Celery worker does, with its request context and its signals.
        returned, failure, runtime, _ = self._trace(task_id, [], arguments, {"id": task_id, "hostname": self._hostname})
        del self._running[task_id]
        outcome = failure.retval if failure else returned
        if self._publish and isinstance(outcome, Exception):
            self._publish("task-failed", {"uuid": task_id, "exception": repr(outcome), "traceback": ""})
        elif self._publish:
            self._publish("task-succeeded", {"uuid": task_id, "result": repr(outcome), "runtime": runtime})
