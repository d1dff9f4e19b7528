"""Plain SQL for the few statements that run for every job, written once for both databases.

In a statement, `%s` is a parameter, `IN {ids}` and `IN {texts}` take a list, and `{lock}` and `{skip}` end a
SELECT that locks its rows or passes over locked ones.
"""

import threading
from collections.abc import Iterable
from functools import cache
from typing import Any

import msgspec
from django.conf import settings
from django.db import connections

POSTGRES = "postgresql" in settings.DATABASES["default"]["ENGINE"]
LARGEST_ID = 2**63 - 1
_WORDS = (
    {
        "IN {ids}": "= ANY(ARRAY(SELECT json_array_elements_text(%s::json)::bigint))",
        "IN {texts}": "= ANY(ARRAY(SELECT json_array_elements_text(%s::json)))",
        "{texts}": "json_array_elements_text(%s::json)",
        "{lock}": "FOR NO KEY UPDATE",
        "{skip}": "FOR UPDATE SKIP LOCKED",
    }
    if POSTGRES
    else {
        "IN {ids}": "IN (SELECT value FROM json_each(?))",
        "IN {texts}": "IN (SELECT value FROM json_each(?))",
        "{texts}": "json_each(?)",
        "{lock}": "",
        "{skip}": "",
        "{right}": "true",
        "%s": "?",
    }
)
_encode = msgspec.json.Encoder().encode


class NeedsTransaction(Exception):
    """See `statements.in_one_statement`."""


class _Session(threading.local):
    """This thread's cursor on the driver's own connection, which is several times cheaper than Django's."""

    wrapper: Any = None
    connection: Any = None
    cursor: Any = None
    hot = False
    held_back = False

    def open(self) -> Any:
        if self.held_back:
            raise NeedsTransaction
        self.wrapper = self.wrapper or connections["default"]
        self.wrapper.close_if_health_check_failed()  # asks the database only once in each web request
        if self.connection is None or self.wrapper.connection is not self.connection:
            self.wrapper.ensure_connection()
            self.cursor = self._new_cursor(self.wrapper.connection)
            self.connection = self.wrapper.connection
        return self.cursor

    def _new_cursor(self, connection: Any) -> Any:
        if not POSTGRES:
            return connection.cursor()
        import psycopg

        if self.hot:
            connection.prepare_threshold = 0
            # A prepared plan outlives the empty tables that it was made for, so it must not depend on their size.
            with self.wrapper.wrap_database_errors:
                connection.execute(
                    "SET plan_cache_mode = force_generic_plan; SET enable_seqscan = off; SET enable_bitmapscan = off;"
                    "SET enable_hashjoin = off; SET enable_mergejoin = off",
                    prepare=False,
                )
        return psycopg.Cursor(connection)


_session = _Session()


def make_hot() -> None:
    """Has this thread prepare its statements. Call it outside a transaction."""
    _session.hot = True
    _session.open()


def hold_back(statements: bool) -> None:
    _session.held_back = statements


def to_json(value: object) -> str:
    return _encode(value).decode()


@cache
def _in_dialect(statement: str) -> str:
    for word, replacement in _WORDS.items():
        statement = statement.replace(word, replacement)
    return statement


def query(statement: str, *parameters: object) -> list[Any]:
    """Runs a statement that returns rows. Lists and sets among the parameters go as JSON."""
    cursor = _session.open()
    values = [to_json(each) if isinstance(each, list | set) else each for each in parameters]
    with _session.wrapper.wrap_database_errors:
        rows: list[Any] = cursor.execute(_in_dialect(statement), values).fetchall()
    return rows


def execute_many(statement: str, rows: Iterable[object]) -> None:
    cursor = _session.open()
    with _session.wrapper.wrap_database_errors:
        cursor.executemany(statement, rows)


def distinct(table: str, column: str) -> list[Any]:
    """The values in an indexed column, at one index probe each however often they repeat."""
    rows = query(
        f"""WITH RECURSIVE found(value) AS (
                SELECT min({column}) FROM {table} WHERE {column} IS NOT NULL
                UNION ALL
                SELECT (SELECT min({column}) FROM {table} WHERE {column} > found.value)
                FROM found WHERE value IS NOT NULL
            ) SELECT value FROM found WHERE value IS NOT NULL"""
    )
    return [value for (value,) in rows]
