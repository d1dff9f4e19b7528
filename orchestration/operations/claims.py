"""A workstation hands in its results and claims its next runs, in one transaction."""

from collections.abc import Collection, Sequence

import msgspec
from msgspec import Struct

from orchestration.db.transactions import transactional
from orchestration.engine import StepGraph
from orchestration.engine.effects import RunContext
from orchestration.language import Calendar
from orchestration.models import Workstation
from orchestration.models.calendars import calendars_for
from orchestration.models.workflows import graph_of
from orchestration.store import OrderRef, UnitOfWork, refs_of, runs
from orchestration.store.new_runs import NewRun
from orchestration.store.runs import RunToStart
from orchestration.store.slots import SlotDealer
from orchestration.store.variables import variables_of

from .results import RunResult, end_runs

# An order's next run keeps its slot for this many seconds, since going through the queue costs more than a short job.
KEEP_SLOT_FOR = 0.05
COUNT_SHARDS = 4
read_context = msgspec.json.Decoder(RunContext).decode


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


class Claimer:
    """Stores one worker's results and claims its runs. It remembers which orders may keep their slots."""

    def __init__(self, workstation: Workstation) -> None:
        self.name = workstation.name
        self.dealer = SlotDealer(workstation.name, workstation.pools)
        self._shard = 1 + workstation.id % COUNT_SHARDS
        self._keeps_slot_until: dict[int, float] = {}  # The keys are the ids of the runs that are under way.

    def look(self, again: bool = False) -> bool:
        """Returns whether there seems to be a run to claim."""
        return self.dealer.look(again)

    def finish_and_claim(self, results: Sequence[RunResult], free: int) -> list[Assignment]:
        """Stores the results, and starts up to `free` runs."""
        keeping = {result.order.id: self._keeps_slot_until.pop(result.run, 0) for result in results}
        assignments = None
        while assignments is None:
            results, assignments = self._one_transaction(results, free, keeping)
        return _with_calendars(_with_variables(assignments))

    @transactional
    def _one_transaction(
        self, results: Sequence[RunResult], free: int, keeping: dict[int, float]
    ) -> tuple[Sequence[RunResult], list[Assignment] | None]:
        """Returns the results that were too much work for this transaction. It claims runs only if none are left."""
        unit = UnitOfWork(self._shard)
        if left := end_runs(unit, self.name, results):
            unit.commit()
            self.dealer.note_queued(unit.pending)
            return left, None
        unit.settle()
        keeping = {order: until for order, until in keeping.items() if until > unit.now}
        new, queued = self.dealer.claim(unit.pending, free, set(keeping))
        unit.commit()
        self.dealer.note_queued(unit.pending)
        assignments = [*map(_assignment_from_row, queued), *map(_assignment_from_new_run, new)]
        for assignment in assignments:
            self._keeps_slot_until[assignment.run] = keeping.pop(assignment.order.id, unit.now + KEEP_SLOT_FOR)
        return [], assignments

    def unclaimed(self, known: Collection[int]) -> list[Assignment]:
        """Returns the runs that a commit gave to this worker, although the answer to that commit never arrived."""
        unknown = [run for run in runs.running_on(self.name) if run.id not in known]
        return _with_calendars(_with_variables([_assignment_from_row(run) for run in unknown]))


def _assignment_from_row(run: RunToStart) -> Assignment:
    return Assignment(run.id, run.order, run.step, run.job, read_context(run.context), graph_of(run.version_id))


def _assignment_from_new_run(run: NewRun) -> Assignment:
    row = run.row
    order = OrderRef(row["order_id"], row["root_id"], row["workflow_id"], row["version_id"])
    return Assignment(row["id"], order, row["step"], row["job"], run.context, graph_of(order.version))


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
    needing = [each for each in assignments if each.graph.workflow.variables or each.context.source]
    variables = variables_of({each.order.id for each in needing})
    for assignment in needing:
        assignment.variables = variables[assignment.order.id]
    return assignments
