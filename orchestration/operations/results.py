"""Runs that have ended, and lost runs that come back."""

from collections.abc import Collection, Sequence
from typing import Any

from msgspec import Struct

from orchestration.db import sql, time
from orchestration.db.statements import Statement
from orchestration.db.transactions import transactional
from orchestration.db.writes import Update
from orchestration.engine.events import RunEnded, RunReturned
from orchestration.engine.interventions import awaiting_return
from orchestration.engine.state import RestartData, Stage
from orchestration.engine.states import RunState
from orchestration.models import Run, Workstation
from orchestration.store import OrderRef, StoredOrder, UnitOfWork
from orchestration.store.followups import take_off_queue
from orchestration.store.orders import read_variables

from .logs import SAVE_CHUNKS, Chunk, rows_of

END_RUNS = Update(Run)
_AS_STORED = """
    SELECT id, state, workstation, step, job, checkpoint, checkpoint_at, active
    FROM orchestration_run WHERE id IN {ids} ORDER BY id {lock}"""
NO_RESTART_DATA = RestartData()


class RunResult(Struct):
    run: int
    order: OrderRef
    state: RunState
    what: str = ""  # how it ended, such as "exit 3"
    code: int | None = None
    warning: bool = False
    text: str = ""
    stack: str = ""
    variables: dict[str, str] = {}
    log: list[Chunk] = []  # what is not stored yet
    at: float | None = None  # by the database's clock; now, if not given


def end_runs(unit: UnitOfWork, workstation: str, results: Sequence[RunResult], guess: list[Any] | None = None) -> None:
    """Only a run that is still running on this workstation ends. So a late or repeated report changes no result."""
    rows: list[Any] = []
    runs = Statement(_AS_STORED, [[result.run for result in results]], rows.extend, guess=guess)
    unit.lock([result.order for result in results], runs)
    stored = {row[0]: row[1:] for row in rows}
    for result in results:
        if result.run not in stored:
            continue  # purged
        state, holder, step, job, checkpoint, checkpoint_at, active = stored[result.run]
        order = unit.orders[result.order.id]
        if result.log:
            unit.pending.writes[SAVE_CHUNKS] += rows_of(result.run, result.log)
        if state == RunState.LOST and holder == workstation and result.state is not RunState.LOST:
            if _take_back(unit, order, result.run, step, workstation):
                state = RunState.RUNNING
            else:
                unit.note(order, f"{workstation} reports that the lost run of {job} ended ({result.what}).")
        if state == RunState.RUNNING and holder == workstation:
            failed = result.state is not RunState.SUCC
            restart_data = RestartData(checkpoint, checkpoint_at, read_variables(active)) if failed else NO_RESTART_DATA
            _end(unit, order, step, workstation, result, restart_data)


def as_begun(run: int, workstation: str, step: str, job: str, restart_data: RestartData | None) -> tuple[object, ...]:
    """What `end_runs` reads of a run, if nothing has touched it since its claim."""
    restart_data = restart_data or NO_RESTART_DATA
    return (
        run,
        "running",
        workstation,
        step,
        job,
        restart_data.checkpoint,
        restart_data.checkpoint_at,
        sql.to_json(restart_data.active),
    )


def _end(
    unit: UnitOfWork, order: StoredOrder, step: str, workstation: str, result: RunResult, restart_data: RestartData
) -> None:
    unit.pending.writes[END_RUNS].append(
        {
            "id": result.run,
            "state": result.state.value,
            "ended_at": time.stamp(min(result.at, unit.now)) if result.at else unit.pending.stamp,
            "return_code": result.code,
            "warning": result.warning,
            "what": result.what,
            "text": result.text,
            "stack": result.stack,
        }
    )
    ended = RunEnded(
        step=step,
        run=result.run,
        state=result.state,
        workstation=workstation,
        code=result.code,
        warning=result.warning,
        what=result.what,
        text=result.text,
        restart_data=restart_data,
        variables=result.variables,
    )
    unit.apply(order, ended)


def refs_of_runs(runs: Collection[int]) -> dict[int, OrderRef]:
    columns = "id, order_id, root_id, workflow_id, version_id"
    rows = sql.query(f"SELECT {columns} FROM orchestration_run WHERE id IN {{ids}} ORDER BY id", list(runs))
    return {run: OrderRef(*ref) for run, *ref in rows}


@transactional
def take_back(token: str, runs: Collection[int]) -> set[int]:
    """For a worker that still has these runs. Returns those that it may go on with; it must kill the others."""
    workstation = Workstation.objects.filter(token=token).values_list("name", flat=True).first()
    if workstation is None:
        return set()  # another worker has the name now
    unit, refs, kept = UnitOfWork(), refs_of_runs(runs), set()
    unit.lock(refs.values())
    for run, state, holder, step, *_ in sql.query(_AS_STORED, list(refs)):
        order = unit.orders[refs[run].id]
        if holder == workstation and (
            state == RunState.RUNNING or (state == RunState.LOST and _take_back(unit, order, run, step, workstation))
        ):
            kept.add(run)
    unit.commit()
    return kept


def _take_back(unit: UnitOfWork, order: StoredOrder, run: int, step: str, workstation: str) -> bool:
    step_state = awaiting_return(order, step, run)
    if step_state is None:
        return False
    if step_state.stage is Stage.RUN:
        replacement = Run.objects.filter(order_id=order.id, step=step, ended_at=None).values_list("id", flat=True)
        withdrawn = take_off_queue(list(replacement))
        if not withdrawn:
            return False
        sql.query("DELETE FROM orchestration_run WHERE id IN {ids} RETURNING 1", withdrawn)
    Run.objects.filter(id=run).update(state=RunState.RUNNING.value, ended_at=None, what="", text="")
    unit.apply(order, RunReturned(step, run), says=f"{workstation} is back, and run {run} is no longer lost.")
    return True
