"""Runs plain SQL that is written once for both databases. The statements themselves live in `orchestration.store`.

In a statement, `%s` is a parameter. `IN {ids}` and `IN {texts}` take a list. `{pairs}` is a table with the columns
`number` and `name`, and takes a list of such pairs. `{lock}` ends a SELECT that locks its rows, and `{skip_locked}`
ends one that also passes over the rows which another transaction has locked. SQLite has one writer at a time, so there
both stand for nothing.

Statements must run on SQLite 3.34, which has neither RETURNING nor MATERIALIZED.
"""

import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, nullcontext
from functools import cache
from time import monotonic
from typing import Any, TypeVar

import msgspec
from django.conf import settings
from django.db import connections

T = TypeVar("T")
Reply = Callable[[], T]  # Calling it returns the answer to a statement that has been sent.
NO_ROWS: Reply[list[Any]] = list  # This stands in for the reply to a statement that need not be sent.
POSTGRES = "postgresql" in settings.DATABASES["default"]["ENGINE"]
REPLAN_EVERY = 0.5  # seconds

_POSTGRES_WORDS = {
    "IN {ids}": "= ANY(ARRAY(SELECT json_array_elements_text(%s::json)::bigint))",
    "IN {texts}": "= ANY(ARRAY(SELECT json_array_elements_text(%s::json)))",
    "{texts}": "json_array_elements_text(%s::json)",
    "{pairs}": "(SELECT (value ->> 0)::bigint AS number, value ->> 1 AS name FROM json_array_elements(%s::json))",
    "{lock}": "FOR NO KEY UPDATE",
    "{skip_locked}": "FOR UPDATE SKIP LOCKED",
}
_SQLITE_WORDS = {
    "IN {ids}": "IN (SELECT value FROM json_each(?))",
    "IN {texts}": "IN (SELECT value FROM json_each(?))",
    "{texts}": "json_each(?)",
    "{pairs}": "(SELECT json_extract(value, '$[0]') AS number, json_extract(value, '$[1]') AS name FROM json_each(?))",
    "{lock}": "",
    "{skip_locked}": "",
    "%s": "?",
}
_encode = msgspec.json.Encoder().encode


class _ThreadCursor(threading.local):
    """This thread's cursor on the driver's own connection, which is several times cheaper than Django's."""

    django_connection: Any = None
    driver_connection: Any = None
    cursor: Any = None
    prepares = False
    planned_at = 0.0

    def get(self) -> Any:
        self.django_connection = self.django_connection or connections["default"]
        self.django_connection.close_if_health_check_failed()  # This asks the database once in each web request.
        if self.driver_connection is None or self.django_connection.connection is not self.driver_connection:
            self.django_connection.ensure_connection()
            self.cursor = self._new_cursor(self.django_connection.connection)
            self.driver_connection = self.django_connection.connection
        return self.cursor

    def another_cursor(self) -> Any:
        shared = self.get()
        return type(shared)(shared.connection)

    def _new_cursor(self, connection: Any) -> Any:
        if not POSTGRES:
            return connection.cursor()
        import psycopg

        if self.prepares:
            connection.prepare_threshold = 0
            # The rows that a worker touches are recent, and so in memory. The default cost assumes a spinning disk.
            with self.django_connection.wrap_database_errors:
                connection.execute(
                    "SET plan_cache_mode = force_generic_plan; SET random_page_cost = 1.1", prepare=False
                )
        return psycopg.Cursor(connection)


_thread = _ThreadCursor()


def prepare_statements() -> None:
    """Has PostgreSQL reuse its plans for this thread's statements. Call it often, between transactions.

    A plan suits the size that the tables had when it was made. A new installation's tables grow faster than
    PostgreSQL notices, so plans are thrown away after a short time.
    """
    if not POSTGRES:
        return
    if not _thread.prepares:
        _thread.prepares, _thread.driver_connection = True, None
    if monotonic() - _thread.planned_at > REPLAN_EVERY:
        _thread.planned_at = monotonic()
        execute("DISCARD PLANS")


def to_json(value: object) -> str:
    return _encode(value).decode()


@cache
def _in_dialect(statement: str) -> str:
    for word, replacement in (_POSTGRES_WORDS if POSTGRES else _SQLITE_WORDS).items():
        statement = statement.replace(word, replacement)
    return statement


def _as_parameters(values: Iterable[object]) -> list[object]:
    return [to_json(value) if isinstance(value, list | set) else value for value in values]


def query(statement: str, *parameters: object) -> list[Any]:
    """Runs a statement that returns rows. Lists and sets among the parameters are sent as JSON."""
    cursor = _thread.get()
    with _thread.django_connection.wrap_database_errors:
        rows: list[Any] = cursor.execute(_in_dialect(statement), _as_parameters(parameters)).fetchall()
    return rows


@contextmanager
def pipeline() -> Iterator[None]:
    """Has PostgreSQL answer all that the block passes to `send` in one round trip.

    It still runs the statements one after the other, so each sees what was committed while an earlier one waited for
    a lock. Call their replies after the block.

    Use it only in a worker. PostgreSQL has no timeout for a client that freezes inside a pipeline, so it is left to
    other workers to end such a session; see `store.sessions`.
    """
    connection = _thread.get().connection
    with _thread.django_connection.wrap_database_errors, connection.pipeline() if POSTGRES else nullcontext():
        yield


def send(statement: str, *parameters: object) -> Reply[list[Any]]:
    """Works like `query`, but inside a `pipeline` it does not wait for the rows."""
    if not POSTGRES:
        rows = query(statement, *parameters)
        return lambda: rows
    cursor = _thread.another_cursor()
    with _thread.django_connection.wrap_database_errors:
        cursor.execute(_in_dialect(statement), _as_parameters(parameters))

    def reply() -> list[Any]:
        if cursor.rownumber:
            cursor.scroll(0, "absolute")  # It may be called again.
        rows: list[Any] = cursor.fetchall()
        return rows

    return reply


def select(row_type: Callable[..., T], statement: str, *parameters: object) -> list[T]:
    """Returns each row as a `row_type`, whose fields are in the sequence of the statement's columns."""
    return [row_type(*row) for row in query(statement, *parameters)]


def column(statement: str, *parameters: object) -> list[Any]:
    """Returns the values of a statement that has one column."""
    return [value for (value,) in query(statement, *parameters)]


def execute(statement: str, *parameters: object) -> int:
    """Runs a statement that returns no rows. Returns how many rows it changed."""
    cursor = _thread.get()
    with _thread.django_connection.wrap_database_errors:
        changed: int = cursor.execute(_in_dialect(statement), _as_parameters(parameters)).rowcount
    return changed


def execute_many(statement: str, rows: Iterable[object]) -> None:
    cursor = _thread.get()
    with _thread.django_connection.wrap_database_errors:
        cursor.executemany(statement, rows)


def distinct(table: str, name: str) -> list[Any]:
    """Returns the values in an indexed column. Each costs one look into the index, however often it repeats."""
    return column(
        f"""WITH RECURSIVE found(value) AS (
                SELECT min({name}) FROM {table} WHERE {name} IS NOT NULL
                UNION ALL
                SELECT (SELECT min({name}) FROM {table} WHERE {name} > found.value)
                FROM found WHERE value IS NOT NULL
            ) SELECT value FROM found WHERE value IS NOT NULL"""
    )
