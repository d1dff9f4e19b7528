"""The bootstep that makes a Celery worker a workstation."""

import logging
import signal
from collections.abc import Sequence
from typing import Any

from celery import bootsteps
from celery.concurrency.thread import TaskPool
from celery.exceptions import WorkerShutdown
from celery.utils.nodenames import NODENAME_DEFAULT, nodename, nodesplit
from django.conf import settings

from orchestration.celery import app
from orchestration.refusals import Invalid, Refusal

from .control import make_read_only
from .events import EventPublisher
from .names import check_name
from .tasks import JobLauncher
from .worker import Worker

log = logging.getLogger(__name__)
# The dispatcher counts the slots. A job in `submit --wait` needs a thread but no slot, so the pool must not limit them.
# It makes threads only when it needs them.
MOST_THREADS = 100_000
SIGNALS_THAT_CELERY_TAKES = (signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGQUIT)


def run_workstation(name: str, pools: Sequence[str], slots: int, patient: bool = True) -> None:
    """Runs the worker without Celery's banner and logging. Raises a refusal if a live worker has the name."""
    workstation = Worker(name, pools, slots, patient)
    controller: Any = app.WorkController(
        hostname=nodename(NODENAME_DEFAULT, name), concurrency=slots, workstation=workstation
    )
    controller.start()
    if controller.exitcode:
        raise RuntimeError("The worker failed; see above.")


class WorkstationStep(bootsteps.StartStopStep):
    """Starts the workstation once the pool is there. `Consumer.start` then waits for it to end."""

    requires = ("celery.worker.components:Pool",)

    def __init__(self, parent: Any, workstation: Worker | None = None, **options: Any) -> None:
        super().__init__(parent, **options)
        parent.workstation = workstation
        parent.min_concurrency = MOST_THREADS
        parent.use_eventloop = False  # The consumer has a thread of its own, so it needs no event loop.
        # No task queue is ever consumed, so no message can start a task. The queues only name the pools.
        self._pools = list(app.amqp.queues.consume_from)
        app.amqp.queues.deselect(self._pools)
        self._signal_handlers = {number: signal.getsignal(number) for number in SIGNALS_THAT_CELERY_TAKES}
        self._events = EventPublisher(parent.hostname) if settings.BROKER_URL else None

    def start(self, parent: Any) -> None:
        # Celery's handlers would stop the pool while jobs are still being claimed and stored, so we undo them.
        for number, handler in self._signal_handlers.items():
            signal.signal(number, handler)
        app.set_default()
        make_read_only()
        parent.workstation = parent.workstation or self._workstation_from_options(parent)
        parent.jobs = JobLauncher(parent.pool, parent.hostname, self._events.add if self._events else None)
        if self._events:
            self._events.start(parent.jobs)
        parent.workstation.start(parent.jobs.launch)

    def stop(self, parent: Any) -> None:
        if self._events:
            self._events.stop()

    def _workstation_from_options(self, parent: Any) -> Worker:
        """`-n NAME` or `-n NAME@HOST` gives the name, `-Q` the pools and `-c` the slots."""
        node, host = nodesplit(parent.hostname)
        name = node if node and node != NODENAME_DEFAULT else host
        try:
            if not isinstance(parent.pool, TaskPool) or parent.autoscale:
                raise Invalid("A workstation runs on the threads pool, without autoscaling. Set its slots with -c.")
            return Worker(check_name(name), [check_name(pool) for pool in self._pools], parent.concurrency)
        except Refusal as refusal:
            log.error("%s", refusal)
            raise WorkerShutdown(1) from None
