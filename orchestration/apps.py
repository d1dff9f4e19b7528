from django.apps import AppConfig
from django.db.backends.signals import connection_created

from .db import session


class OrchestrationConfig(AppConfig):
    name = "orchestration"

    def ready(self) -> None:
        connection_created.connect(session.configure)
