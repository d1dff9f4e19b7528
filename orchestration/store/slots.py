"""Deals a worker's free slots to runs.

The queues with the highest priority take turns, so that one workflow's backlog starves no other. One start in ten goes
round all the queues, so that a low priority does not starve either.
"""

from bisect import bisect_right
from collections import Counter, deque
from collections.abc import Collection, Iterable
from math import inf
from time import monotonic
from typing import NamedTuple

from orchestration.db import sql

from . import queues, waits
from .held_runs import is_queued_run_held
from .holds import HoldsInForce
from .new_runs import NewRun
from .pending_writes import PendingWrites
from .queues import DEQUEUE, Queue
from .runs import START_RUNS, RunToStart

TRUST_QUEUES_FOR = 0.05 if sql.POSTGRES else 0.01  # seconds
# A long list of queues costs more to read, and a newcomer to it waits longer for its turn anyway.
TRUST_FOR_EACH_QUEUE = 0.001
ROUND_OF_ALL_EVERY = 10  # starts

NewRunsByQueue = dict[Queue, deque[NewRun]]


class ChosenRuns(NamedTuple):
    new: list[NewRun]  # This transaction has made these.
    queued: list[RunToStart]


class Pause(NamedTuple):
    """The workflows whose runs a worker leaves in their queues. It still takes those that its own jobs wait for."""

    workflows: frozenset[int] | None = frozenset()  # None stands for all.
    awaited_orders: frozenset[int] = frozenset()

    def covers(self, queue: Queue) -> bool:
        return self.workflows is None or queue.workflow_id in self.workflows


NO_PAUSE = Pause()


class SlotDealer:
    """Each worker has one. It remembers which queues have runs, and whose turn is next."""

    def __init__(self, workstation: str, pools: Collection[str]) -> None:
        self.workstation, self.targets = workstation, {workstation, *pools}
        self.queues: set[Queue] = set()  # These had runs when the worker last looked.
        self.draining = False
        self._pause = NO_PAUSE
        self._awaited_runs: list[int] = []  # These are in paused queues, and may be taken all the same.
        self._looked_at = -inf
        self._last_served = self._last_served_of_all = Queue("", 0)
        self._starts = 0  # This counts only those at which different priorities competed.

    @property
    def has_work(self) -> bool:
        return bool(self.queues or self._awaited_runs)

    def pause(self, pause: Pause) -> None:
        """Takes effect at the next look."""
        if pause != self._pause:
            self._pause, self._looked_at = pause, -inf

    def look(self, again: bool = False) -> bool:
        """Returns whether there seems to be work. Unless told to look `again`, it trusts a recent look."""
        if again or monotonic() - self._looked_at >= max(TRUST_QUEUES_FOR, TRUST_FOR_EACH_QUEUE * len(self.queues)):
            self._looked_at = monotonic()
            ready, self.draining = queues.look(self.workstation, self.targets)
            paused = set(filter(self._pause.covers, ready))
            self.queues = ready - paused
            self._awaited_runs = queues.runs_of_families(self._pause.awaited_orders, paused, self.workstation)
        return self.has_work and not self.draining

    def note_queued(self, pending: PendingWrites) -> None:
        """Learns of the queues that this transaction has put runs into, which spares a look."""
        self.queues.update(queue for queue in pending.runs.queues if self._takes_from(queue))

    def choose(self, pending: PendingWrites, free: int, keeping_slot: set[int]) -> ChosenRuns:
        """Picks up to `free` runs. Within a queue the new runs go first. The orders in `keeping_slot` need no turn."""
        free = 0 if self.draining else free
        new, new_by_queue = self._sort_new_runs(pending, free, keeping_slot)
        queued = self._lock_awaited(free - len(new), pending.holds)
        self.note_queued(pending)
        while (left := free - len(new) - len(queued)) > 0 and (new_by_queue or self.queues):
            dealt, wanted = self._deal(left, new_by_queue)
            new += dealt
            queued += self._lock_from_queues(wanted, queued, pending.holds)
        return ChosenRuns(new, queued)

    def claim(self, pending: PendingWrites, chosen: ChosenRuns) -> None:
        running = {"state": "running", "workstation": self.workstation, "started_at": pending.stamp}
        for new_run in chosen.new:
            new_run.row |= running
        for run in chosen.queued:
            pending.writes[DEQUEUE].append({"target": run.target, "workflow_id": run.workflow_id, "run_id": run.id})
            pending.writes[START_RUNS].append({"id": run.id, **running})

    def priorities_compete(self, pending: PendingWrites) -> bool:
        return len({each.priority for each in self.queues} | {run.priority for run in pending.runs.unwritten}) > 1

    def _takes_from(self, queue: Queue) -> bool:
        return queue.target in self.targets and not self._pause.covers(queue)

    def _lock_awaited(self, slots: int, holds: HoldsInForce) -> list[RunToStart]:
        if not self._awaited_runs or not slots:
            return []
        wanted, self._awaited_runs = self._awaited_runs[:slots], self._awaited_runs[slots:]
        return _free_to_start(queues.lock_queued(wanted), holds)

    def _sort_new_runs(
        self, pending: PendingWrites, free: int, keeping_slot: set[int]
    ) -> tuple[list[NewRun], NewRunsByQueue]:
        """Of the new runs that this workstation may take, returns those that keep a slot and those that need a turn."""
        keep: list[NewRun] = []
        need_turn: NewRunsByQueue = {}
        disabled = queues.disabled_among({run.queue.workflow_id for run in pending.runs.unwritten if run.first})
        stopping = _families_being_stopped((run.row["order_id"], run.row["root_id"]) for run in pending.runs.unwritten)
        highest = max((queue.priority for queue in self.queues), default=0)
        for run in pending.runs.unwritten:
            held_back = (run.first and run.queue.workflow_id in disabled) or run.row["root_id"] in stopping
            if not self._takes_from(run.queue) or run.avoid == self.workstation or held_back:
                continue
            if run.row["order_id"] in keeping_slot and len(keep) < free and run.priority >= highest:
                keeping_slot.remove(run.row["order_id"])
                keep.append(run)
            else:
                need_turn.setdefault(run.queue, deque()).append(run)
        return keep, need_turn

    def _deal(self, slots: int, new_by_queue: NewRunsByQueue) -> tuple[list[NewRun], Counter[Queue]]:
        """Goes round the queues. Returns the new runs that got a slot, and how many to take from each stored queue."""
        dealt: list[NewRun] = []
        wanted: Counter[Queue] = Counter()
        in_turn = sorted(self.queues.union(new_by_queue))
        priorities_differ = len({queue.priority for queue in in_turn}) > 1
        while slots and in_turn:
            queue = self._next_by_priority(in_turn) if priorities_differ else self._next_of(in_turn)
            slots -= 1
            if queue not in new_by_queue:
                wanted[queue] += 1
                continue
            dealt.append(new_by_queue[queue].popleft())
            if not new_by_queue[queue]:
                del new_by_queue[queue]
                if queue not in self.queues:
                    in_turn.remove(queue)
        return dealt, wanted

    def _next_of(self, in_turn: list[Queue]) -> Queue:
        self._last_served = _following(self._last_served, in_turn)
        return self._last_served

    def _next_by_priority(self, in_turn: list[Queue]) -> Queue:
        self._starts += 1
        if self._starts % ROUND_OF_ALL_EVERY == 0:
            self._last_served_of_all = _following(self._last_served_of_all, in_turn)
            return self._last_served_of_all
        highest = max(queue.priority for queue in in_turn)
        return self._next_of([queue for queue in in_turn if queue.priority == highest])

    def _lock_from_queues(
        self, wanted: Counter[Queue], taken: list[RunToStart], holds: HoldsInForce
    ) -> list[RunToStart]:
        """A queue that yields too few runs is forgotten until the next look."""
        locked = dict(queues.lock_fronts(wanted, [run.id for run in taken], self.workstation))
        found = _free_to_start(list(locked), holds)
        self.queues.difference_update(wanted - Counter(locked[run] for run in found))
        return found


def _following(last: Queue, in_turn: list[Queue]) -> Queue:
    return in_turn[bisect_right(in_turn, last) % len(in_turn)]


def _free_to_start(runs: list[RunToStart], holds: HoldsInForce) -> list[RunToStart]:
    stopping = _families_being_stopped((run.order_id, run.root_id) for run in runs)
    return [run for run in runs if run.root_id not in stopping and not is_queued_run_held(holds, run)]


def _families_being_stopped(orders_and_roots: Iterable[tuple[int, int]]) -> set[int]:
    """No job of such a family starts, since the cancel or suspension may be on its way to that very child."""
    any_child = any(order != root for order, root in orders_and_roots)
    return waits.families_being_stopped() if any_child else set()
