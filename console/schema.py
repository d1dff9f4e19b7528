"""Checks that the database can be used and has this release's tables, and migrates it."""

import fcntl
import pkgutil
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from django.apps import apps
from django.core.management import call_command
from django.db import connection

MIGRATION_LOCK = int.from_bytes(b"orchmon")
OLDEST_SQLITE = (3, 34)
Migrations = set[tuple[str, str]]


class WrongSchema(Exception):
    """The database answers, but this release cannot work with it."""


def require(migrate: bool = False) -> None:
    """Raises WrongSchema unless the database is ready. A new SQLite one is always migrated, since nobody set it up."""
    if cause := why_unsuitable():
        raise WrongSchema(cause)
    if applied() == shipped():
        return
    with _migration_lock():
        done = applied()
        if done - shipped():
            raise WrongSchema("The database is from a newer release of Orchestration Monitor. Upgrade this one.")
        if done == shipped():
            return
        if not migrate and not (connection.vendor == "sqlite" and _is_new(done)):
            raise WrongSchema("The database's tables are not this release's yet. Run 'orchmon migrate'.")
        call_command("migrate", verbosity=0, interactive=False, skip_checks=True)


def why_unsuitable() -> str:
    """Returns why the database server or library cannot work at all, or empty text."""
    if connection.vendor == "sqlite":
        if sqlite3.sqlite_version_info >= OLDEST_SQLITE:
            return ""
        return (
            f"This Python has SQLite {sqlite3.sqlite_version}, and {'.'.join(map(str, OLDEST_SQLITE))} or later is"
            " needed. Use a Python with a newer one, or set ORCHMON_DATABASE_URL to a PostgreSQL database."
        )
    connection.ensure_connection()
    if (encoding := connection.connection.info.parameter_status("server_encoding")) == "UTF8":
        return ""
    return (
        f"The database ({location()}) has the encoding {encoding}, which cannot hold all text. Use one that is made"
        " with: createdb --encoding UTF8 --template template0 NAME"
    )


def applied() -> Migrations:
    """Does without Django's migration loader, which would slow down every command."""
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
    hosts, ports = (config["HOST"] or "the local socket").split(","), str(config["PORT"] or 5432).split(",")
    servers = ", ".join(f"{host}:{port}" for host, port in zip(hosts, ports, strict=False))
    return f"PostgreSQL '{config['NAME']}' at {servers}"


def outage(error: Exception) -> str:
    cause = str(error).strip().partition("\n")[0]
    return f"The database ({location()}) cannot be used: {cause}"


def _is_new(done: Migrations) -> bool:
    """A database whose first migration was interrupted counts as new too."""
    return {app for app, _ in done} < {app for app, _ in shipped()}


@contextmanager
def _migration_lock() -> Iterator[None]:
    if connection.vendor == "sqlite":
        with Path(f"{connection.settings_dict['NAME']}-migration").open("w") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            yield
        return
    try:
        with connection.cursor() as cursor:
            # A migration may be idle in its transaction for longer than a worker may.
            cursor.execute("SET idle_in_transaction_session_timeout = 0")
            cursor.execute("SELECT pg_advisory_lock(%s)", [MIGRATION_LOCK])
        yield
    finally:
        connection.close()
