from django.apps import AppConfig
from django.db.backends.signals import connection_created

from . import database_session


class ConsoleConfig(AppConfig):
    name = "console"

    def ready(self) -> None:
        connection_created.connect(database_session.configure)
