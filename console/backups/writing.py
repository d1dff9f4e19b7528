import gzip
import os
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from io import BufferedIOBase
from itertools import islice
from pathlib import Path
from typing import IO

import msgspec
from django.apps import apps
from django.db import connection, transaction
from django.utils import timezone

from notifications.models import ChannelCredential
from orchestration.db import schema
from orchestration.refusals import NotFound, WrongState

from .layout import ROWS_AT_ONCE, End, Header, Table, is_backed_up, last_id

_lines = msgspec.json.Encoder().encode_lines


def write(path: Path, advance: Callable[[int], None], with_credentials: bool = False) -> int:
    """Returns the number of rows. The channels' credentials are left out unless they are asked for."""
    with _whole_or_not_at_all(path) as file, gzip.GzipFile("", "wb", 1, file) as out, _snapshot():
        if rows := _write_tables(out, advance, with_credentials):
            return rows
        # An empty database usually means that the settings are missing, as under cron. Keep any earlier backup.
        raise WrongState(f"The database ({schema.location()}) is empty. Check ORCHMON_HOME and ORCHMON_DATABASE_URL.")


def _write_tables(out: BufferedIOBase, advance: Callable[[int], None], with_credentials: bool) -> int:
    total = 0
    out.write(_lines([Header(timezone.now(), sorted(schema.applied()))]))
    for model in filter(is_backed_up, apps.get_models(include_auto_created=True)):
        columns = [field.attname for field in model._meta.concrete_fields]
        out.write(_lines([Table(model._meta.db_table, columns, last_id(model))]))
        if model is ChannelCredential and not with_credentials:
            continue
        rows = model._base_manager.values_list(*columns).iterator(ROWS_AT_ONCE)
        while some := list(islice(rows, ROWS_AT_ONCE)):
            out.write(_lines(some))
            total += len(some)
            advance(len(some))
    out.write(_lines([End(total)]))
    return total


@contextmanager
def _snapshot() -> Iterator[None]:
    """Reads all tables as of one moment, without blocking writers."""
    if connection.vendor == "sqlite":
        connection.cursor().execute("BEGIN DEFERRED")  # `atomic` would take the write lock.
        try:
            yield
        finally:
            connection.cursor().execute("ROLLBACK")
        return
    with transaction.atomic(), connection.cursor() as cursor:
        cursor.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY")
        cursor.execute("SET LOCAL idle_in_transaction_session_timeout = 0")
        yield


@contextmanager
def _whole_or_not_at_all(path: Path) -> Iterator[IO[bytes]]:
    """A file that only its owner can read, and that gets its name once it is on the disk."""
    if not path.parent.is_dir():
        raise NotFound(f"There is no folder {path.parent}.")
    try:
        handle, draft = tempfile.mkstemp(dir=path.parent, prefix=f"{path.name}.", suffix=".partial")
    except OSError as error:
        error.filename = path  # The draft's name would mean nothing to the user.
        raise
    try:
        with os.fdopen(handle, "wb") as file:
            yield file
            file.flush()
            os.fsync(handle)
        Path(draft).replace(path)
    finally:
        Path(draft).unlink(missing_ok=True)
