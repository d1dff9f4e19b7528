"""Several statements in one round trip. On a busy machine a trip to PostgreSQL costs more than a small statement."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

import msgspec
from msgspec import Struct

from . import sql


class Question(Struct):
    statement: str
    parameters: Sequence[object]
    then: Callable[[list[Any]], object] | None = None  # gets the rows, which hold only text and numbers
    using: str = ""  # `name AS (...)`, for PostgreSQL alone; its parameters come first


def ask(*questions: Question) -> None:
    """Those that return rows run in the sequence given. None may count on seeing what another one writes."""
    if not sql.POSTGRES:
        answers = [sql.query(each.statement, *each.parameters) for each in questions]
    else:
        statement = _as_one(tuple((each.using, each.statement, bool(each.then)) for each in questions))
        found = sql.query(statement, *(value for each in questions for value in each.parameters))[0]
        answers = [[tuple(row.values()) for row in msgspec.json.decode(text)] if text else [] for text in found]
    for question, rows in zip(questions, answers, strict=True):
        if question.then:
            question.then(rows)


@lru_cache(maxsize=1024)
def _as_one(parts: tuple[tuple[str, str, bool], ...]) -> str:
    clauses, results = [], []
    for number, (using, statement, answered) in enumerate(parts):
        clauses += [*filter(None, [using]), f"q{number} AS ({statement})"]
        results.append(f"(SELECT json_agg(q{number})::text FROM q{number})" if answered else "NULL")
    return f"WITH {', '.join(clauses)} SELECT {', '.join(results)}"
