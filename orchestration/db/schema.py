"""Checks that the database can be used and has this release's tables, and migrates it."""

import fcntl
import pkgutil
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from django.apps import apps
from django.core.management import call_command
from django.db import connection, models, transaction

MIGRATION_LOCK = int.from_bytes(b"orchmon")
OLDEST_SQLITE = (3, 34)
Migrations = set[tuple[str, str]]


class WrongSchema(Exception):
    """The database answers, but this release cannot work with it."""


def require(migrate: bool = False) -> None:
    """Raises WrongSchema unless the database is ready. A new SQLite one is always migrated, since nobody set it up."""
    _require_suitable()
    if applied() == shipped():
        return
    with changing():
        done = applied()
        if done == shipped():
            return
        if not migrate and not (connection.vendor == "sqlite" and _is_new(done)):
            raise WrongSchema("The database's tables are not this release's yet. Run 'orchmon migrate'.")
        migrate_to(shipped())


@contextmanager
def changing() -> Iterator[None]:
    """One transaction for any number of migrations, so that a failure leaves the database as it was."""
    _require_suitable()
    # SQLite can rebuild a table only while foreign keys are off, and they cannot be switched within a transaction.
    # Each migration checks them when it ends.
    with _migration_lock(), connection.constraint_checks_disabled(), transaction.atomic():
        if applied() - shipped():
            raise WrongSchema("The database is from a newer release of Orchestration Monitor. Upgrade this one.")
        yield


def migrate_to(targets: Migrations) -> None:
    """Applies those of the migrations that are missing. Call it within `changing`."""
    from django.db.migrations.executor import MigrationExecutor

    def check_references(action: str, *_: object) -> None:
        # PostgreSQL refuses to alter a table while deferred checks of its rows are outstanding.
        if action == "apply_success" and connection.vendor == "postgresql":
            connection.check_constraints()

    executor = MigrationExecutor(connection, check_references)
    newest = executor.loader.graph.leaf_nodes()
    plan = [step for step in executor.migration_plan(newest) if (step[0].app_label, step[0].name) in targets]
    with _keeping_last_ids():
        executor.migrate(newest, plan)
    if targets == shipped():
        # No migration is left to apply. The command sends `post_migrate`, on which Django's own apps rely.
        call_command("migrate", verbosity=0, interactive=False, skip_checks=True)


def applied_models() -> list[type[models.Model]]:
    """The models as the database has them, which may be those of an earlier release."""
    from django.db.migrations.loader import MigrationLoader

    state = MigrationLoader(connection).project_state(sorted(applied()))
    return list(state.apps.get_models(include_auto_created=True))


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
        if not module.name.startswith("_")  # Django passes over these too.
    }


def location() -> str:
    config = connection.settings_dict
    if connection.vendor == "sqlite":
        return f"SQLite at {config['NAME']}"
    hosts, ports = (config["HOST"] or "the local socket").split(","), str(config["PORT"] or 5432).split(",")
    servers = ", ".join(f"{host}:{port}" for host, port in zip(hosts, ports, strict=False))
    return f"PostgreSQL '{config['NAME']}' at {servers}"


def sqlite_paths() -> list[Path]:
    """Returns the files that hold the data, and their folder. With PostgreSQL there are none."""
    if connection.vendor != "sqlite":
        return []
    file = Path(connection.settings_dict["NAME"]).absolute()
    return [file.parent, *(Path(f"{file}{ending}") for ending in ("", "-wal", "-shm"))]


def takes_no_password() -> bool:
    """Returns whether PostgreSQL has let us in over the network with neither a password nor a certificate."""
    if connection.vendor != "postgresql":
        return False
    connection.ensure_connection()
    info = connection.connection.info
    has_proved_who_it_is = connection.connection.pgconn.used_password or "sslcert" in info.get_parameters()
    return not has_proved_who_it_is and not info.host.startswith(("/", "@"))


def outage(error: Exception) -> str:
    cause = str(error).strip().partition("\n")[0]
    return f"The database ({location()}) cannot be used: {cause}"


def _require_suitable() -> None:
    if cause := why_unsuitable():
        raise WrongSchema(cause)


def _is_new(done: Migrations) -> bool:
    """A database whose first migration was interrupted counts as new too."""
    return {app for app, _ in done} < {app for app, _ in shipped()}


@contextmanager
def _keeping_last_ids() -> Iterator[None]:
    """SQLite forgets a table's last id when a migration rebuilds it, and would reuse the id of a purged order."""
    if connection.vendor != "sqlite" or not applied():
        yield
        return
    with connection.cursor() as cursor:
        cursor.execute("SELECT seq, name FROM sqlite_sequence")
        before = cursor.fetchall()
        yield
        cursor.executemany("UPDATE sqlite_sequence SET seq = max(seq, %s) WHERE name = %s", before)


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
