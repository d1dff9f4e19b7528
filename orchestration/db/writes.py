"""Writes many rows to many tables, in one round trip on PostgreSQL.

A row is a dict from column to value, and all rows of one write have the same columns. Times are `time.stamp` text.
A column that an inserted row leaves out gets the default of its model's field, as it would through the ORM.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Any

from django.db import connection, models

from . import sql
from .sql import to_json as to_json  # A row holds JSON as text.

Row = dict[str, Any]
Columns = tuple[str, ...]


@dataclass(frozen=True, eq=False)
class Write:
    """One kind of write to one table. Make each once, at module level, since its SQL is cached."""

    model: type[models.Model]

    def statement(self, columns: Columns) -> str:
        """Returns the SQL for rows with these columns. SQLite runs it for each row, and PostgreSQL once for all."""
        raise NotImplementedError

    def complete(self, rows: list[Row]) -> list[Row]:
        """Returns the rows as the statement takes them."""
        return rows

    @property
    def table(self) -> str:
        return self.model._meta.db_table

    @property
    def key(self) -> Columns:
        return tuple(str(field.column) for field in self.model._meta.pk_fields)

    def select_given(self, columns: Columns) -> str:
        """Returns a query that yields the given rows."""
        if not sql.POSTGRES:
            # Without a WHERE, SQLite would take a following ON CONFLICT for a join.
            return f"SELECT {', '.join(f':{name}' for name in columns)} WHERE true"
        types = {field.column: field.db_type(connection) for field in self.model._meta.concrete_fields}
        shape = ", ".join(f'"{name}" {types[name]}' for name in columns)
        # The limit is the number of rows. Without it the planner expects many more, and may scan the whole table.
        return f"SELECT * FROM json_to_recordset(%s::json) AS given({shape}) LIMIT %s"


@dataclass(frozen=True, eq=False)
class Insert(Write):
    want_ids: bool = False  # With this, `flush` sets "id" in each row.

    def statement(self, columns: Columns) -> str:
        every = (*columns, *(str(field.column) for field in _fields_to_default(self.model, columns)))
        return f"INSERT INTO {self.table} ({_quoted(every)}) {self.select_given(every)}"

    def complete(self, rows: list[Row]) -> list[Row]:
        fields = _fields_to_default(self.model, tuple(rows[0]))
        if not fields:
            return rows
        return [row | {str(field.column): _default_of(field) for field in fields} for row in rows]


@dataclass(frozen=True, eq=False)
class InsertIfNew(Insert):
    def statement(self, columns: Columns) -> str:
        return f"{super().statement(columns)} ON CONFLICT DO NOTHING"


@dataclass(frozen=True, eq=False)
class Upsert(Insert):
    """Inserts each row, or updates the one that has its primary key."""

    add: str = ""  # An update adds to this column instead of replacing it.

    def statement(self, columns: Columns) -> str:
        changes = ", ".join(
            f'"{name}" = excluded."{name}"' + (f' + {self.table}."{name}"' if name == self.add else "")
            for name in columns
            if name not in self.key
        )
        return f"{super().statement(columns)} ON CONFLICT ({_quoted(self.key)}) DO UPDATE SET {changes}"


@dataclass(frozen=True, eq=False)
class Update(Write):
    def statement(self, columns: Columns) -> str:
        value = 'given."{}"' if sql.POSTGRES else ":{}"
        changes = ", ".join(f'"{name}" = {value.format(name)}' for name in columns if name not in self.key)
        same_key = " AND ".join(f'{self.table}."{name}" = {value.format(name)}' for name in self.key)
        source = f"FROM ({self.select_given(columns)}) AS given" if sql.POSTGRES else ""
        return f"UPDATE {self.table} SET {changes} {source} WHERE {same_key}"


@dataclass(frozen=True, eq=False)
class Delete(Write):
    def statement(self, columns: Columns) -> str:
        return f"DELETE FROM {self.table} WHERE ({_quoted(columns)}) IN ({self.select_given(columns)})"


Writes = dict[Write, list[Row]]


def flush(writes: Mapping[Write, list[Row]]) -> None:
    """Carries out the writes. No row may be touched by two of them, since PostgreSQL runs them as one statement."""
    to_do = {write: rows for write, rows in writes.items() if rows}
    if not sql.POSTGRES:
        _flush_to_sqlite(to_do)
    elif to_do:
        _flush_to_postgres(to_do)


def _flush_to_sqlite(writes: Writes) -> None:
    for write, rows in writes.items():
        sql.execute_many(_statement(write, tuple(rows[0])), write.complete(rows))
        if _wants_ids(write):
            # This transaction holds the write lock, so the new ids have no gaps.
            (last,) = sql.column("SELECT last_insert_rowid()")
            _set_ids(rows, list(range(last - len(rows) + 1, last + 1)))


def _flush_to_postgres(writes: Writes) -> None:
    statement = _one_statement(tuple((write, tuple(rows[0])) for write, rows in writes.items()))
    parameters = [value for write, rows in writes.items() for value in (write.complete(rows), len(rows))]
    (new_ids,) = sql.query(statement, *parameters)
    for rows, ids in zip((rows for write, rows in writes.items() if _wants_ids(write)), new_ids, strict=True):
        _set_ids(rows, ids)


@cache
def _statement(write: Write, columns: Columns) -> str:
    return write.statement(columns)


@lru_cache(maxsize=1024)
def _one_statement(writes: tuple[tuple[Write, Columns], ...]) -> str:
    """Returns a statement that does all the writes. It yields one row, with the new ids of each that wants them."""
    clauses, new_ids = [], []
    for number, (write, columns) in enumerate(writes):
        returning = ""
        if _wants_ids(write):
            returning = " RETURNING id"
            new_ids.append(f"ARRAY(SELECT id FROM write{number} ORDER BY id)")
        clauses.append(f"write{number} AS ({_statement(write, columns)}{returning})")
    return f"WITH {', '.join(clauses)} SELECT {', '.join(new_ids)}"


def _wants_ids(write: Write) -> bool:
    return isinstance(write, Insert) and write.want_ids


def _set_ids(rows: list[Row], ids: list[int]) -> None:
    for row, number in zip(rows, ids, strict=True):
        row["id"] = number


def _quoted(columns: Columns) -> str:
    return ", ".join(f'"{name}"' for name in columns)


@cache
def _fields_to_default(model: type[models.Model], given: Columns) -> "list[models.Field[Any, Any]]":
    """Returns the fields that the rows leave out, and that the database would not fill in by itself."""
    return [
        field
        for field in model._meta.concrete_fields
        if field.column not in given and not field.has_db_default() and field.get_default() is not None
    ]


def _default_of(field: "models.Field[Any, Any]") -> object:
    value = field.get_default()
    return value if sql.POSTGRES else field.get_db_prep_save(value, connection)
