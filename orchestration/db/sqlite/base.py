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
            os.close(os.open(path, os.O_CREAT, 0o600))  # SQLite would let everyone read it.
        connection = super().get_new_connection(conn_params)
        self._locks = tuple(os.open(f"{path}-{name}", os.O_CREAT, 0o600) for name in ("next", "writer"))
        return connection

    def set_autocommit(self, autocommit: bool, force_begin_transaction_with_broken_autocommit: bool = False) -> None:
        """Django calls this to begin a transaction, and again after its commit or rollback."""
        if not autocommit:
            self.ensure_connection()
            self._wait_for_turn()
        try:
            super().set_autocommit(autocommit, force_begin_transaction_with_broken_autocommit)
        except BaseException:
            self._end_turn()
            raise

    def commit(self) -> None:
        super().commit()
        self._end_turn()

    def rollback(self) -> None:
        try:
            super().rollback()
        finally:
            self._end_turn()

    def close(self) -> None:
        super().close()
        if self.connection is None or self.closed_in_transaction:
            locks, self._locks = self._locks, ()
            for lock in locks:
                os.close(lock)

    def _wait_for_turn(self) -> None:
        # Whoever waits holds `waiting`, so the last writer cannot go again ahead of them.
        waiting, writer = self._locks
        fcntl.flock(waiting, fcntl.LOCK_EX)
        try:
            fcntl.flock(writer, fcntl.LOCK_EX)
        finally:
            fcntl.flock(waiting, fcntl.LOCK_UN)

    def _end_turn(self) -> None:
        if self._locks:
            fcntl.flock(self._locks[1], fcntl.LOCK_UN)
