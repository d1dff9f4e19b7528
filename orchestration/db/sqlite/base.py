"""Django's SQLite backend, with writers taking turns.

SQLite's own waiting is a poll. A busy worker begins its next transaction microseconds after the last, so everyone
else, its own lease included, would seldom find the database free.
"""

import fcntl
import os
from typing import Any

from django.db.backends.sqlite3 import base


class DatabaseWrapper(base.DatabaseWrapper):
    _locks: tuple[int, ...] = ()

    def get_new_connection(self, conn_params: dict[str, Any]) -> Any:
        path = self.settings_dict["NAME"]
        if not os.access(path, os.F_OK):
            os.close(os.open(path, os.O_CREAT, 0o600))  # SQLite would let everyone read it
        connection = super().get_new_connection(conn_params)
        self._locks = tuple(os.open(f"{path}-{name}", os.O_CREAT, 0o600) for name in ("next", "writer"))
        return connection

    def _start_transaction_under_autocommit(self) -> None:
        # Whoever waits holds `waiting`, so the writer before cannot go again ahead of them.
        waiting, writer = self._locks
        fcntl.flock(waiting, fcntl.LOCK_EX)
        try:
            fcntl.flock(writer, fcntl.LOCK_EX)
        finally:
            fcntl.flock(waiting, fcntl.LOCK_UN)
        try:
            with self.wrap_database_errors:
                self.connection.execute("BEGIN IMMEDIATE")
        except BaseException:
            self._end_turn()
            raise

    def _commit(self) -> None:
        super()._commit()  # type: ignore[misc]
        self._end_turn()

    def _rollback(self) -> None:
        try:
            super()._rollback()  # type: ignore[misc]
        finally:
            self._end_turn()

    def _close(self) -> None:
        try:
            super()._close()  # type: ignore[misc]
        finally:
            locks, self._locks = self._locks, ()
            for lock in locks:
                os.close(lock)

    def _end_turn(self) -> None:
        if self._locks:
            fcntl.flock(self._locks[1], fcntl.LOCK_UN)
