"""Runs that have ended, and lost runs that come back."""

from collections.abc import Collection, Sequence
from typing import Any

from msgspec import Struct

from orchestration.db import sql, time
from orchestration.db.questions import Question
from orchestration.db.transactions import transactional
from orchestration.db.writes import Update
from orchestration.engine.events import RunEnded, RunReturned
from orchestration.engine.interventions import awaiting_return
from orchestration.engine.state import Memory, Stage
from orchestration.engine.states import RunState
from orchestration.models import Run, Workstation

from .change import Change, Ref, StoredOrder
from .change.followups import take_off_queue
from .change.stored import read_variables
from .logs import SAVE_CHUNKS, Chunk, rows_of

END_RUNS = Update(Run)
_AS_STORED = """
    SELECT id, state, workstation, step, job, checkpoint, checkpoint_at, active
    FROM orchestration_run WHERE id IN {ids} ORDER BY id {lock}"""
NO_MEMORY = Memory()


class Ending(Struct):
    run: int
    order: Ref
    state: RunState
    what: str = ""  # how it ended, such as "exit 3"
    code: int | None = None
    warning: bool = False
    text: str = ""
    stack: str = ""
    variables: dict[str, str] = {}
    log: list[Chunk] = []  # what is not stored yet
    at: float | None = None  # by the database's clock; now, if not given


def end_runs(change: Change, workstation: str, endings: Sequence[Ending], guess: list[Any] | None = None) -> None:
    """Only a run that is still running on this workstation ends. So a late or repeated report changes no result."""
    rows: list[Any] = []
    runs = Question(_AS_STORED, [[ending.run for ending in endings]], rows.extend, guess=guess)
    change.lock([ending.order for ending in endings], runs)
    stored = {row[0]: row[1:] for row in rows}
    for ending in endings:
        if ending.run not in stored:
            continue  # purged
        state, holder, step, job, checkpoint, checkpoint_at, active = stored[ending.run]
        order = change.orders[ending.order.id]
        if ending.log:
            change.ledger.writes[SAVE_CHUNKS] += rows_of(ending.run, ending.log)
        if state == RunState.LOST and holder == workstation and ending.state is not RunState.LOST:
            if _take_back(change, order, ending.run, step, workstation):
                state = RunState.RUNNING
            else:
                change.note(order, f"{workstation} reports that the lost run of {job} ended ({ending.what}).")
        if state == RunState.RUNNING and holder == workstation:
            failed = ending.state is not RunState.SUCC
            memory = Memory(checkpoint, checkpoint_at, read_variables(active)) if failed else NO_MEMORY
            _end(change, order, step, workstation, ending, memory)


def as_begun(run: int, workstation: str, step: str, job: str, memory: Memory | None) -> tuple[object, ...]:
    """What `end_runs` reads of a run, if nothing has touched it since its claim."""
    memory = memory or NO_MEMORY
    return run, "running", workstation, step, job, memory.checkpoint, memory.checkpoint_at, sql.to_json(memory.active)


def _end(change: Change, order: StoredOrder, step: str, workstation: str, ending: Ending, memory: Memory) -> None:
    change.ledger.writes[END_RUNS].append(
        {
            "id": ending.run,
            "state": ending.state.value,
            "ended_at": time.stamp(min(ending.at, change.now)) if ending.at else change.ledger.stamp,
            "return_code": ending.code,
            "warning": ending.warning,
            "what": ending.what,
            "text": ending.text,
            "stack": ending.stack,
        }
    )
    ended = RunEnded(
        step=step,
        run=ending.run,
        state=ending.state,
        workstation=workstation,
        code=ending.code,
        warning=ending.warning,
        what=ending.what,
        text=ending.text,
        memory=memory,
        variables=ending.variables,
    )
    change.apply(order, ended)


def refs_of_runs(runs: Collection[int]) -> dict[int, Ref]:
    columns = "id, order_id, root_id, workflow_id, version_id"
    rows = sql.query(f"SELECT {columns} FROM orchestration_run WHERE id IN {{ids}} ORDER BY id", list(runs))
    return {run: Ref(*ref) for run, *ref in rows}


@transactional
def take_back(token: str, runs: Collection[int]) -> set[int]:
    """For a worker that still has these runs. Returns those that it may go on with; it must kill the others."""
    workstation = Workstation.objects.filter(token=token).values_list("name", flat=True).first()
    if workstation is None:
        return set()  # another worker has the name now
    change, refs, kept = Change(), refs_of_runs(runs), set()
    change.lock(refs.values())
    for run, state, holder, step, *_ in sql.query(_AS_STORED, list(refs)):
        order = change.orders[refs[run].id]
        if holder == workstation and (
            state == RunState.RUNNING or (state == RunState.LOST and _take_back(change, order, run, step, workstation))
        ):
            kept.add(run)
    change.commit()
    return kept


def _take_back(change: Change, order: StoredOrder, run: int, step: str, workstation: str) -> bool:
    track = awaiting_return(order, step, run)
    if track is None:
        return False
    if track.stage is Stage.RUN:
        replacement = Run.objects.filter(order_id=order.id, step=step, ended_at=None).values_list("id", flat=True)
        withdrawn = take_off_queue(list(replacement))
        if not withdrawn:
            return False
        sql.query("DELETE FROM orchestration_run WHERE id IN {ids} RETURNING 1", withdrawn)
    Run.objects.filter(id=run).update(state=RunState.RUNNING.value, ended_at=None, what="", text="")
    change.apply(order, RunReturned(step, run), says=f"{workstation} is back, and run {run} is no longer lost.")
    return True
