"""Fewer round trips. On a busy machine a trip to PostgreSQL costs more than a small statement.

`execute` sends several statements as one. `in_one_statement` also does without the transaction around them.
"""

import threading
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any, TypeVar

import msgspec
from django.db import connection
from msgspec import Struct

from . import sql

T = TypeVar("T")


class Statement(Struct):
    statement: str  # one that writes has `{right}` among its conditions: true unless a guess was wrong
    parameters: Sequence[object]
    then: Callable[[list[Any]], object] | None = None  # gets the rows, which hold only text and numbers
    using: str = ""  # `name AS (...)`, for PostgreSQL alone; its parameters come first
    guess: list[Any] | None = None  # the rows that it will probably give


class _Guesses(threading.local):
    made: list[Statement] | None = None


_guesses = _Guesses()


def in_one_statement(work: Callable[[], T]) -> T | None:
    """Runs `work`, which otherwise needs a transaction, on the guesses of its questions. For PostgreSQL.

    Its last statement asks those questions for real, taking their locks, and writes only if they were guessed
    right. Returns None, with nothing written, if they were not, or if `work` needed any other statement first.
    """
    _guesses.made = []
    sql.hold_back(True)
    try:
        with connection.execute_wrapper(_only_after_the_last):
            return work()
    except sql.NeedsTransaction:
        return None
    finally:
        _guesses.made = None
        sql.hold_back(False)


def _only_after_the_last(execute: Callable[..., Any], *statement: Any) -> Any:
    """The ORM's statements must wait as plain ones do."""
    if _guesses.made is not None:
        raise sql.NeedsTransaction
    return execute(*statement)


def execute(*statements: Statement, last: bool = False) -> None:
    """Those that return rows run in the sequence given. None may count on seeing what another one writes.

    `last` promises that nothing is written after them, not even by the `then` of one that has no guess.
    """
    guessed = _guesses.made
    if guessed is not None:
        for each in statements:
            if each.guess and each.then:
                guessed.append(each)
                each.then(each.guess)
        statements = tuple(each for each in statements if not each.guess)
        if last:
            _guesses.made = None
            sql.hold_back(False)
        elif not statements:
            return
    if sql.POSTGRES:
        answers = _execute_on_postgres(guessed or [], statements)
    else:
        answers = [sql.query(each.statement, *each.parameters) for each in statements]
    for each, rows in zip(statements, answers, strict=True):
        if each.then:
            each.then(rows)


def _execute_on_postgres(guessed: Sequence[Statement], statements: Sequence[Statement]) -> list[list[Any]]:
    checks = tuple((each.statement, len(each.guess[0])) for each in guessed if each.guess)
    statement = _as_one(checks, tuple((each.using, each.statement, bool(each.then)) for each in statements))
    values = [value for each in guessed for value in each.parameters] + [each.guess for each in guessed]
    right, *found = sql.query(statement, *values, *(value for each in statements for value in each.parameters))[0]
    if not right:
        raise sql.NeedsTransaction
    return [[tuple(row.values()) for row in msgspec.json.decode(text)] if text else [] for text in found]


@lru_cache(maxsize=1024)
def _as_one(checks: tuple[tuple[str, int], ...], parts: tuple[tuple[str, str, bool], ...]) -> str:
    clauses, agreements = [], []
    for number, (statement, width) in enumerate(checks):
        columns = ", ".join(f"c{column}" for column in range(width))
        clauses.append(f"g{number}({columns}) AS ({statement})")
        agreements.append(f"(SELECT jsonb_agg(jsonb_build_array({columns})) FROM g{number}) = %s::jsonb")
    if checks:
        clauses.append(f"guesses AS MATERIALIZED (SELECT {' AND '.join(agreements)} AS agree)")
    results = [right := "(SELECT agree FROM guesses)" if checks else "true"]
    for number, (using, statement, answered) in enumerate(parts):
        clauses += [*filter(None, [using]), f"q{number} AS ({statement})"]
        results.append(f"(SELECT json_agg(q{number})::text FROM q{number})" if answered else "NULL")
    return f"WITH {', '.join(clauses)} SELECT {', '.join(results)}".replace("{right}", right)
