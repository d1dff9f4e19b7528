"""Many rows for many tables in one round trip.

A row is a dict of column to value, and all rows of one write have the same columns. Times are `time.stamp` text.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

from django.db import connection, models

from . import sql
from .statements import Statement, execute

Row = dict[str, Any]


@dataclass(frozen=True, eq=False)
class Write:
    """A kind of write to one table. Make each once, at module level."""

    model: type[models.Model]

    def statement(self, columns: list[str], source: str) -> str:
        """`source` is a query for the given rows. It ends in a WHERE, which SQLite needs before ON CONFLICT."""
        raise NotImplementedError

    @property
    def table(self) -> str:
        return self.model._meta.db_table

    @property
    def key(self) -> list[str]:
        return [f'"{field.column}"' for field in self.model._meta.pk_fields]


@dataclass(frozen=True, eq=False)
class Insert(Write):
    want_ids: bool = False  # sets "id" in each row

    def statement(self, columns: list[str], source: str) -> str:
        returning = " RETURNING id" if self.want_ids and sql.POSTGRES else ""
        return f"INSERT INTO {self.table} ({', '.join(columns)}) {source}{returning}"


@dataclass(frozen=True, eq=False)
class Upsert(Write):
    """Inserts a row, or replaces the one with its primary key; the column `add` is added to instead."""

    add: str = ""

    def statement(self, columns: list[str], source: str) -> str:
        changes = ", ".join(
            f"{column} = excluded.{column}" + (f" + {self.table}.{column}" if column == f'"{self.add}"' else "")
            for column in columns
            if column not in self.key
        )
        return (
            f"INSERT INTO {self.table} ({', '.join(columns)}) {source}"
            f" ON CONFLICT ({', '.join(self.key)}) DO UPDATE SET {changes}"
        )


@dataclass(frozen=True, eq=False)
class Update(Write):
    def statement(self, columns: list[str], source: str) -> str:
        changed = [column for column in columns if column not in self.key]
        if not sql.POSTGRES:  # SQLite would build a table for the one row
            assignments, keys = ([f"{name} = :{name[1:-1]}" for name in names] for names in (changed, self.key))
            return f"UPDATE {self.table} SET {', '.join(assignments)} WHERE {' AND '.join(keys)}"
        changes = ", ".join(f"{column} = given.{column}" for column in changed)
        same_key = " AND ".join(f"{self.table}.{column} = given.{column}" for column in self.key)
        return f"UPDATE {self.table} SET {changes} FROM ({source}) AS given WHERE {same_key}"


@dataclass(frozen=True, eq=False)
class Delete(Write):
    def statement(self, columns: list[str], source: str) -> str:
        return f"DELETE FROM {self.table} WHERE ({', '.join(columns)}) IN ({source})"


Writes = dict[Write, list[Row]]


def flush(writes: Mapping[Write, list[Row]], *statements: Statement, last: bool = False) -> None:
    """No row may be touched by two of the writes: PostgreSQL runs them as one statement, with the questions."""
    together = list(statements)
    for write, rows in writes.items():
        if not rows:
            continue
        wants_ids = isinstance(write, Insert) and write.want_ids
        if sql.POSTGRES:
            then = partial(_set_ids, rows) if wants_ids else None
            together.append(Statement(_for_postgres(write, tuple(rows[0])), [rows], then))
            continue
        sql.execute_many(_for_sqlite(write, tuple(rows[0])), rows)
        if wants_ids:
            # The write lock is ours, so the new ids have no gaps.
            last = sql.query("SELECT last_insert_rowid()")[0][0]
            _set_ids(rows, [(last - back,) for back in range(len(rows))])
    if together:
        execute(*together, last=last)


def _set_ids(rows: list[Row], ids: list[tuple[int]]) -> None:
    for row, (number,) in zip(rows, sorted(ids), strict=True):
        row["id"] = number


def _quoted(names: tuple[str, ...]) -> list[str]:
    return [f'"{name}"' for name in names]


@cache
def _for_sqlite(write: Write, names: tuple[str, ...]) -> str:
    return write.statement(_quoted(names), f"SELECT {', '.join(f':{name}' for name in names)} WHERE true")


@cache
def _for_postgres(write: Write, names: tuple[str, ...]) -> str:
    types = {field.column: field.db_type(connection) for field in write.model._meta.concrete_fields}
    shape = ", ".join(f'"{name}" {types[name]}' for name in names)
    return write.statement(
        _quoted(names), f"SELECT * FROM json_to_recordset(%s::json) AS given({shape}) WHERE {{right}}"
    )
