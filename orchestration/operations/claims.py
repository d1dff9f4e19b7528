"""A workstation hands in its results and takes its next runs, in one transaction."""

from bisect import bisect_right
from collections import Counter, deque
from collections.abc import Collection, Sequence
from time import monotonic
from typing import Any

import msgspec
from msgspec import Struct

from orchestration.db import sql
from orchestration.db.questions import Question, ask, in_one_statement
from orchestration.db.transactions import transactional
from orchestration.engine import Plan
from orchestration.engine.effects import RunContext
from orchestration.models import Workstation
from orchestration.models.workflows import plan_of

from . import lanes
from .change import Change, Ref
from .change.new_runs import NewRun
from .change.stored import read_variables
from .endings import Ending, as_begun, end_runs
from .lanes import Lane

FRESH = 0.05 if sql.POSTGRES else 0.01  # seconds for which a worker trusts its list of lanes
FRESH_FOR_EACH = 0.001  # a long list costs more to read, and a newcomer to it waits longer for its turn anyway
TURN = 0.05  # seconds for which an order's successors keep its slot: going by the queue costs more than a short job
SHARDS = 4
REST_AFTER_A_MISS = 20  # exchanges that do not try for one statement, since the next ones are likely to be alike
read_context = msgspec.json.Decoder(RunContext).decode


class Assignment(Struct):
    """All that a slot needs for one run, so that it never has to ask the database."""

    run: int
    order: Ref
    step: str
    job: str
    context: RunContext
    plan: Plan
    variables: dict[str, str] = {}
    order_row: Any = None  # as it was at the claim
    turn_ends: float = 0


class Claimer:
    """One for each worker. Lanes take turns, and within a lane a successor goes first, so that orders finish."""

    def __init__(self, workstation: Workstation) -> None:
        self.name, self.targets = workstation.name, {workstation.name, *workstation.pools}
        self.shard = 1 + workstation.id % SHARDS
        self.lanes: set[Lane] = set()  # that probably have tickets
        self.draining = False
        self._looked = -FRESH
        self._last: Lane = ("", 0)
        self._out: dict[int, Assignment] = {}  # claimed, and not handed in yet
        self._rest = 0

    def look(self, again: bool = False) -> bool:
        """Returns whether there seems to be work on the queue. It takes no lock."""
        if again or monotonic() - self._looked >= max(FRESH, FRESH_FOR_EACH * len(self.lanes)):
            self._looked = monotonic()
            self.lanes = lanes.with_tickets(self.targets, self.name)
            self.draining = lanes.DRAINING in self.lanes
        return bool(self.lanes) and not self.draining

    def exchange(self, endings: Sequence[Ending], free: int) -> list[Assignment]:
        """Most often nothing has touched the orders since their claim, and a single statement does it all."""
        begun, assignments = [self._out.pop(each.run) for each in endings if each.run in self._out], None
        self._rest -= 1
        if sql.POSTGRES and self._rest < 0 and endings and len(begun) == len(endings):
            change, turn = Change(self.shard), self._last
            assignments = in_one_statement(lambda: self._exchange(change, endings, free, begun, guessing=True))
            if assignments is None:
                self._rest, self._last = REST_AFTER_A_MISS, turn
        if assignments is None:
            assignments = transactional(lambda: self._exchange(Change(self.shard), endings, free, begun))()
        self._out |= {each.run: each for each in assignments}
        return _with_variables(assignments)

    def _exchange(
        self, change: Change, endings: Sequence[Ending], free: int, begun: list[Assignment], guessing: bool = False
    ) -> list[Assignment]:
        if endings:
            known = begun if guessing else []
            change.last_seen = {each.order.id: each.order_row for each in known}
            runs = sorted(as_begun(each.run, self.name, each.step, each.job, each.context.restart) for each in known)
            end_runs(change, self.name, endings, runs)
            change.settle()
        turns = {each.order.id: each.turn_ends for each in begun if each.turn_ends > change.now}
        new, queued = self._choose(change, 0 if self.draining else free, set(turns), guessing)
        change.commit()
        self.lanes |= self._own(change)
        assignments = [*queued, *(_of_new(run, change) for run in new)]
        for each in assignments:
            each.turn_ends = turns.pop(each.order.id, change.now + TURN)
        return assignments

    def unclaimed(self, known: Collection[int]) -> list[Assignment]:
        """Runs that a commit gave to this worker, though the news of it never arrived."""
        mine = f"SELECT {lanes.RUN_COLUMNS} FROM orchestration_run WHERE state = 'running' AND workstation || '' = %s"
        return _with_variables([_of_row(row) for row in sql.query(mine, self.name) if row[0] not in known])

    def _choose(
        self, change: Change, free: int, keeping: set[int], guessing: bool
    ) -> tuple[list[NewRun], list[Assignment]]:
        """Returns the change's own runs that get a slot, and those from the queue. `keeping` has orders in mid-turn."""
        at_hand: dict[Lane, deque[NewRun]] = {}
        new, queued = list[NewRun](), list[Assignment]()
        held = _disabled({run.row["workflow_id"] for run in change.ledger.runs.unwritten if run.first})
        for run in change.ledger.runs.unwritten:
            lane = run.row["target"], run.row["workflow_id"]
            if lane[0] not in self.targets or run.avoid == self.name or (run.first and lane[1] in held):
                continue
            if run.row["order_id"] in keeping and len(new) < free:
                keeping.remove(run.row["order_id"])
                new.append(run)
            else:
                at_hand.setdefault(lane, deque()).append(run)
        self.lanes |= self._own(change)
        while (left := free - len(new) - len(queued)) > 0 and (at_hand or self.lanes):
            claims = self._claim(self._deal(left, at_hand, new), change.ledger.stamp, queued)
            if not at_hand and (guessing or len(self.lanes) == 1):
                change.ledger.questions += claims  # if they find too few, the next exchange makes up for it
                break
            if claims:
                ask(*claims)
        for run in new:
            run.row |= {"state": "running", "workstation": self.name, "started_at": change.ledger.stamp}
        return new, queued

    def _own(self, change: Change) -> set[Lane]:
        """The lanes of this workstation that the change has put runs in."""
        return {lane for lane in change.ledger.runs.lanes if lane[0] in self.targets}

    def _deal(self, slots: int, at_hand: dict[Lane, deque[NewRun]], new: list[NewRun]) -> Counter[Lane]:
        """Deals slots round the lanes. Returns how many runs to claim from each lane's queue."""
        wanted: Counter[Lane] = Counter()
        ring = sorted(self.lanes.union(at_hand))
        while slots and ring:
            lane = self._last = ring[bisect_right(ring, self._last) % len(ring)]
            slots -= 1
            if lane not in at_hand:
                wanted[lane] += 1
                continue
            new.append(at_hand[lane].popleft())
            if not at_hand[lane]:
                del at_hand[lane]
                if lane not in self.lanes:
                    ring.remove(lane)
        return wanted

    def _claim(self, wanted: Counter[Lane], now: str, queued: list[Assignment]) -> list[Question]:
        def keep(rows: list[Any]) -> None:
            queued.extend(map(_of_row, sorted(rows)))
            self.lanes.difference_update(wanted - Counter((row[8], row[3]) for row in rows))

        return lanes.take(wanted, self.name, now, keep) if wanted else []


def _disabled(workflows: set[int]) -> set[int]:
    if not workflows:
        return workflows
    disabled = "SELECT id FROM orchestration_workflow WHERE id IN {ids} AND NOT enabled"
    return {number for (number,) in sql.query(disabled, workflows)}


def _of_row(row: Any) -> Assignment:
    run, order, root, workflow, version, step, job, context = row[:8]
    ref, order_row = Ref(order, root, workflow, version), row[9] if row[9:] else None
    return Assignment(run, ref, step, job, read_context(context), plan_of(version), order_row=order_row)


def _of_new(run: NewRun, change: Change) -> Assignment:
    row = run.row
    ref = Ref(row["order_id"], row["root_id"], row["workflow_id"], row["version_id"])
    order_row = change.orders[ref.id].as_row()
    return Assignment(row["id"], ref, row["step"], row["job"], run.context, plan_of(ref.version), order_row=order_row)


def _with_variables(assignments: list[Assignment]) -> list[Assignment]:
    if needy := [each for each in assignments if each.plan.workflow.variables or each.context.source]:
        ids = [each.order.id for each in needy]
        texts = dict(sql.query("SELECT order_id, text FROM orchestration_variables WHERE order_id IN {ids}", ids))
        for each in needy:
            each.variables = read_variables(texts[each.order.id])
    return assignments
