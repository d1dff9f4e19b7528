"""A workstation hands in its results and claims its next runs, in one transaction."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from msgspec import Struct

from orchestration.db import time
from orchestration.db.transactions import transactional
from orchestration.engine import StepGraph
from orchestration.engine.effects import RunContext
from orchestration.engine.states import RunState
from orchestration.language import Calendar
from orchestration.models import Workstation
from orchestration.models.calendars import calendars_for
from orchestration.models.workflows import graph_of
from orchestration.store import OrderRef, StoredOrder, UnitOfWork, refs_of, runs
from orchestration.store.new_runs import NewRun
from orchestration.store.pending_writes import PendingWrites
from orchestration.store.runs import RunToStart, read_context
from orchestration.store.slots import ChosenRuns, SlotDealer
from orchestration.store.variables import variables_of

from .claim_ahead import ClaimAhead, JobKey
from .results import RunResult, end_runs

# An order keeps its slot until its jobs have run for this many seconds, since going through the queue costs more than a
# short job. Each run counts as at least the second figure.
KEEP_SLOT_FOR, LEAST_SLOT_TIME = 0.05, 0.002
COUNT_SHARDS = 4


class Assignment(Struct):
    """All that a slot needs for one run, so that it never has to ask the database."""

    run: int
    order: OrderRef
    step: str
    job: str
    context: RunContext
    graph: StepGraph
    variables: dict[str, str] = {}
    calendar: Calendar | None = None  # This is the calendar of the order's workflow, if it names one.


class _UnderWay(NamedTuple):
    job: JobKey
    claimed_at: float
    slot_time_left: float


class Claimer:
    """Stores one worker's results and claims its runs. It remembers which orders may keep their slots."""

    def __init__(self, workstation: Workstation) -> None:
        self.name = workstation.name
        self.dealer = SlotDealer(workstation.name, workstation.pools)
        self.ahead = ClaimAhead()
        self._shard = 1 + workstation.id % COUNT_SHARDS
        self._under_way: dict[int, _UnderWay] = {}  # The keys are the ids of the runs.

    def look(self, again: bool = False) -> bool:
        """Returns whether there seems to be a run to claim."""
        return self.dealer.look(again)

    def finish_and_claim(self, results: Sequence[RunResult], free: int, most: int = 0) -> list[Assignment]:
        """Stores the results, and claims up to `free` runs. While jobs are short, it claims up to `most`."""
        now = time.seconds()
        slot_time_left = self._note_ends(results, now)
        assignments = None
        while assignments is None:
            results, assignments = self._one_transaction(results, free, most, set(slot_time_left))
        for each in assignments:
            time_left = slot_time_left.pop(each.order.id, KEEP_SLOT_FOR)
            self._under_way[each.run] = _UnderWay((each.order.version, each.job), now, time_left)
        return _with_calendars(_with_variables(assignments))

    def _note_ends(self, results: Sequence[RunResult], now: float) -> dict[int, float]:
        """Returns the orders that keep their slots, each with the time for which it may do so."""
        slot_time_left = {}
        for result in results:
            run = self._under_way.pop(result.run, None)
            if run is None or result.state is RunState.READY:
                self.ahead.interrupt()
                continue
            seconds = (result.at or now) - (result.started_at or run.claimed_at)
            self.ahead.note_end(run.job, seconds if result.state is RunState.SUCC else None)
            if (left := run.slot_time_left - max(seconds, LEAST_SLOT_TIME)) >= LEAST_SLOT_TIME:
                slot_time_left[result.order.id] = left
        return slot_time_left

    @transactional
    def _one_transaction(
        self, results: Sequence[RunResult], free: int, most: int, keeping_slot: set[int]
    ) -> tuple[Sequence[RunResult], list[Assignment] | None]:
        """Returns the results that were too much work for this transaction. It claims runs only if none are left."""
        unit = UnitOfWork(self._shard)
        if left := end_runs(unit, self.name, results):
            unit.commit()
            self.dealer.note_queued(unit.pending)
            return left, None
        unit.settle()
        chosen = self._choose(unit.pending, free, most, keeping_slot)
        self.dealer.claim(unit.pending, chosen)
        unit.commit()
        self.dealer.note_queued(unit.pending)
        new = [_assignment_from_new_run(run, unit.orders[run.row["order_id"]]) for run in chosen.new]
        return [], [*new, *map(_assignment_from_row, chosen.queued)]

    def _choose(self, pending: PendingWrites, free: int, most: int, keeping_slot: set[int]) -> ChosenRuns:
        """A long job or a higher priority never waits behind runs that were claimed ahead of it in this transaction."""
        if self.dealer.priorities_compete(pending):
            self.ahead.interrupt()
        wanted = max(free, most) if self.ahead.allowance() else free
        chosen = self.dealer.choose(pending, wanted, set(keeping_slot))
        if self._all_are_short(chosen):
            return chosen
        self.ahead.interrupt()
        if len(chosen.new) + len(chosen.queued) <= free:
            return chosen
        self.dealer.look(again=True)  # The dealer has forgotten the queues that the first choice emptied.
        return self.dealer.choose(pending, free, set(keeping_slot))

    def _all_are_short(self, chosen: ChosenRuns) -> bool:
        is_short = self.ahead.is_short
        return all(is_short((run.row["version_id"], run.row["job"]), run.context) for run in chosen.new) and all(
            is_short((run.version_id, run.job), read_context(run.context)) for run in chosen.queued
        )

    def unclaimed(self, known: Collection[int]) -> list[Assignment]:
        """Returns the runs that a commit gave to this worker, although the answer to that commit never arrived."""
        unknown = [run for run in runs.running_on(self.name) if run.id not in known]
        return _with_calendars(_with_variables([_assignment_from_row(run) for run in unknown]))


def _assignment_from_row(run: RunToStart) -> Assignment:
    return Assignment(run.id, run.order, run.step, run.job, read_context(run.context), graph_of(run.version_id))


def _assignment_from_new_run(run: NewRun, stored: StoredOrder) -> Assignment:
    row = run.row
    order = OrderRef(row["order_id"], row["root_id"], row["workflow_id"], row["version_id"])
    variables = stored.known_variables or {}
    return Assignment(row["id"], order, row["step"], row["job"], run.context, graph_of(order.version), variables)


def _with_calendars(assignments: list[Assignment]) -> list[Assignment]:
    """A borrowed recovery job gets the calendar of the order, and not that of its own workflow."""
    borrowing = {each.order.id for each in assignments if each.context.source}
    own_graphs = {ref.id: graph_of(ref.version) for ref in refs_of(borrowing)} if borrowing else {}
    workflows = [own_graphs.get(each.order.id, each.graph).workflow for each in assignments]
    if calendars := calendars_for(workflow for workflow in workflows if workflow.calendar):
        for assignment, workflow in zip(assignments, workflows, strict=True):
            assignment.calendar = calendars.get(workflow.calendar or "")
    return assignments


def _with_variables(assignments: list[Assignment]) -> list[Assignment]:
    """A borrowed recovery job gets the order's variables even if its own workflow declares none."""
    lacking = [each for each in assignments if not each.variables]
    needing = [each for each in lacking if each.graph.workflow.variables or each.context.source]
    variables = variables_of({each.order.id for each in needing})
    for assignment in needing:
        assignment.variables = variables[assignment.order.id]
    return assignments
