"""Sets Django up for `orchmon` or `celery`. Both are click programs, which show a ClickException as one line."""

import atexit
import gc
import os
import time

import click


def set_up() -> None:
    import django
    from django.core.exceptions import ImproperlyConfigured

    os.environ["DJANGO_SETTINGS_MODULE"] = "console.settings"
    # At Python's default of 700, a large batch sets off one collection after another.
    gc.set_threshold(max(gc.get_threshold()[0], 20_000))
    own_zone = os.environ.get("TZ")
    try:
        django.setup()
    except ImproperlyConfigured as error:
        raise click.ClickException(str(error)) from None
    # Django puts its own zone into TZ, where jobs would inherit it and printed times would follow it.
    os.environ.pop("TZ", None)
    os.environ.update({} if own_zone is None else {"TZ": own_zone})
    time.tzset()


def open_database(migrate: bool = False) -> None:
    """Refuses a database that cannot be reached, or whose tables are not this release's."""
    set_up()
    from django.db import Error, connections

    from orchestration.db import schema

    # When its last connection is closed, SQLite moves the write-ahead log into the database and frees its room.
    atexit.register(connections.close_all)
    try:
        schema.require(migrate)
    except schema.WrongSchema as error:
        raise click.ClickException(str(error)) from None
    except (Error, OSError) as error:
        raise click.ClickException(schema.outage(error)) from None
