"""Remembers which team each version of a workflow runs for, so that a job needs no statement to find out."""

from collections.abc import Callable
from functools import partial
from math import inf
from time import monotonic
from typing import Any

from orchestration.language import Teams
from orchestration.operations import owners
from orchestration.operations.claims import Assignment
from orchestration.operations.owners import Owner
from orchestration.store.owners import authorship_of

REFRESH_EVERY = 0.5  # seconds
TRUSTED_FOR = 1.0  # If the periodic refresh is later than this, the next job does it.
REFRESH_FOR = 60  # A worker that has run nothing for this long stops asking.
MOST_REMEMBERED = 100_000


class Owners:
    """A change to a team counts within a second. A version that is new here is never judged by an older reading."""

    def __init__(self, in_database_thread: Callable[[Callable[[], Any]], Any]) -> None:
        """All reads go through that one thread, since a slot's thread has no connection."""
        self._ask = in_database_thread
        self._teams = Teams(())
        self._teams_revision: str | None = None  # The teams above are at least as new as this.
        self._known: dict[tuple[int, int], Owner] = {}
        self._read_at = self._used_at = -inf

    def of_order(self, workflow_id: int, version_id: int) -> Owner:
        key, self._used_at = (workflow_id, version_id), monotonic()
        owner = self._known.get(key) if self._used_at - self._read_at < TRUSTED_FOR else None
        return owner or self._ask(partial(self._read, key))

    def of_run(self, assignment: Assignment) -> Owner:
        order = assignment.order
        if not assignment.context.source:
            return self.of_order(order.workflow, order.version)
        borrowed: Owner = self._ask(partial(owners.owner_of_borrowed_job, order.id, order.version))
        return borrowed

    def refresh(self) -> None:
        if monotonic() - self._used_at < REFRESH_FOR:
            self._ask(self._read_teams)

    def _read(self, key: tuple[int, int]) -> Owner:
        authorship = authorship_of(*key)
        if monotonic() - self._read_at >= TRUSTED_FOR:
            self._teams_revision = None
        while authorship.teams_revision != self._teams_revision:
            self._read_teams()
            self._teams_revision = authorship.teams_revision
            authorship = authorship_of(*key)  # A former name must not be judged by newer teams.
        if key not in self._known:
            self._known[key] = owners.owner_of_order(authorship, self._teams)
        return self._known[key]

    def _read_teams(self) -> None:
        began, teams = monotonic(), owners.teams_in_force()
        if list(teams) != list(self._teams) or len(self._known) > MOST_REMEMBERED:
            self._teams, self._known, self._teams_revision = teams, {}, None
        self._read_at = began
