"""The Celery app. Its one message says "there is work for these targets"; the database says what work."""

import logging
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from celery import Celery
from celery.concurrency.thread import TaskPool
from django.conf import settings
from kombu import Exchange, Queue

from orchestration import wakeup
from orchestration.rate_limit import RateLimitFilter

PATIENCE = 2  # seconds; without a limit, a publish to a hanging Redis waits for ever
BELL = Exchange("orchmon", type="fanout", durable=False, delivery_mode="transient")
BROKER = settings.BROKER_URL or "memory://localhost/"

# Jobs may use Celery too, so the worker's environment may hold CELERY_ variables. What is named here outranks them.
app = Celery("orchmon", loader="app", backend="disabled", broker=BROKER, set_as_current=False, fixups=[])
app.loader.config_from_object({})
app.conf.update(
    broker_read_url=BROKER,
    broker_write_url=BROKER,
    broker_channel_error_retry=True,
    broker_connection_max_retries=None,
    broker_connection_retry_on_startup=True,
    broker_connection_timeout=PATIENCE,
    broker_transport_options={
        "ack_emulation": False,  # or each message would be written back to Redis until it is acknowledged
        "socket_connect_timeout": PATIENCE,
        "socket_keepalive": True,
        "socket_timeout": PATIENCE,
    },
    task_create_missing_queues=False,
    task_default_queue="orchmon",
    task_ignore_result=True,
    task_publish_retry=False,
    task_queues=[Queue("orchmon", BELL)],
    worker_cancel_long_running_tasks_on_connection_loss=False,
    worker_enable_remote_control=False,
    worker_prefetch_multiplier=0,
)


@app.task(name="orchmon.work")
def work(targets: list[str]) -> None:
    for listener in wakeup.listeners:
        listener(targets)


def announce(targets: list[str]) -> None:
    work.apply_async((targets,))


class _LastingPool(TaskPool):
    def on_apply(self, *args: Any, **kwargs: Any) -> Any:
        # With no thread to be had, the work stays queued for the next free one. Once Python exits, only messages come.
        with suppress(RuntimeError):
            return super().on_apply(*args, **kwargs)

    def on_stop(self) -> None:
        """Celery stops its pool when it gives up on the broker. Jobs need no broker, so their threads stay."""


def start_celery_worker(name: str, slots: int) -> Callable[..., Any]:
    """Starts consuming, and returns the function that runs a job on one of the worker's threads.

    Jobs go straight to the pool and not through the broker, so that they go on while the broker is down.
    """
    own = Queue(f"orchmon.{name}", BELL, durable=False, auto_delete=True)
    app.amqp.queues.add(own)  # not to the settings, which Celery no longer reads once a message has been sent
    logging.getLogger("celery.worker.consumer.consumer").addFilter(RateLimitFilter())
    worker: Any = app.WorkController(
        hostname=f"orchmon@{name}",
        queues=[own.name],
        pool_cls=_LastingPool,
        concurrency=2 * slots + 1000,  # Threads are made on demand. Jobs in `submit --wait` need one but no slot.
        without_gossip=True,
        without_mingle=True,
        without_heartbeat=True,
    )
    threading.Thread(target=worker.start, name="celery", daemon=True).start()
    to_pool: Callable[..., Any] = worker.pool.apply_async
    return to_pool
