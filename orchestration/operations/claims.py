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

from .change import Change, Ref, stored
from .change.new_runs import NewRun
from .change.stored import read_variables
from .endings import Ending, as_begun, end_runs

Lane = tuple[str, int]  # a target and a workflow: the unit that takes turns at a slot
FRESH = 0.05 if sql.POSTGRES else 0.01  # seconds for which a worker trusts its list of lanes
SHARDS = 4
REST_AFTER_A_MISS = 20  # exchanges that do not try for one statement, since the next ones are likely to be alike
read_context = msgspec.json.Decoder(RunContext).decode

# One index probe for each lane, however many runs wait in it.
_LANES = """
    WITH RECURSIVE lanes(target, workflow) AS (
        SELECT value, CAST(0 AS bigint) FROM {texts} AS targets
        UNION ALL
        SELECT target, (SELECT min(workflow_id) FROM orchestration_ticket AS t
                        WHERE t.target = lanes.target AND t.workflow_id > lanes.workflow)
        FROM lanes WHERE workflow IS NOT NULL
    )
    SELECT target, workflow FROM lanes
    WHERE workflow > 0 UNION ALL SELECT '', 0 FROM orchestration_workstation WHERE name = %s AND draining"""
_DRAINING = ("", 0)
# Unless it is materialized, PostgreSQL may run the choice again for each row, and take more than its limit.
_TAKE_TICKETS = """
    DELETE FROM orchestration_ticket WHERE (target, workflow_id, run_id) IN (WITH chosen AS MATERIALIZED (
        SELECT target, workflow_id, run_id FROM orchestration_ticket
        WHERE target = %s AND workflow_id = %s AND avoid <> %s AND {right}
        AND (NOT first OR (SELECT enabled FROM orchestration_workflow WHERE id = %s))
        ORDER BY target, workflow_id, run_id LIMIT %s {skip}
    ) SELECT * FROM chosen) RETURNING run_id"""
_COLUMNS = "id, order_id, root_id, workflow_id, version_id, step, job, context"
_START = "UPDATE orchestration_run SET state = 'running', workstation = %s, started_at = %s"
_START_RUNS = f"{_START} WHERE id IN {{ids}} RETURNING {_COLUMNS}"
_START_TAKEN = f"""{_START} WHERE id = ANY(ARRAY(SELECT * FROM taken))
    RETURNING {_COLUMNS}, (SELECT json_build_array({stored.COLUMNS}) FROM orchestration_order WHERE id = order_id)"""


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
        if again or monotonic() - self._looked >= FRESH:
            self._looked = monotonic()
            self.lanes = set(sql.query(_LANES, self.targets, self.name))
            self.draining = _DRAINING in self.lanes
        return bool(self.lanes) and not self.draining

    def exchange(self, endings: Sequence[Ending], free: int) -> list[Assignment]:
        """Most often nothing has touched the orders since their claim, and a single statement does it all."""
        begun, assignments = [self._out.pop(ending.run, None) for ending in endings], None
        self._rest -= 1
        if sql.POSTGRES and self._rest < 0 and endings and all(begun):
            change, turn = Change(self.shard), self._last
            assignments = in_one_statement(lambda: self._exchange(change, endings, free, list(filter(None, begun))))
            if assignments is None:
                self._rest, self._last = REST_AFTER_A_MISS, turn
        if assignments is None:
            assignments = transactional(lambda: self._exchange(Change(self.shard), endings, free, []))()
        self._out |= {each.run: each for each in assignments}
        return _with_variables(assignments)

    def _exchange(
        self, change: Change, endings: Sequence[Ending], free: int, begun: list[Assignment]
    ) -> list[Assignment]:
        if endings:
            change.last_seen = {each.order.id: each.order_row for each in begun}
            runs = sorted(as_begun(each.run, self.name, each.step, each.job, each.context.restart) for each in begun)
            end_runs(change, self.name, endings, runs)
            change.settle()
        new, queued = self._choose(change, 0 if self.draining else free)
        change.commit()
        self.lanes |= self._own(change)
        return [*map(_of_row, queued), *(_of_new(run, change) for run in new)]

    def unclaimed(self, known: Collection[int]) -> list[Assignment]:
        """Runs that a commit gave to this worker, though the news of it never arrived."""
        mine = f"SELECT {_COLUMNS} FROM orchestration_run WHERE state = 'running' AND workstation || '' = %s"
        return _with_variables([_of_row(row) for row in sql.query(mine, self.name) if row[0] not in known])

    def _choose(self, change: Change, free: int) -> tuple[list[NewRun], list[Any]]:
        at_hand: dict[Lane, deque[NewRun]] = {}
        held = _disabled({run.row["workflow_id"] for run in change.ledger.runs.unwritten if run.first})
        for run in change.ledger.runs.unwritten:
            lane = run.row["target"], run.row["workflow_id"]
            if lane[0] in self.targets and run.avoid != self.name and not (run.first and lane[1] in held):
                at_hand.setdefault(lane, deque()).append(run)
        self.lanes |= self._own(change)
        new, queued = list[NewRun](), list[Any]()
        while (left := free - len(new) - len(queued)) > 0 and (at_hand or self.lanes):
            claims = [
                self._claim(lane, count, change.ledger.stamp, queued)
                for lane, count in self._deal(left, at_hand, new).items()
            ]
            if len(self.lanes) == 1 and not at_hand:
                change.ledger.questions += claims  # however few it finds, there is nothing else to take
                break
            for claim in claims:
                ask(claim)
        for run in new:
            run.row |= {"state": "running", "workstation": self.name, "started_at": change.ledger.stamp}
        return new, queued

    def _own(self, change: Change) -> set[Lane]:
        """The lanes of this workstation that the change has put runs in."""
        return {lane for lane in change.ledger.runs.lanes if lane[0] in self.targets}

    def _deal(self, slots: int, at_hand: dict[Lane, deque[NewRun]], new: list[NewRun]) -> Counter[Lane]:
        """Deals slots round the lanes. Returns how many runs to claim from each lane's queue."""
        wanted: Counter[Lane] = Counter()
        lanes = sorted(self.lanes.union(at_hand))
        while slots and lanes:
            lane = self._last = lanes[bisect_right(lanes, self._last) % len(lanes)]
            slots -= 1
            if lane not in at_hand:
                wanted[lane] += 1
                continue
            new.append(at_hand[lane].popleft())
            if not at_hand[lane]:
                del at_hand[lane]
                if lane not in self.lanes:
                    lanes.remove(lane)
        return wanted

    def _claim(self, lane: Lane, count: int, now: str, queued: list[Any]) -> Question:
        def keep(rows: list[Any]) -> None:
            queued.extend(sorted(rows))
            if len(rows) < count:
                self.lanes.discard(lane)

        def start(tickets: list[Any]) -> None:
            keep(sql.query(_START_RUNS, self.name, now, [run for (run,) in tickets]))

        which = (*lane, self.name, lane[1], count)
        if sql.POSTGRES:
            return Question(_START_TAKEN, (*which, self.name, now), keep, using=f"taken AS ({_TAKE_TICKETS})")
        return Question(_TAKE_TICKETS, which, start)


def _disabled(workflows: set[int]) -> set[int]:
    if not workflows:
        return workflows
    disabled = "SELECT id FROM orchestration_workflow WHERE id IN {ids} AND NOT enabled"
    return {number for (number,) in sql.query(disabled, workflows)}


def _of_row(row: Any) -> Assignment:
    run, order, root, workflow, version, step, job, context = row[:8]
    ref, order_row = Ref(order, root, workflow, version), row[8] if row[8:] else None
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
