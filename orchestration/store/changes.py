"""Lets an idle worker find out cheaply that nothing has happened."""

from orchestration.db import sql


class ChangeDetector:
    """It must always be asked on the same thread, since SQLite answers for one connection."""

    def __init__(self) -> None:
        self._version: int | None = None

    def may_have_changed(self) -> bool:
        """Returns whether another connection may have committed since the last call. PostgreSQL cannot tell."""
        if sql.POSTGRES:
            return True
        version: int = sql.column("PRAGMA data_version")[0]
        changed, self._version = version != self._version, version
        return changed
