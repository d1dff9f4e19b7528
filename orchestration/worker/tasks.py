"""Runs each claimed job as a task of Celery's pool, so that Celery's signals, `inspect` and monitors see it.

Celery is told ids, names and how the job ended. It never gets variables, secrets or output.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from celery import Celery, shared_task
from celery.concurrency.base import BasePool
from celery.worker.request import Request
from kombu import Message

from orchestration.engine.states import RunState
from orchestration.operations.results import RunResult

from .events import EventPublisher
from .jobs.execution import Execution

TASK_NAME = "orchmon.job"

# The runs that are on their way to the pool, each with the function that takes its result.
_launched: dict[int, tuple[Execution, Callable[[RunResult], None]]] = {}


class JobFailed(Exception):
    """Makes Celery count the task as failed. The engine, and not Celery, decides what follows."""


@shared_task(name=TASK_NAME, throws=(JobFailed,))
def run_job(run: int, order: int, workflow: str, job: str) -> str:
    """Runs a job that this worker has claimed. The arguments after `run` are for whoever watches."""
    execution, on_result = _launched.pop(run)
    result = execution.run()
    state, how = result.state, result.what
    on_result(result)
    if state is not RunState.SUCC:
        raise JobFailed(f"{state.value}: {how}")
    return how


class JobRequest(Request):
    def __init__(self, *args: Any, events: EventPublisher | None, **options: Any) -> None:
        super().__init__(*args, **options)
        self.events = events

    def send_event(self, type: str, **fields: Any) -> None:
        if self.events:
            self.events.add(type, {"uuid": self.id, **fields})


class JobLauncher:
    """Does what Celery's consumer does with a task message, for a job that came from the database."""

    def __init__(self, app: "Celery[Any]", pool: BasePool, hostname: str, events: EventPublisher | None) -> None:
        self._app, self._pool, self._hostname, self._events = app, pool, hostname, events
        self._task, self._no_message = app.tasks[TASK_NAME], Message()

    def launch(self, execution: Execution, on_result: Callable[[RunResult], None]) -> None:
        assignment = execution.assignment
        run, workflow = assignment.run, assignment.graph.workflow.name
        arguments = {"run": run, "order": assignment.order.id, "workflow": workflow, "job": assignment.job}
        shown = repr(arguments)
        request = JobRequest(
            self._no_message,
            headers={"id": f"run-{run}", "task": TASK_NAME, "argsrepr": "()", "kwargsrepr": shown},
            body=((), arguments, None),
            decoded=True,
            app=self._app,
            task=self._task,
            hostname=self._hostname,
            events=self._events,
        )
        request.send_event("task-received", name=TASK_NAME, args="()", kwargs=shown, retries=0)
        _launched[run] = execution, on_result
        # If no thread can be started, the task stays in the pool's queue for the next thread that becomes free.
        with suppress(RuntimeError):
            request.execute_using_pool(self._pool)
