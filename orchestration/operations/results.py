"""Stores the results of runs, and takes back lost runs whose workstation has returned."""

from collections.abc import Collection, Sequence
from functools import cache

from msgspec import Struct

from orchestration.causes import signature_of
from orchestration.db import time
from orchestration.db.transactions import transactional
from orchestration.db.writes import Row, Update
from orchestration.engine import history
from orchestration.engine.effects import StopRuns
from orchestration.engine.events import RunEnded, RunReturned
from orchestration.engine.interventions import awaiting_return
from orchestration.engine.state import RestartData, Stage
from orchestration.engine.states import OrderState, Phase, RunState
from orchestration.engine.transition import Transition
from orchestration.engine.units import may_run_on
from orchestration.models import Run, Workstation
from orchestration.store import OrderRef, StoredOrder, UnitOfWork, prefetch, queues, runs
from orchestration.store.runs import LockedRun
from orchestration.store.variables import read_variables

from . import breakers
from .logs import SAVE_CHUNKS, Chunk, rows_of
from .resources import note_dead

NO_RESTART_DATA = RestartData()


class LastLine(Struct):
    """A failure's text and stack as `causes.last_line` reads them, for the rules that match by those."""

    text: str
    stack: str
    phase: Phase


class RunResult(Struct):
    run: int
    order: OrderRef
    state: RunState  # READY says that the worker has not started the run, and gives it back.
    what: str = ""  # This says how it ended, such as "exit 3".
    code: int | None = None
    warning: bool = False
    text: str = ""
    stack: str = ""
    variables: dict[str, str] = {}
    log: list[Chunk] = []  # This is the end of its output, which is not stored yet.
    started_at: float | None = None  # By the database's clock. None means the time of its claim.
    at: float | None = None  # This is when it ended, by the database's clock. None means now.
    may_be_alive: bool = False  # Another worker has declared it lost, so its processes may still run.
    last_line: LastLine | None = None  # It is given only if it differs from `text` and `stack`.
    step: str = ""  # With this, the states of a stream's jobs are read together with the order.


def end_runs(unit: UnitOfWork, workstation: str, results: Sequence[RunResult]) -> Sequence[RunResult]:
    """Stores results until the unit of work is full. Returns those that are left for another."""
    if not results:
        return []
    stored = prefetch.lock_for_results(unit, results)
    done, failed_orders = 0, set()
    for result in results:
        if unit.full:
            break
        done += 1
        if run := stored.get(result.run):
            order = unit.orders[result.order.id]
            _store_result(unit, order, run, workstation, result)
            if order.state.failure and order.state.shown is OrderState.FAILED:
                failed_orders.add(order.id)
    if failed_orders:
        breakers.count_failures(unit, failed_orders)
    return results[done:]


def _store_result(unit: UnitOfWork, order: StoredOrder, run: LockedRun, workstation: str, result: RunResult) -> None:
    """Only a run that is still this workstation's ends, so a late or repeated report changes no result."""
    if result.log:
        unit.pending.writes[SAVE_CHUNKS] += rows_of(run.id, result.log)
    if run.workstation != workstation:
        return
    if run.state == RunState.RUNNING:
        _end_run(unit, order, run, result)
    elif run.state == RunState.LOST and result.state is not RunState.LOST:
        if _take_back_lost_run(unit, order, run):
            _end_run(unit, order, run, result)
        else:
            if result.state is not RunState.READY:
                unit.record(order, history.LateResult(workstation, run.job, result.what))
            note_dead(unit, order, run.step, run.id)
    elif run.state == RunState.LOST and not result.may_be_alive:
        note_dead(unit, order, run.step, run.id)


def _end_run(unit: UnitOfWork, order: StoredOrder, run: LockedRun, result: RunResult) -> None:
    if result.state is RunState.READY:
        _put_back(unit, order, run)
        return
    row: Row = {
        "id": run.id,
        "state": result.state.value,
        "ended_at": time.stamp(min(result.at, unit.now)) if result.at else unit.pending.stamp,
        "return_code": result.code,
        "warning": result.warning,
        "what": result.what,
        "text": result.text,
        "stack": result.stack,
    }
    if result.started_at:
        row["started_at"] = time.stamp(min(result.started_at, unit.now))
    if last_line := result.last_line:
        workflow = order.graph.workflow.name
        row["last_line_text"] = last_line.text
        row["last_line_signature"] = signature_of(workflow, run.job, last_line.phase.value, result.code, last_line.text)
        row["last_line_stack"] = None if last_line.stack == result.stack else last_line.stack
    unit.pending.writes[_update_of_runs(tuple(row))].append(row)
    restart_data = NO_RESTART_DATA
    if result.state is not RunState.SUCC:
        restart_data = RestartData(run.checkpoint, run.checkpoint_at, read_variables(run.active))
    ended = RunEnded(
        step=run.step,
        run=run.id,
        state=result.state,
        workstation=run.workstation,
        code=result.code,
        warning=result.warning,
        what=result.what,
        text=result.text,
        restart_data=restart_data,
        variables=result.variables,
        may_be_alive=result.may_be_alive,
    )
    unit.apply(order, ended)


@cache
def _update_of_runs(columns: tuple[str, ...]) -> Update:
    """Returns a write for each set of columns, since all rows of one write must have the same."""
    return Update(Run)


def _put_back(unit: UnitOfWork, order: StoredOrder, run: LockedRun) -> None:
    """Returns a run that never started to its queue, or has the engine decide anew whether it may start.

    While the run was claimed, no action and no latest start could withdraw it. If it was declared lost, its order may
    also have given up the units that it needs.
    """
    state = order.state
    unit.pending.runs.put_back(order, run, unit.pending.writes)
    if run.state == RunState.LOST or state.time_limits or Transition(order).halted:
        is_being_stopped = state.cancelled or state.suspended
        unit.add(order, StopRuns(kill=is_being_stopped and state.kill))


@transactional
def take_back(token: str, ids: Collection[int]) -> set[int]:
    """A worker calls this for the runs that it still has. Returns those that may go on; it must kill the others."""
    workstation = Workstation.objects.filter(token=token).values_list("name", flat=True).first()
    if workstation is None:
        return set()  # Another worker has the name now.
    unit, orders, kept = UnitOfWork(), runs.orders_of_runs(ids), set()
    unit.lock(orders.values())
    for run in runs.lock_runs(orders).values():
        if run.workstation != workstation:
            continue
        order = unit.orders[orders[run.id].id]
        may_return = run.state == RunState.LOST and may_run_on(order, run.step)
        if run.state == RunState.RUNNING or (may_return and _take_back_lost_run(unit, order, run)):
            kept.add(run.id)
    unit.commit()
    return kept


def _take_back_lost_run(unit: UnitOfWork, order: StoredOrder, run: LockedRun) -> bool:
    """Returns False if the order has gone on without the run, or a worker has claimed its replacement."""
    step_state = awaiting_return(order, run.step, run.id)
    if step_state is None:
        return False
    if step_state.stage is Stage.RUN:
        replacement = [each.id for each in runs.open_runs_of([order.id]) if each.step == run.step]
        withdrawn = queues.take_off_queue(replacement)
        if not withdrawn:
            return False
        runs.delete_runs(withdrawn)
    Run.objects.filter(id=run.id).update(state=RunState.RUNNING.value, ended_at=None, what="", text="")
    unit.apply(order, RunReturned(run.step, run.id), history.LostRunReturned(run.workstation, run.id))
    return True
