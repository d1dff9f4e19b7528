"""The text indexes that `store/search.py` reads. Django passes over this module, since its name begins with `_`.

To change a column on SQLite, Django often makes its table anew, which drops the table's triggers. A migration that does
so to one of these tables must end with `RunPython(add_triggers)`. A test notices if it does not.
"""

from typing import Any

from django.db import DatabaseError

# Each entry has an index's name, its table, the row's id, the text, and which rows are indexed.
INDEXES = [
    ("search_variables", "orchestration_variables", "order_id", "text", "{row}text <> '{{}}'"),
    ("search_keys", "orchestration_order", "id", "key", "{row}key IS NOT NULL"),
    ("search_errors", "orchestration_errorentry", "id", "text", "true"),
]
NEEDS_EXTENSION = (
    "Search needs PostgreSQL's extension pg_trgm. Install the server's contrib package if it is missing, and have the"
    " database's owner run: CREATE EXTENSION pg_trgm. PostgreSQL said: {}"
)


def create(_apps: Any, editor: Any) -> None:
    if editor.connection.vendor == "postgresql":
        _create_on_postgres(editor)
        return
    for name, table, number, text, indexed in INDEXES:
        # The table keeps neither the texts nor the places of the trigrams, which makes it several times smaller.
        options = "tokenize=trigram, content='', detail=none, columnsize=0"
        editor.execute(f"DROP TABLE IF EXISTS {name}")  # A restore drops the models' tables, and leaves this one.
        editor.execute(f"CREATE VIRTUAL TABLE {name} USING fts5(text, {options})")
        rows = f"SELECT {number}, {text} FROM {table} WHERE {indexed.format(row='')}"
        editor.execute(f"INSERT INTO {name} (rowid, text) {rows}")
    add_triggers(_apps, editor)


def _create_on_postgres(editor: Any) -> None:
    try:
        editor.execute("CREATE EXTENSION IF NOT EXISTS pg_trgm")
    except DatabaseError as error:
        raise DatabaseError(NEEDS_EXTENSION.format(error)) from None
    with editor.connection.cursor() as cursor:  # The extension may have been put into a schema that is not on our path.
        cursor.execute("SELECT extnamespace::regnamespace::text FROM pg_extension WHERE extname = 'pg_trgm'")
        (schema,) = cursor.fetchone()
    for name, table, _, text, indexed in INDEXES:
        editor.execute(
            f"CREATE INDEX {name} ON {table} USING gin ({text} {schema}.gin_trgm_ops) WHERE {indexed.format(row='')}"
        )


def add_triggers(_apps: Any, editor: Any) -> None:
    for name, table, number, text, indexed in INDEXES if editor.connection.vendor == "sqlite" else ():
        add = f"INSERT INTO {name} (rowid, text) SELECT new.{number}, new.{text} WHERE {indexed.format(row='new.')};"
        remove = f"""INSERT INTO {name} ({name}, rowid, text)
            SELECT 'delete', old.{number}, old.{text} WHERE {indexed.format(row="old.")};"""
        triggers = {
            "insert": f"INSERT ON {table} WHEN {indexed.format(row='new.')} BEGIN {add} END",
            "delete": f"DELETE ON {table} WHEN {indexed.format(row='old.')} BEGIN {remove} END",
            "update": f"UPDATE OF {text} ON {table} WHEN old.{text} IS NOT new.{text} BEGIN {remove} {add} END",
        }
        for event, body in triggers.items():
            editor.execute(f"CREATE TRIGGER IF NOT EXISTS {name}_{event} AFTER {body}")


def drop(_apps: Any, editor: Any) -> None:
    for name, *_ in INDEXES:
        if editor.connection.vendor == "postgresql":
            editor.execute(f"DROP INDEX {name}")
            continue
        for event in ("insert", "delete", "update"):
            editor.execute(f"DROP TRIGGER IF EXISTS {name}_{event}")
        editor.execute(f"DROP TABLE {name}")
