"""Restores a backup of this or any earlier release.

The tables are made as the file's release had them, filled, and then migrated like any other database. All of that is
one transaction, so a restore that fails changes nothing and can be tried again.
"""

import gzip
import zlib
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import msgspec
from django.db import connection, connections, models

from orchestration.db import schema
from orchestration.refusals import Invalid, WrongState

from .layout import End, Header, Table, is_backed_up, set_last_id

Row = list[Any]
LONGEST_LINE = 2**28
_decode = msgspec.json.Decoder(Header | Table | End | Row).decode
_NEED_CONVERTING = (models.DateField, models.JSONField)  # Other values go from JSON to either database as they are.


class _Damaged(Exception):
    pass


def restore(path: Path, advance: Callable[[int], None]) -> int:
    """Returns the number of rows."""
    try:
        with gzip.open(path) as file:
            values = map(_decode, iter(lambda: file.readline(LONGEST_LINE), b""))
            migrations = _migrations_named(next(values, None))
            with schema.changing():
                _make_empty_tables(migrations)
                rows = _fill(_Reader(values, advance))
                schema.migrate_to(schema.shipped())
    except (_Damaged, gzip.BadGzipFile, EOFError, zlib.error, msgspec.DecodeError) as error:
        raise Invalid(f"{path} is damaged, or is no backup ({error}). Nothing was restored.") from None
    except schema.WrongSchema as error:
        raise WrongState(str(error)) from None
    if connection.vendor == "postgresql":
        connection.cursor().execute("ANALYZE")
    return rows


def _migrations_named(header: object) -> schema.Migrations:
    if not isinstance(header, Header):
        raise _Damaged("it does not begin as one")
    if unknown := set(header.migrations) - schema.shipped():
        names = ", ".join(sorted(f"{app}.{name}" for app, name in unknown))
        raise WrongState(f"The backup is from a newer release (it has the migrations {names}). Upgrade this one.")
    return set(header.migrations)


def _make_empty_tables(migrations: schema.Migrations) -> None:
    existing = schema.applied_models()
    _lock_and_require_empty(filter(is_backed_up, existing))
    if schema.applied() - migrations:
        # The tables are newer than the file's, as after `orchmon migrate` on a new database.
        with connection.schema_editor() as editor:
            for model in existing:
                editor.execute(editor.sql_delete_table % {"table": editor.quote_name(model._meta.db_table)})
            editor.execute("DELETE FROM django_migrations")
    schema.migrate_to(migrations)


def _lock_and_require_empty(backed_up: Iterable[type[models.Model]]) -> None:
    for model in backed_up:
        if connection.vendor == "postgresql":
            connection.cursor().execute(f"LOCK TABLE {model._meta.db_table} IN EXCLUSIVE MODE")
        if model._base_manager.exists():
            raise WrongState(
                f"The database ({schema.location()}) is not empty: it has {model._meta.verbose_name_plural}."
                " Restore into a new one, before its first start."
            )


class _Reader:
    """Reads the file after its header, a table at a time."""

    def __init__(self, values: Iterator[object], advance: Callable[[int], None]) -> None:
        self.values, self.advance, self.rows = values, advance, 0
        self.heading = next(values, None)

    def rows_of_table(self) -> Iterator[Row]:
        self.heading = None
        for value in self.values:
            if not isinstance(value, list):
                self.heading = value
                return
            self.rows += 1
            if self.rows % 1000 == 0:
                self.advance(1000)
            yield value


def _fill(reader: _Reader) -> int:
    unfilled = {model._meta.db_table: model for model in schema.applied_models()}
    while isinstance(table := reader.heading, Table):
        if table.name not in unfilled:
            raise _Damaged(f"the table {table.name} is unknown or comes twice")
        _load(unfilled.pop(table.name), table, reader.rows_of_table())
    # Reading to the end also has gzip verify its checksum.
    if reader.heading != End(reader.rows) or next(reader.values, None):
        raise _Damaged("rows are missing")
    connection.check_constraints()
    return reader.rows


def _load(model: type[models.Model], table: Table, rows: Iterable[Row]) -> None:
    # Columns go by name, because migrations list a model's fields in another sequence than its class does.
    by_name = {field.attname: field for field in model._meta.concrete_fields}
    if sorted(table.columns) != sorted(by_name):
        raise _Damaged(f"the columns of {table.name} differ")
    fields = [by_name[name] for name in table.columns]
    target = f"{table.name} ({', '.join(connection.ops.quote_name(str(field.column)) for field in fields)})"
    with connection.cursor() as cursor:
        if connection.vendor == "sqlite":
            placeholders = ", ".join(["%s"] * len(fields))
            cursor.executemany(f"INSERT INTO {target} VALUES ({placeholders})", _converted(fields, rows))
        else:
            with connection.wrap_database_errors, cursor.copy(f"COPY {target} FROM STDIN") as copy:
                for row in _converted(fields, rows):
                    copy.write_row(row)
    if table.last_id:
        set_last_id(model, table.last_id)


def _converted(fields: "list[models.Field[Any, Any]]", rows: Iterable[Row]) -> Any:
    to_convert = [(place, field) for place, field in enumerate(fields) if isinstance(field, _NEED_CONVERTING)]
    database = connections["default"]
    for row in rows:
        if len(row) != len(fields):
            raise _Damaged("a row does not fit its table")
        for place, field in to_convert:
            row[place] = field.get_db_prep_save(row[place], database)
        yield row
