"""Asks the text indexes which orders may hold a text. They are pg_trgm's on PostgreSQL, and FTS5 tables on SQLite.

Both know a text by its trigrams, which are its runs of three characters. The answer may hold orders that do not match,
so the caller checks each. It never leaves out one that does.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple

from orchestration.db import LARGEST_ID, sql

MOST_TRIGRAMS = 24  # More would hardly narrow the answer, and each costs a look into the index.

_LIKE, _REGEXP = ("ILIKE %s", "~ %s") if sql.POSTGRES else (r"LIKE %s ESCAPE '\'", "REGEXP %s")

Pieces = Sequence[str]  # A text matches if it holds all of these.


class Source(NamedTuple):
    """A column with a text index. On SQLite, triggers keep its FTS5 table in step; see `migrations/_text_indexes`."""

    table: str
    column: str
    order_id: str
    fts_table: str
    indexed_rows: str = "true"  # This is the condition of the partial index on PostgreSQL.


VARIABLES = Source("orchestration_variables", "text", "order_id", "search_variables", "text <> '{}'")
KEYS = Source("orchestration_order", "key", "id", "search_keys", "key IS NOT NULL")
ERRORS = Source("orchestration_errorentry", "text", "order_id", "search_errors")


def newest_orders(source: Source, alternatives: Sequence[Pieces], before: int | None, count: int) -> list[int]:
    """Returns the newest orders whose text may hold all pieces of one alternative. An order can be listed twice."""
    before = before or LARGEST_ID
    if sql.POSTGRES or not all(map(_trigrams, alternatives)):
        return _by_patterns(source, alternatives, before, count)
    wanted = " OR ".join(f"({' AND '.join(map(_quoted, _trigrams(pieces)))})" for pieces in alternatives)
    matching = f"SELECT rowid FROM {source.fts_table}(%s)"
    if source is ERRORS:  # Its rows go by the entry's id, and not by the order's.
        statement = f"SELECT order_id FROM {source.table} WHERE id IN ({matching}) AND order_id + 0 < %s"
        return sql.column(f"{statement} ORDER BY order_id + 0 DESC LIMIT %s", wanted, before, count)
    return sql.column(f"{matching} WHERE rowid < %s ORDER BY rowid DESC LIMIT %s", wanted, before, count)


def _by_patterns(source: Source, alternatives: Sequence[Pieces], before: int, count: int) -> list[int]:
    """PostgreSQL answers this from its index. For a text without a trigram, either database reads the whole column."""

    # LIKE may know the cases of ASCII letters only, and a regular expression can name both cases of any letter.
    def test(piece: str) -> str:
        return f"{source.column} {_LIKE if piece.isascii() else _REGEXP}"

    def pattern(piece: str) -> str:
        return "%" + re.sub(r"([\\%_])", r"\\\1", piece) + "%" if piece.isascii() else any_case(piece)

    matches = " OR ".join(f"({' AND '.join(map(test, pieces))})" for pieces in alternatives)
    # Adding nothing keeps the database from walking the primary key, in the hope of meeting a match soon.
    statement = f"""SELECT {source.order_id} FROM {source.table}
        WHERE {source.indexed_rows} AND ({matches}) AND {source.order_id} + 0 < %s
        ORDER BY {source.order_id} + 0 DESC LIMIT %s"""
    return sql.column(statement, *(pattern(piece) for pieces in alternatives for piece in pieces), before, count)


def any_case(text: str) -> str:
    """Returns a regular expression that matches `text` in any letter case, on either database."""
    cases = ("".join(sorted({c for c in (each, each.lower(), each.upper()) if len(c) == 1})) for each in text)
    return "".join(f"[{each}]" if len(each) > 1 else re.escape(each) for each in cases)


def _trigrams(pieces: Pieces) -> list[str]:
    """The last ones are taken, since names and numbers tend to differ at their ends."""
    every = (piece[start : start + 3] for piece in pieces for start in range(len(piece) - 2))
    return list(dict.fromkeys(filter(_has_simple_cases, every)))[-MOST_TRIGRAMS:]


def _has_simple_cases(text: str) -> bool:
    """FTS5 does not know that a letter such as the Turkish dotless i has a capital."""
    return all(each.upper().lower() == each.lower() and len(each.lower()) == 1 for each in text)


def _quoted(trigram: str) -> str:
    return '"' + trigram.replace('"', '""') + '"'
