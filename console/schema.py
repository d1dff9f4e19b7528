"""Whether the database's tables are this release's, and bringing them there."""

import fcntl
import pkgutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from django.apps import apps
from django.core.management import call_command
from django.db import connection

MIGRATION_LOCK = int.from_bytes(b"orchmon")
Migrations = set[tuple[str, str]]


class WrongSchema(Exception):
    pass


def require(migrate: bool = False) -> None:
    """A new embedded database is always migrated, since nobody set it up."""
    if applied() == shipped():
        return
    with _one_at_a_time():
        done = applied()
        if done - shipped():
            raise WrongSchema("The database is from a newer release of Orchestration Monitor. Upgrade this one.")
        if done == shipped():
            return
        if not migrate and not (connection.vendor == "sqlite" and _is_new(done)):
            raise WrongSchema("The database's tables are not this release's yet. Run 'orchmon migrate'.")
        call_command("migrate", verbosity=0, interactive=False, skip_checks=True)


def applied() -> Migrations:
    """Without Django's migration loader, which would slow down every command."""
    with connection.cursor() as cursor:
        if "django_migrations" not in connection.introspection.table_names(cursor):
            return set()
        cursor.execute("SELECT app, name FROM django_migrations")
        return {(app, name) for app, name in cursor.fetchall()}


def shipped() -> Migrations:
    return {
        (app.label, module.name)
        for app in apps.get_app_configs()
        for module in pkgutil.iter_modules([str(Path(app.path, "migrations"))])
    }


def location() -> str:
    config = connection.settings_dict
    if connection.vendor == "sqlite":
        return f"SQLite at {config['NAME']}"
    return f"PostgreSQL '{config['NAME']}' at {config['HOST'] or 'the local socket'}:{config['PORT'] or 5432}"


def outage(error: Exception) -> str:
    cause = str(error).strip().partition("\n")[0]
    return f"The database ({location()}) cannot be used: {cause}"


def _is_new(done: Migrations) -> bool:
    """Also when its first migration was interrupted."""
    return {app for app, _ in done} < {app for app, _ in shipped()}


@contextmanager
def _one_at_a_time() -> Iterator[None]:
    if connection.vendor == "sqlite":
        with Path(f"{connection.settings_dict['NAME']}-migration").open("w") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            yield
        return
    try:
        with connection.cursor() as cursor:
            # A migration may think for longer than a worker is allowed to.
            cursor.execute("SET idle_in_transaction_session_timeout = 0")
            cursor.execute("SELECT pg_advisory_lock(%s)", [MIGRATION_LOCK])
        yield
    finally:
        connection.close()
