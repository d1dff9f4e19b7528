"""Sets Django up for a command, and makes sure that the database is fit to use."""

import fcntl
import os
import pkgutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import click
import django
from django.apps import apps
from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.db import Error, connection

MIGRATION_LOCK = int.from_bytes(b"orchmon")
OWN_APPS = ("console", "notifications", "orchestration")
Migrations = set[tuple[str, str]]


def set_up() -> None:
    os.environ["DJANGO_SETTINGS_MODULE"] = "console.settings"
    try:
        django.setup()
    except ImproperlyConfigured as error:
        raise click.ClickException(str(error)) from None


def open_database(migrate: bool = False) -> None:
    set_up()
    try:
        _create_private_file()
        applied, shipped = applied_migrations(), shipped_migrations()
        if applied - shipped:
            raise click.ClickException(
                "The database is from a newer release of Orchestration Monitor. Upgrade this one."
            )
        if applied == shipped:
            return
        if migrate or (connection.vendor == "sqlite" and _is_new(applied)):
            _migrate()
        else:
            _await_other_migration()
    except Error as error:
        raise click.ClickException(outage(error)) from None


def outage(error: Exception) -> str:
    return f"The database ({location()}) cannot be used: {str(error).strip().partition(chr(10))[0]}"


def location() -> str:
    config = settings.DATABASES["default"]
    if connection.vendor == "sqlite":
        return f"SQLite at {config['NAME']}"
    return f"PostgreSQL '{config['NAME']}' at {config['HOST'] or 'the local socket'}:{config['PORT'] or 5432}"


def applied_migrations() -> Migrations:
    """Without Django's migration loader, which would add a tenth of a second to every command."""
    with connection.cursor() as cursor:
        if "django_migrations" not in connection.introspection.table_names(cursor):
            return set()
        cursor.execute("SELECT app, name FROM django_migrations")
        return {(app, name) for app, name in cursor.fetchall()}


def shipped_migrations() -> Migrations:
    return {
        (app.label, module.name)
        for app in apps.get_app_configs()
        for module in pkgutil.iter_modules([str(Path(app.path, "migrations"))])
    }


def _is_new(applied: Migrations) -> bool:
    """Also when the first migration was interrupted."""
    return not set(OWN_APPS) | {"sessions"} <= {app for app, _ in applied}


def _create_private_file() -> None:
    """SQLite would let everyone read it. Its journals take the file's mode."""
    path = Path(connection.settings_dict["NAME"])
    if connection.vendor == "sqlite" and path.parent.is_dir() and not path.exists():
        path.touch(mode=0o600)


def _migrate() -> None:
    from django.core.management import call_command

    with _migration_lock():
        call_command("migrate", verbosity=0, interactive=False, skip_checks=True)


def _await_other_migration() -> None:
    with _migration_lock():
        if applied_migrations() != shipped_migrations():
            raise click.ClickException("The database's tables are not this release's yet. Run 'orchmon migrate'.")


@contextmanager
def _migration_lock() -> Iterator[None]:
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
