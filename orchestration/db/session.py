"""Sets up each new PostgreSQL session. This uses SET, because poolers such as PgBouncer refuse startup options."""

from typing import Any

from django.db.backends.base.base import BaseDatabaseWrapper

# A setting that came from the client is one of the user's own `options` in the database URL, and is left alone.
_SET_ALL = """
    SELECT set_config(name, value, false)
    FROM unnest(%s::text[], %s::text[]) AS wanted (name, value) JOIN pg_settings USING (name)
    WHERE source <> 'client'"""


def configure(connection: BaseDatabaseWrapper, **_: Any) -> None:
    if wanted := connection.settings_dict.get("SESSION_SETTINGS"):
        with connection.cursor() as cursor:
            cursor.execute(_SET_ALL, [list(wanted), [str(value) for value in wanted.values()]])
