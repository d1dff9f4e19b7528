"""The thread that commits the slots' results together, and in the same transaction claims their next runs."""

import queue
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from time import monotonic
from typing import Any

from django.conf import settings

from orchestration.engine.states import RunState
from orchestration.models import Workstation
from orchestration.operations.claims import Assignment, Claimer
from orchestration.operations.isolation import OUTAGE, each_or_alone
from orchestration.operations.results import RunResult, take_back
from orchestration.store import prepare_statements
from orchestration.store.queues import Queue
from orchestration.store.runs import states_of_stopped_or_lost

from . import outage
from .jobs.context import WorkerContext
from .jobs.execution import Execution

# How often an idle worker looks for work that no message announced.
LOOK_EVERY = 0.5 if settings.BROKER_URL else 0.015
AUDIT_EVERY, RETRY_BAD_AFTER = 5, 30
# While results come thick and fast, one waits a moment for others, since most of a commit's cost is fixed.
LINGER, WORTH_A_COMMIT = 0.001, 3
# A job in `submit --wait` keeps its process. When this many more wait than there are slots, their workflows pause.
EXTRA_WAITING_JOBS = 100


class Dispatcher:
    def __init__(
        self,
        workstation: Workstation,
        worker: WorkerContext,
        executions: dict[int, Execution],
        to_pool: Callable[..., Any],
        inherited: Collection[int],
    ) -> None:
        self.executions = executions  # from their claim until their result is stored
        self.claiming = True
        self._slots, self._worker, self._to_pool = workstation.slots, worker, to_pool
        self._claimer = Claimer(workstation)
        self._inbox: queue.SimpleQueue[RunResult | None] = queue.SimpleQueue()
        self._claimed: queue.SimpleQueue[Execution | None] = queue.SimpleQueue()
        self._waiting: list[Execution] = []  # one entry for each `submit --wait` that is under way
        self._threads = 0  # of the pool that have become slots
        self._results: list[RunResult] = []
        self._bad: list[tuple[float, RunResult]] = []  # that could not be stored, and when to try again
        self._bad_queues: dict[Queue, float] = {}  # the same for lanes that could not be claimed from
        self._inherited = inherited  # runs that the last worker with this name may have begun
        self._rung = self._stopping_jobs = self._busy = False
        self._audit_at = 0.0

    def notify(self, targets: Collection[str]) -> None:
        if not self._claimer.dealer.targets.isdisjoint(targets):
            self._rung = True
            self.wake()

    def wake(self) -> None:
        self._inbox.put(None)

    @contextmanager
    def lend_slot(self, execution: Execution) -> Iterator[None]:
        """Lets another job use the slot of one that waits for an order, since that order may need it."""
        self._waiting.append(execution)
        self.notify(self._claimer.dealer.targets)
        try:
            yield
        finally:
            self._waiting.remove(execution)

    def stop_jobs(self) -> None:
        """Also those whose claim is under way."""
        self._stopping_jobs = True
        for execution in self.executions.copy().values():
            execution.stop(RunState.LOST, f"Workstation {self._worker.name} was shut down while the job ran")

    def run(self) -> None:
        """Returns once it has stopped claiming and every result is stored."""
        lease = self._worker.lease
        while self.claiming or self.executions or (lease.in_doubt and lease.running):
            self._collect()
            try:
                prepare_statements()
                if not lease.running:
                    continue  # the name may be another worker's by now, and so may the word on its runs
                if lease.in_doubt:
                    self._reconcile()
                self._finish_and_claim()
                if monotonic() >= self._audit_at:
                    self._audit()
            except OUTAGE as error:
                lease.doubt()  # the commit may have gone through
                outage.wait_out(error)
        for _ in range(self._threads):
            self._claimed.put(None)

    def _collect(self) -> None:
        with suppress(queue.Empty):
            item = self._inbox.get(timeout=LOOK_EVERY)
            until = monotonic() + LINGER
            while True:
                if item:
                    self._results.append(item)
                lingers = self._busy and 0 < len(self._results) < min(WORTH_A_COMMIT, len(self.executions) // 2)
                item = self._inbox.get(lingers, max(until - monotonic(), 0))
        self._busy = len(self._results) > 1
        while self._bad and self._bad[0][0] < monotonic():
            self._results.append(self._bad.pop(0)[1])

    def _free(self, finishing: int) -> int:
        """Returns how many runs may be claimed once `finishing` results are stored."""
        lease = self._worker.lease
        if not self.claiming or not lease.running or lease.in_doubt:
            return 0
        busy = len(self.executions) - len(self._bad) - len(self._waiting_jobs()) - finishing
        return max(self._slots - busy, 0)

    def _waiting_jobs(self) -> set[Execution]:
        if not self._waiting:
            return set()
        running = self.executions.keys() - {result.run for result in self._results}
        return {each for each in self._waiting.copy() if each.assignment.run in running}

    def _hold_back_callers(self) -> None:
        """Keeps the number of waiting jobs bounded, while the orders that they wait for still get slots."""
        if len(waiting := self._waiting_jobs()) >= self._slots + EXTRA_WAITING_JOBS:
            callers = {each.assignment.order.workflow for each in waiting}
            self._claimer.dealer.queues = {
                each for each in self._claimer.dealer.queues if each.workflow_id not in callers
            }

    def _finish_and_claim(self) -> None:
        rung, self._rung = self._rung, False
        queued = (self._free(len(self._results)) > 0 or rung) and self._claimer.look(again=rung)
        if self._bad_queues:
            self._bad_queues = {each: until for each, until in self._bad_queues.items() if until > monotonic()}
            self._claimer.dealer.queues -= self._bad_queues.keys()
        self._hold_back_callers()
        if not (self._results or (queued and self._claimer.dealer.queues and self._free(0) > 0)):
            return
        try:
            self._hand_in(self._results, self._free(len(self._results)))
        except OUTAGE:
            raise
        except Exception:
            self._find_the_fault()

    def _find_the_fault(self) -> None:
        """Takes the exchange apart, so that a bad row holds up only its own result or lane."""
        for result in each_or_alone(self._results, lambda part: self._hand_in(part, free=0)):
            self._results.remove(result)
            self._bad.append((monotonic() + RETRY_BAD_AFTER, result))
        self._claimer.look(again=True)
        for each in self._claimer.dealer.queues - self._bad_queues.keys():
            if each_or_alone([each], self._claim_from):
                self._bad_queues[each] = monotonic() + RETRY_BAD_AFTER

    def _claim_from(self, queues: Sequence[Queue]) -> None:
        self._claimer.dealer.queues = set(queues)
        self._hand_in([], self._free(0))

    def _hand_in(self, results: Sequence[RunResult], free: int) -> None:
        assignments = self._claimer.finish_and_claim(results, free)
        for result in results:
            del self.executions[result.run]
        self._results = [each for each in self._results if each.run in self.executions]
        self._start(assignments)
        if results and self._claimer.dealer.queues and self._free(0) > 0:
            self.wake()  # the lanes whose turn it was had too little

    def _start(self, assignments: Sequence[Assignment]) -> None:
        for assignment in assignments:
            execution = self.executions[assignment.run] = Execution(assignment, self._worker)
            if self._stopping_jobs:
                self.stop_jobs()
            self._claimed.put(execution)
            if self._threads < len(self.executions):
                self._threads += 1
                self._to_pool(self._be_a_slot)

    def _be_a_slot(self) -> None:
        while execution := self._claimed.get():
            self._inbox.put(execution.run())

    def _reconcile(self) -> None:
        """After a lapse or an outage: kills what has gone on without this worker, before anything else starts."""
        lease, worker = self._worker.lease, self._worker
        doubts = lease.doubts
        alive = {run: each for run, each in self.executions.items() if each.may_be_taken_back}
        kept: set[int] = set()
        each_or_alone(list(alive), lambda runs: kept.update(take_back(lease.token, runs)))
        for run in alive.keys() - kept:
            alive[run].stop(RunState.LOST, f"Killed when {worker.name} came back: the order had gone on", at_once=True)
        self._audit()
        lease.settle(doubts)

    def _audit(self) -> None:
        """Starts the runs that are this workstation's, though no news of their claim arrived.

        Also now and then without a cause: a commit can land after its connection has broken, or its worker has gone.
        """
        known = {*self.executions, *self._inherited}
        each_or_alone(["unclaimed runs"], lambda _: self._start(self._claimer.unclaimed(known)))
        self._audit_at = monotonic() + AUDIT_EVERY

    def pass_on_stop_requests(self) -> None:
        """For the clock's thread."""
        if watched := {run: each for run, each in self.executions.copy().items() if each.may_be_taken_back}:
            for run, state in states_of_stopped_or_lost(watched).items():
                if state == RunState.RUNNING:
                    watched[run].stop(RunState.CANCELLED, "Stopped by an operator")
                elif state == RunState.LOST and watched[run].may_be_taken_back:
                    self._worker.lease.doubt()
