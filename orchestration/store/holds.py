"""What keeps jobs from starting: the holds that are in force, and the circuit breakers that are open.

A job is checked when its run is about to be made, and again when a worker claims that run. Both use one read for the
whole transaction.
"""

import json
from collections.abc import Collection
from fnmatch import fnmatchcase
from functools import cached_property
from typing import NamedTuple

from orchestration.db import sql, time
from orchestration.engine.waits import HeldBy, WaitKind
from orchestration.language import Teams
from orchestration.models.teams import teams_in_force

SOON = 3600  # No transaction waits for its locks for this many seconds.


class _Row(NamedTuple):
    id: int
    rule_id: int  # This is 0 for a hold.
    workflow_glob: str
    resource_glob: str
    workflow_id: int
    job: str
    label: str  # This is the hold's reason, or the rule's name.
    teams: str  # This is a JSON list. See `Hold.teams`.
    has_begun: bool


# The subquery with {lock} finds no row. It is there for the weak lock on the table that PostgreSQL takes for it, which
# `lock_out_readers` conflicts with.
_IN_FORCE = """
    SELECT id, 0, workflow, resource, 0, '', reason, CAST(teams AS text), starts_at <= %s OR starts_at <= created_at
    FROM orchestration_hold
    WHERE NOT ended AND (starts_at <= %s OR starts_at <= created_at) AND (ends_at IS NULL OR ends_at > %s)
    AND NOT EXISTS (SELECT 1 FROM orchestration_hold WHERE id = 0 {lock})
    UNION ALL
    SELECT id, rule_id, '', '', workflow_id, job, (SELECT name FROM orchestration_rule WHERE id = rule_id), '[]', true
    FROM orchestration_breaker"""


def lock_out_readers() -> None:
    """Waits for the transactions that have read the holds, and makes later ones wait until this one has committed.

    So no run is claimed on the strength of a read that is older than a new hold. Pages and backups are not held up.
    SQLite has one writer at a time, and needs no lock.
    """
    if sql.POSTGRES:
        sql.execute("LOCK TABLE orchestration_hold IN EXCLUSIVE MODE")


def any_rule_may_have_a_breaker() -> bool:
    """Every commit with a failure asks this, so it searches the stored text and loads no rule."""
    return bool(
        sql.query(
            """SELECT 1 FROM orchestration_rule JOIN orchestration_version AS stored ON stored.id = version_id
               WHERE NOT paused AND NOT retired AND CAST(stored.data AS text) LIKE %s LIMIT 1""",
            '%"hold_after":%',
        )
    )


def name_of_hold(hold: int) -> str:
    """Returns the `resource` of the waits for this hold."""
    return f"hold {hold}"


def name_of_breaker(rule: int, workflow: int, job: str) -> str:
    """Returns the `resource` of the waits for this breaker. It stays the same when the breaker opens again."""
    return f"rule {rule} {workflow} {job}"


def id_in(name: str) -> int:
    """Returns the id of the hold or the rule that a wait's `resource` names."""
    return int(name.split()[1])


class _Found(NamedTuple):
    holds: list[_Row]
    breakers: dict[tuple[int, str], list[_Row]]  # by the workflow's id and the job


class HoldsInForce:
    """One transaction's view of the holds and breakers. It reads them when it is first asked."""

    def __init__(self, now: str = "") -> None:
        self._began = now
        self._names: dict[int, str] = {}
        self._early_rows: sql.Reply[list[_Row]] | None = None

    def read_ahead(self) -> None:
        """Sends the read at once. Inside a pipeline it costs no round trip of its own."""
        self._early_rows = self._request(SOON)

    def _request(self, seconds_ahead: float) -> sql.Reply[list[_Row]]:
        # A hold counts if it is in force at any moment between the transaction's start and this read.
        seconds = time.seconds()
        now = time.stamp(seconds)
        rows = sql.send(_IN_FORCE, now, time.stamp(seconds + seconds_ahead), self._began or now)
        return lambda: sorted(map(_Row._make, rows()))

    @cached_property
    def _found(self) -> _Found:
        rows = self._early_rows() if self._early_rows else None
        # A planned hold may have begun while the early read waited for the locks before it.
        if rows is None or not all(row.has_begun for row in rows):
            rows = self._request(0)()
        found = _Found([], {})
        for row in rows:
            if row.rule_id:
                found.breakers.setdefault((row.workflow_id, row.job), []).append(row)
            else:
                found.holds.append(row)
        return found

    def __bool__(self) -> bool:
        return any(self._found)

    def read_again(self) -> None:
        self._early_rows = None
        self.__dict__.pop("_found", None)

    def on(
        self, workflow: int, job: str, resources: Collection[str], source: str | None, passed_breaker: int
    ) -> HeldBy | None:
        """Returns what keeps this job from starting. `source` is the workflow that a recovery job is borrowed from."""
        holds, breakers = self._found
        for hold in holds:
            if self._covers(hold, workflow, resources, source):
                return HeldBy(WaitKind.HOLD, name_of_hold(hold.id), hold.id, hold.label)
        for breaker in breakers.get((workflow, job), ()):
            if breaker.id > passed_breaker:
                name = name_of_breaker(breaker.rule_id, workflow, job)
                return HeldBy(WaitKind.BREAKER, name, breaker.id, breaker.label)
        return None

    def _covers(self, hold: _Row, workflow: int, resources: Collection[str], source: str | None) -> bool:
        if hold.teams != "[]" and not self._teams.any_has(json.loads(hold.teams), self._name_of(workflow)):
            return False
        if hold.resource_glob:
            return any(fnmatchcase(name, hold.resource_glob) for name in resources)
        return any(fnmatchcase(name, hold.workflow_glob) for name in (self._name_of(workflow), source) if name)

    @cached_property
    def _teams(self) -> Teams:
        return teams_in_force()

    def _name_of(self, workflow: int) -> str:
        if workflow not in self._names:
            (self._names[workflow],) = sql.column("SELECT name FROM orchestration_workflow WHERE id = %s", workflow)
        return self._names[workflow]

    @property
    def newest_breaker(self) -> int:
        return max((row.id for rows in self._found.breakers.values() for row in rows), default=0)

    @property
    def names(self) -> frozenset[str]:
        """These are the values of `resource` in the waits that must go on."""
        holds, breakers = self._found
        of_breakers = (name_of_breaker(row.rule_id, *key) for key, rows in breakers.items() for row in rows)
        return frozenset((*(name_of_hold(hold.id) for hold in holds), *of_breakers))
