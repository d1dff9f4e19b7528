import gzip
import zlib
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import msgspec
from django.db import connection, connections, models, transaction

from console import schema
from orchestration.refusals import Invalid, WrongState

from .layout import End, Header, Table, kept_models, set_last_id

Row = list[Any]
LONGEST_LINE = 2**28
_decode = msgspec.json.Decoder(Header | Table | End | Row).decode
_DAMAGE = (gzip.BadGzipFile, EOFError, zlib.error, msgspec.DecodeError)
_NOT_PLAIN = (models.DateField, models.JSONField)  # the others go from JSON to either database as they are


def restore(path: Path, advance: Callable[[int], None]) -> int:
    """Returns the number of rows."""
    try:
        with gzip.open(path) as file:
            values = map(_decode, iter(lambda: file.readline(LONGEST_LINE), b""))
            _check_header(next(values, None))
            schema.require(migrate=True)
            rows = _fill(_Lines(values, advance))
    except _DAMAGE as error:
        raise Invalid(f"{path} is damaged, or is no backup ({error}). Nothing was restored.") from None
    if connection.vendor == "postgresql":
        connection.cursor().execute("ANALYZE")
    return rows


def _check_header(header: object) -> None:
    if not isinstance(header, Header):
        raise EOFError("it does not begin as one")
    if difference := set(header.migrations) ^ schema.shipped():
        age = "a newer" if difference - schema.shipped() else "an older"
        names = ", ".join(sorted(f"{app}.{name}" for app, name in difference))
        raise WrongState(
            f"The backup is from {age} release (the migrations differ in {names}). Restore it with that release."
        )


class _Lines:
    """The file after its header, read a table at a time."""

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


@transaction.atomic
def _fill(lines: _Lines) -> int:
    missing = {model._meta.db_table: model for model in kept_models()}
    _claim_empty(missing.values())
    while isinstance(table := lines.heading, Table) and table.name in missing:
        _load(missing.pop(table.name), table, lines.rows_of_table())
    # Reading to the end also has gzip verify its checksum.
    if missing or lines.heading != End(lines.rows) or next(lines.values, None):
        raise EOFError("rows are missing")
    return lines.rows


def _claim_empty(kept: Iterable[type[models.Model]]) -> None:
    for model in kept:
        if connection.vendor == "postgresql":
            connection.cursor().execute("SET LOCAL idle_in_transaction_session_timeout = 0")
            connection.cursor().execute(f"LOCK TABLE {model._meta.db_table} IN EXCLUSIVE MODE")
        if model._base_manager.exists():
            raise WrongState(
                f"The database ({schema.location()}) is not empty: it has {model._meta.verbose_name_plural}."
                " Restore into a new one, before its first start."
            )


def _load(model: type[models.Model], table: Table, rows: Iterable[Row]) -> None:
    fields = model._meta.concrete_fields
    if table.columns != [field.attname for field in fields]:
        raise EOFError(f"the columns of {table.name} differ")
    target = f"{table.name} ({', '.join(connection.ops.quote_name(str(field.column)) for field in fields)})"
    with connection.cursor() as cursor:
        if connection.vendor == "sqlite":
            cursor.executemany(
                f"INSERT INTO {target} VALUES ({', '.join(['%s'] * len(fields))})", _prepared(model, rows)
            )
        else:
            with connection.wrap_database_errors, cursor.copy(f"COPY {target} FROM STDIN") as copy:
                for row in _prepared(model, rows):
                    copy.write_row(row)
    if table.last_id:
        set_last_id(model, table.last_id)


def _prepared(model: type[models.Model], rows: Iterable[Row]) -> Any:
    special = [
        (place, field) for place, field in enumerate(model._meta.concrete_fields) if isinstance(field, _NOT_PLAIN)
    ]
    database = connections["default"]
    for row in rows:
        for place, field in special:
            row[place] = field.get_db_prep_save(row[place], database)
        yield row
