"""The Celery app. `celery -A orchestration worker` and `orchmon worker` both start its worker.

The worker's pool runs the jobs, as tasks. They are claimed from the database, and never taken from a message.
"""

import os
from typing import Any

from celery import Celery
from celery.loaders.app import AppLoader
from django.apps import apps
from django.conf import settings
from kombu import Connection

from orchestration import broker, startup

if not settings.configured:
    os.environ["DJANGO_SETTINGS_MODULE"] = "console.settings"


class Loader(AppLoader):
    def on_worker_init(self) -> None:
        """Under the `celery` command, sets Django up and checks the tables as `orchmon` does."""
        if not apps.ready:
            startup.open_database()


class App(Celery):
    """Connects to ORCHMON_BROKER_URL and nowhere else.

    Jobs may use Celery too, so the worker's environment may hold CELERY_BROKER_URL, CELERY_BROKER_READ_URL or
    CELERY_BROKER_WRITE_URL. Those would outrank any of Celery's settings.
    """

    backend_cls = "disabled"  # This outranks CELERY_RESULT_BACKEND. Results are in the database.

    def connection_for_read(self, url: str | None = None, **_options: Any) -> Connection:
        return broker.parse(settings.BROKER_URL).connection() if settings.BROKER_URL else Connection("memory://")

    def connection_for_write(self, url: str | None = None, **_options: Any) -> Connection:
        return self.connection_for_read()


# Naming the loader and an empty configuration keeps CELERY_LOADER and CELERY_CONFIG_MODULE from applying.
app = App("orchmon", loader=Loader, fixups=[])
app.loader.config_from_object({})
app.conf.update(
    broker_channel_error_retry=True,
    broker_connection_max_retries=None,
    broker_connection_retry_on_startup=True,
    task_default_queue="default",  # The worker reads its queues as the workstation's pools.
    task_ignore_result=True,
    worker_concurrency=8,
    worker_consumer="orchestration.worker.consumer:Consumer",
    worker_pool="threads",
    worker_prefetch_multiplier=0,
)
app.steps["worker"].add("orchestration.worker.bootsteps:WorkstationStep")
app.steps["consumer"].add("orchestration.worker.consumer:WakeupStep")
