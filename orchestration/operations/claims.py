"""A workstation hands in its results and takes its next runs, in one transaction."""

from bisect import bisect_right
from collections import Counter, deque
from collections.abc import Collection, Sequence
from time import monotonic
from typing import Any

import msgspec
from msgspec import Struct

from orchestration.db import sql
from orchestration.db.statements import Statement, execute, in_one_statement
from orchestration.db.transactions import transactional
from orchestration.engine import StepGraph
from orchestration.engine.effects import RunContext
from orchestration.models import Workstation
from orchestration.models.workflows import graph_of
from orchestration.store import OrderRef, UnitOfWork, queues
from orchestration.store.new_runs import NewRun
from orchestration.store.orders import read_variables
from orchestration.store.queues import Queue

from .results import RunResult, as_begun, end_runs

FRESH = 0.05 if sql.POSTGRES else 0.01  # seconds for which a worker trusts its list of lanes
FRESH_FOR_EACH = 0.001  # a long list costs more to read, and a newcomer to it waits longer for its turn anyway
TURN = 0.05  # seconds for which an order's successors keep its slot: going by the queue costs more than a short job
SHARDS = 4
REST_AFTER_A_MISS = 20  # exchanges that do not try for one statement, since the next ones are likely to be alike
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
    order_row: Any = None  # as it was at the claim
    turn_ends: float = 0


class Claimer:
    """One for each worker. Lanes take turns, and within a lane a successor goes first, so that orders finish."""

    def __init__(self, workstation: Workstation) -> None:
        self.name, self.targets = workstation.name, {workstation.name, *workstation.pools}
        self.shard = 1 + workstation.id % SHARDS
        self.queues: set[Queue] = set()  # that probably have tickets
        self.draining = False
        self._looked = -FRESH
        self._last: Queue = ("", 0)
        self._out: dict[int, Assignment] = {}  # claimed, and not handed in yet
        self._rest = 0

    def look(self, again: bool = False) -> bool:
        """Returns whether there seems to be work on the queue. It takes no lock."""
        if again or monotonic() - self._looked >= max(FRESH, FRESH_FOR_EACH * len(self.queues)):
            self._looked = monotonic()
            self.queues = queues.with_ready_runs(self.targets, self.name)
            self.draining = queues.DRAINING in self.queues
        return bool(self.queues) and not self.draining

    def finish_and_claim(self, results: Sequence[RunResult], free: int) -> list[Assignment]:
        """Most often nothing has touched the orders since their claim, and a single statement does it all."""
        begun, assignments = [self._out.pop(each.run) for each in results if each.run in self._out], None
        self._rest -= 1
        if sql.POSTGRES and self._rest < 0 and results and len(begun) == len(results):
            unit, turn = UnitOfWork(self.shard), self._last
            assignments = in_one_statement(lambda: self._finish_and_claim(unit, results, free, begun, guessing=True))
            if assignments is None:
                self._rest, self._last = REST_AFTER_A_MISS, turn
        if assignments is None:
            assignments = transactional(lambda: self._finish_and_claim(UnitOfWork(self.shard), results, free, begun))()
        self._out |= {each.run: each for each in assignments}
        return _with_variables(assignments)

    def _finish_and_claim(
        self, unit: UnitOfWork, results: Sequence[RunResult], free: int, begun: list[Assignment], guessing: bool = False
    ) -> list[Assignment]:
        if results:
            known = begun if guessing else []
            unit.last_seen = {each.order.id: each.order_row for each in known}
            runs = sorted(as_begun(each.run, self.name, each.step, each.job, each.context.restart) for each in known)
            end_runs(unit, self.name, results, runs)
            unit.settle()
        turns = {each.order.id: each.turn_ends for each in begun if each.turn_ends > unit.now}
        new, queued = self._choose(unit, 0 if self.draining else free, set(turns), guessing)
        unit.commit()
        self.queues |= self._own(unit)
        assignments = [*queued, *(_of_new(run, unit) for run in new)]
        for each in assignments:
            each.turn_ends = turns.pop(each.order.id, unit.now + TURN)
        return assignments

    def unclaimed(self, known: Collection[int]) -> list[Assignment]:
        """Runs that a commit gave to this worker, though the news of it never arrived."""
        mine = f"SELECT {queues.RUN_COLUMNS} FROM orchestration_run WHERE state = 'running' AND workstation || '' = %s"
        return _with_variables([_of_row(row) for row in sql.query(mine, self.name) if row[0] not in known])

    def _choose(
        self, unit: UnitOfWork, free: int, keeping: set[int], guessing: bool
    ) -> tuple[list[NewRun], list[Assignment]]:
        """Returns the change's own runs that get a slot, and those from the queue. `keeping` has orders in mid-turn."""
        at_hand: dict[Queue, deque[NewRun]] = {}
        new, queued = list[NewRun](), list[Assignment]()
        held = _disabled({run.row["workflow_id"] for run in unit.pending.runs.unwritten if run.first})
        for run in unit.pending.runs.unwritten:
            queue = run.row["target"], run.row["workflow_id"]
            if queue[0] not in self.targets or run.avoid == self.name or (run.first and queue[1] in held):
                continue
            if run.row["order_id"] in keeping and len(new) < free:
                keeping.remove(run.row["order_id"])
                new.append(run)
            else:
                at_hand.setdefault(queue, deque()).append(run)
        self.queues |= self._own(unit)
        while (left := free - len(new) - len(queued)) > 0 and (at_hand or self.queues):
            claims = self._claim(self._deal(left, at_hand, new), unit.pending.stamp, queued)
            if not at_hand and (guessing or len(self.queues) == 1):
                unit.pending.statements += claims  # if they find too few, the next exchange makes up for it
                break
            if claims:
                execute(*claims)
        for run in new:
            run.row |= {"state": "running", "workstation": self.name, "started_at": unit.pending.stamp}
        return new, queued

    def _own(self, unit: UnitOfWork) -> set[Queue]:
        """The lanes of this workstation that the change has put runs in."""
        return {queue for queue in unit.pending.runs.queues if queue[0] in self.targets}

    def _deal(self, slots: int, at_hand: dict[Queue, deque[NewRun]], new: list[NewRun]) -> Counter[Queue]:
        """Deals slots round the lanes. Returns how many runs to claim from each lane's queue."""
        wanted: Counter[Queue] = Counter()
        ring = sorted(self.queues.union(at_hand))
        while slots and ring:
            queue = self._last = ring[bisect_right(ring, self._last) % len(ring)]
            slots -= 1
            if queue not in at_hand:
                wanted[queue] += 1
                continue
            new.append(at_hand[queue].popleft())
            if not at_hand[queue]:
                del at_hand[queue]
                if queue not in self.queues:
                    ring.remove(queue)
        return wanted

    def _claim(self, wanted: Counter[Queue], now: str, queued: list[Assignment]) -> list[Statement]:
        def keep(rows: list[Any]) -> None:
            queued.extend(map(_of_row, sorted(rows)))
            self.queues.difference_update(wanted - Counter((row[8], row[3]) for row in rows))

        return queues.take(wanted, self.name, now, keep) if wanted else []


def _disabled(workflows: set[int]) -> set[int]:
    if not workflows:
        return workflows
    disabled = "SELECT id FROM orchestration_workflow WHERE id IN {ids} AND NOT enabled"
    return {number for (number,) in sql.query(disabled, workflows)}


def _of_row(row: Any) -> Assignment:
    run, order, root, workflow, version, step, job, context = row[:8]
    ref, order_row = OrderRef(order, root, workflow, version), row[9] if row[9:] else None
    return Assignment(run, ref, step, job, read_context(context), graph_of(version), order_row=order_row)


def _of_new(run: NewRun, unit: UnitOfWork) -> Assignment:
    row = run.row
    ref = OrderRef(row["order_id"], row["root_id"], row["workflow_id"], row["version_id"])
    order_row = unit.orders[ref.id].as_row()
    return Assignment(row["id"], ref, row["step"], row["job"], run.context, graph_of(ref.version), order_row=order_row)


def _with_variables(assignments: list[Assignment]) -> list[Assignment]:
    if needy := [each for each in assignments if each.graph.workflow.variables or each.context.source]:
        ids = [each.order.id for each in needy]
        texts = dict(sql.query("SELECT order_id, text FROM orchestration_variables WHERE order_id IN {ids}", ids))
        for each in needy:
            each.variables = read_variables(texts[each.order.id])
    return assignments
