"""Statements on runs that exist already. `new_runs` makes them, and `queues` has those that wait for a slot."""

from collections.abc import Collection
from typing import NamedTuple

import msgspec

from orchestration.db import sql
from orchestration.db.writes import Update
from orchestration.engine.effects import RunContext
from orchestration.models import Run

from .orders import OrderRef

START_RUNS = Update(Run)
read_context = msgspec.json.Decoder(RunContext).decode


class RunToStart(NamedTuple):
    """What a worker needs of a run's row to start it."""

    id: int
    order_id: int
    root_id: int
    workflow_id: int
    version_id: int
    step: str
    job: str
    context: str
    target: str

    @property
    def order(self) -> OrderRef:
        return OrderRef(self.order_id, self.root_id, self.workflow_id, self.version_id)


class LockedRun(NamedTuple):
    """What decides whether a result counts, and what a restart would need."""

    id: int
    state: str
    workstation: str
    step: str
    job: str
    checkpoint: str | None
    checkpoint_at: str | None
    active: str
    target: str


class OpenRun(NamedTuple):
    id: int
    order_id: int
    step: str


RUN_TO_START = ", ".join(RunToStart._fields)
_LOCK = f"SELECT {', '.join(LockedRun._fields)} FROM orchestration_run WHERE id IN {{ids}} ORDER BY id {{lock}}"


def lock_runs(ids: Collection[int]) -> dict[int, LockedRun]:
    """Lock their orders first. A run that has been purged is left out."""
    return request_lock_on_runs(ids)()


def request_lock_on_runs(ids: Collection[int]) -> sql.Reply[dict[int, LockedRun]]:
    rows = sql.send(_LOCK, list(ids))
    return lambda: {run.id: run for run in map(LockedRun._make, rows())}


def orders_of_runs(ids: Collection[int]) -> dict[int, OrderRef]:
    statement = f"SELECT {RUN_TO_START} FROM orchestration_run WHERE id IN {{ids}} ORDER BY id"
    return {run.id: run.order for run in sql.select(RunToStart, statement, list(ids))}


def running_on(workstation: str) -> list[RunToStart]:
    # Appending nothing keeps the database from the index on the workstation, which holds all that it has ever run.
    statement = f"SELECT {RUN_TO_START} FROM orchestration_run WHERE state = 'running' AND workstation || '' = %s"
    return sql.select(RunToStart, f"{statement} ORDER BY id", workstation)


def orders_running_in_families(roots: Collection[int]) -> list[int]:
    statement = "SELECT DISTINCT order_id FROM orchestration_run WHERE state = 'running' AND root_id IN {ids}"
    return sql.column(statement, list(roots))


def open_runs_of(orders: Collection[int]) -> list[OpenRun]:
    """Returns the runs of these orders that are ready or running."""
    statement = "SELECT id, order_id, step FROM orchestration_run WHERE order_id IN {ids} AND ended_at IS NULL"
    return sql.select(OpenRun, f"{statement} ORDER BY id", list(orders))


def states_of_stopped_or_lost(ids: Collection[int]) -> dict[int, str]:
    """Returns the state of each of these runs that an operator wants stopped, or that has been declared lost."""
    statement = "SELECT id, state FROM orchestration_run WHERE id IN {ids} AND (stop OR state = 'lost')"
    return dict(sql.query(statement, list(ids)))


def request_stop(ids: Collection[int]) -> None:
    if ids:
        sql.execute("UPDATE orchestration_run SET stop = true WHERE id IN {ids}", list(ids))


def mark_cancelled(ids: Collection[int], now: str) -> None:
    if ids:
        sql.execute("UPDATE orchestration_run SET state = 'cancelled', ended_at = %s WHERE id IN {ids}", now, list(ids))


def delete_runs(ids: Collection[int]) -> None:
    if ids:
        sql.execute("DELETE FROM orchestration_run WHERE id IN {ids}", list(ids))
