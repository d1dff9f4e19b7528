"""A backup is gzipped JSON, a value a line: `Header`, then each `Table` followed by its rows as arrays, then `End`."""

from datetime import datetime

from django.db import connection, models
from msgspec import Struct

APPS = ("console", "orchestration", "notifications")
ALSO_BACKED_UP = {"auth.Group"}
# Like sessions, these matter only for a short while.
LEFT_OUT = {"console.SignInAttempt", "console.SentForm", "orchestration.StoredPlan"}
ROWS_AT_ONCE = 100  # A row may hold megabytes.


class Header(Struct, tag="orchmon backup 1"):
    made_at: datetime
    migrations: list[tuple[str, str]]


class Table(Struct, tag="table"):
    name: str
    columns: list[str]
    last_id: int  # This is the highest ever given out, so that the id of a purged order is never used again.


class End(Struct, tag="end"):
    rows: int


def is_backed_up(model: type[models.Model]) -> bool:
    """Goes by name, because the model may be one of an earlier release."""
    label = model._meta.label
    return label in ALSO_BACKED_UP or (model._meta.app_label in APPS and label not in LEFT_OUT)


def last_id(model: type[models.Model]) -> int:
    if not model._meta.auto_field:
        return 0
    with connection.cursor() as cursor:
        if connection.vendor == "sqlite":
            cursor.execute("SELECT max(seq) FROM sqlite_sequence WHERE name = %s", [model._meta.db_table])
        else:
            cursor.execute("SELECT pg_sequence_last_value(pg_get_serial_sequence(%s, 'id'))", [model._meta.db_table])
        return int(cursor.fetchone()[0] or 0)


def set_last_id(model: type[models.Model], number: int) -> None:
    table = model._meta.db_table
    with connection.cursor() as cursor:
        if connection.vendor == "sqlite":
            cursor.execute("DELETE FROM sqlite_sequence WHERE name = %s", [table])
            cursor.execute("INSERT INTO sqlite_sequence (name, seq) VALUES (%s, %s)", [table, number])
        else:
            cursor.execute("SELECT setval(pg_get_serial_sequence(%s, 'id'), %s)", [table, number])
