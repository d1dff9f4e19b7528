"""The thread that stores the results of finished jobs together, and claims the next runs in the same transaction."""

import queue
import threading
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from time import monotonic

from django.conf import settings

from orchestration.engine.states import RunState
from orchestration.models import Workstation
from orchestration.operations import unprocessable
from orchestration.operations.claim_ahead import AHEAD_FOR
from orchestration.operations.claims import Assignment, Claimer
from orchestration.operations.isolation import OUTAGE, each_or_alone, is_outage
from orchestration.operations.results import RunResult, take_back
from orchestration.store import prepare_statements
from orchestration.store.changes import ChangeDetector
from orchestration.store.queues import Queue
from orchestration.store.runs import states_of_stopped_or_lost
from orchestration.store.slots import NO_PAUSE, Pause

from . import outage, progress
from .jobs.context import WorkerContext
from .jobs.execution import Execution
from .slots import Launch, Slots

# How often, in seconds, an idle worker polls for work that no wake-up announced.
POLL_EVERY = 0.5 if settings.BROKER_URL else 0.015
LONGEST_IDLE_WAIT = 0.5
FIND_UNCONFIRMED_EVERY = 5
RUNNING_JOBS = "storing results and claiming runs"
RETRY_FAULTY_AFTER = 30
# Most of a commit's cost is fixed. So while results come quickly, we wait this long for a batch of this size.
BATCH_WAIT, BATCH_SIZE = 0.001, 3
# A job in `submit --wait` keeps its process. When this many more wait than there are slots, their workflows pause.
EXTRA_WAITING_JOBS = 100


class Dispatcher:
    def __init__(
        self,
        workstation: Workstation,
        worker: WorkerContext,
        executions: dict[int, Execution],
        launch: Launch,
        inherited: Collection[int],
    ) -> None:
        """`inherited` are the runs that the last worker with this name may have begun. They are never started."""
        self.executions = executions  # A run is here from its claim until its result is stored.
        self.claiming = True
        self._worker, self._inherited = worker, inherited
        self._claimer = Claimer(workstation)
        self._changes = ChangeDetector()
        self._inbox: queue.SimpleQueue[RunResult | None] = queue.SimpleQueue()  # None only wakes the thread.
        self._slots = Slots(workstation.slots, launch, self._inbox.put)
        self._waiting: list[tuple[Execution, int]] = []  # Each `submit --wait` has its job and its order here.
        self._results: list[RunResult] = []
        # These are the results that could not be stored and the queues that could not be claimed from, with the
        # time of their next try.
        self._faulty_results: list[tuple[float, RunResult]] = []
        self._faulty_queues: dict[Queue, float] = {}
        self._notified = self._stopping_jobs = self._results_come_quickly = False
        self._find_unconfirmed_at = 0.0
        self._claiming_thread: int | None = None  # It is set while results are stored and runs are claimed.

    def notify(self, targets: Collection[str]) -> None:
        # The dealer knows the queues that its own commit has filled, but not which runs a waiting job needs.
        is_own_commit = threading.get_ident() == self._claiming_thread and not self._waiting
        if not is_own_commit and not self._claimer.dealer.targets.isdisjoint(targets):
            self._notified = True
            self.wake()

    def wake(self) -> None:
        self._inbox.put(None)

    @contextmanager
    def lend_slot(self, execution: Execution, awaited_order: int) -> Iterator[None]:
        """Lets another job use the slot of one that waits for an order, since that order may need it."""
        self._waiting.append((execution, awaited_order))
        self.notify(self._claimer.dealer.targets)
        try:
            yield
        finally:
            self._waiting.remove((execution, awaited_order))

    def stop_jobs(self) -> None:
        """Stops the running jobs, and also those whose claim is still being committed."""
        self._stopping_jobs = True
        for execution in self.executions.copy().values():
            execution.stop(RunState.LOST, f"Workstation {self._worker.name} was shut down while the job ran")

    def run(self) -> None:
        """Returns once it has stopped claiming and every result is stored."""
        lease = self._worker.lease
        progress.made_by(RUNNING_JOBS)
        while self.claiming or self.executions or (lease.in_doubt and lease.running):
            try:
                self._collect_results()
                prepare_statements()
                if not lease.running:
                    continue  # Another worker may have taken over this name, and with it these runs.
                if lease.in_doubt:
                    self._reconcile()
                self._finish_and_claim()
                progress.made_by(RUNNING_JOBS)
                if monotonic() >= self._find_unconfirmed_at:
                    self._start_unconfirmed_claims()
            except OUTAGE as error:
                lease.doubt()  # The commit may have gone through.
                outage.wait_out(error)

    def _next_from_inbox(self) -> RunResult | None:
        """Returns None when it is time to look for work, although nobody has announced any."""
        if self._slots.has_waiting_runs:
            self._slots.wait_until_commit_is_needed(AHEAD_FOR)
            return None
        deadline = monotonic() + LONGEST_IDLE_WAIT
        while True:
            with suppress(queue.Empty):
                return self._inbox.get(timeout=POLL_EVERY)
            if monotonic() >= deadline or self._changes.may_have_changed():
                return None

    def _collect_results(self) -> None:
        item = self._next_from_inbox()
        self._give_back_unstarted_runs()
        with suppress(queue.Empty):
            deadline = monotonic() + BATCH_WAIT
            while True:
                if item:
                    self._results.append(item)
                batch_is_small = 0 < len(self._results) < min(BATCH_SIZE, len(self.executions) // 2)
                item = self._inbox.get(self._results_come_quickly and batch_is_small, max(deadline - monotonic(), 0))
        self._results_come_quickly = len(self._results) > 1
        while self._faulty_results and self._faulty_results[0][0] < monotonic():
            self._results.append(self._faulty_results.pop(0)[1])

    def _give_back_unstarted_runs(self) -> None:
        for execution in self._slots.begin_commit(stopping=not self.claiming):
            assignment = execution.assignment
            self._results.append(RunResult(assignment.run, assignment.order, RunState.READY))

    def _free_slots(self, finishing: int, ahead: int = 0) -> int:
        """Returns how many runs may be claimed once `finishing` results are stored, with `ahead` more than slots."""
        lease = self._worker.lease
        takes_runs = self.claiming or (self._waiting and not self._stopping_jobs)
        if not takes_runs or not lease.running or lease.in_doubt:
            return 0
        busy = len(self.executions) - len(self._faulty_results) - len(self._waiting_jobs()) - finishing
        return max(self._slots.count + ahead - busy, 0)

    def _can_claim(self) -> bool:
        return self._claimer.dealer.has_work and self._free_slots(0) > 0

    def _waiting_jobs(self) -> set[Execution]:
        if not self._waiting:
            return set()
        running = self.executions.keys() - {result.run for result in self._results}
        return {each for each, _ in self._waiting.copy() if each.assignment.run in running}

    def _pause(self) -> Pause:
        """A stopping worker pauses all workflows, and one with too many waiting jobs pauses theirs."""
        waiting = self._waiting_jobs()
        if self.claiming and len(waiting) < self._slots.count + EXTRA_WAITING_JOBS:
            return NO_PAUSE
        awaited = frozenset(order for job, order in self._waiting.copy() if job in waiting)
        if not self.claiming:
            return Pause(None, awaited)
        # An awaited order that has a waiting job itself is paused too, since it might add thousands more.
        callers = [job.assignment.order for job in waiting]
        return Pause(frozenset(each.workflow for each in callers), awaited - {each.root for each in callers})

    def _finish_and_claim(self) -> None:
        notified, self._notified = self._notified, False
        self._claimer.dealer.pause(self._pause())
        # The slot of a job in `submit --wait` is only lent, so nothing is claimed ahead beside such a job.
        ahead = 0 if self._waiting else self._claimer.ahead.allowance()
        free, most = self._free_slots(len(self._results)), self._free_slots(len(self._results), ahead)
        work_is_queued = (most > 0 or notified) and self._claimer.look(again=notified)
        if self._faulty_queues:
            self._faulty_queues = {each: until for each, until in self._faulty_queues.items() if until > monotonic()}
            self._claimer.dealer.queues -= self._faulty_queues.keys()
        if not self._results and not (work_is_queued and self._can_claim()):
            return
        try:
            self._store_and_claim(self._results, free, most)
        except Exception as error:
            if is_outage(error):
                raise
            self._isolate_the_fault()

    def _isolate_the_fault(self) -> None:
        """Retries each result and queue alone, so that a bad row holds up only its own."""
        for result in each_or_alone(
            self._results,
            lambda part: self._store_and_claim(part, free=0),
            on_failure=lambda result, error: unprocessable.announce(result.order.id, error),
        ):
            self._results.remove(result)
            self._faulty_results.append((monotonic() + RETRY_FAULTY_AFTER, result))
        self._claimer.look(again=True)
        for each in self._claimer.dealer.queues - self._faulty_queues.keys():
            if each_or_alone([each], self._claim_from):
                self._faulty_queues[each] = monotonic() + RETRY_FAULTY_AFTER

    def _claim_from(self, queues: Sequence[Queue]) -> None:
        self._claimer.dealer.queues = set(queues)
        self._store_and_claim([], self._free_slots(0))

    def _store_and_claim(self, results: Sequence[RunResult], free: int, most: int = 0) -> None:
        self._claiming_thread = threading.get_ident()
        try:
            assignments = self._claimer.finish_and_claim(results, free, most)
        finally:
            self._claiming_thread = None
        for result in results:
            del self.executions[result.run]
        self._results = [each for each in self._results if each.run in self.executions]
        self._slots.start(self._executions_for(assignments[:free]))
        self._slots.start_when_free(self._executions_for(assignments[free:]))
        if results and self._can_claim():
            self.wake()  # The queues whose turn it was did not fill the slots, so the others get theirs at once.

    def _executions_for(self, assignments: Sequence[Assignment]) -> list[Execution]:
        new = {assignment.run: Execution(assignment, self._worker) for assignment in assignments}
        self.executions.update(new)
        if new and self._stopping_jobs:
            self.stop_jobs()
        return list(new.values())

    def _reconcile(self) -> None:
        """After a lapsed lease or an outage, kills the jobs whose orders have moved on. Nothing starts before that."""
        lease, worker = self._worker.lease, self._worker
        doubts = lease.doubts
        alive = {run: each for run, each in self.executions.items() if each.may_be_taken_back}
        kept: set[int] = set()
        each_or_alone(list(alive), lambda runs: kept.update(take_back(lease.token, runs)))
        for run in alive.keys() - kept:
            alive[run].stop(RunState.LOST, f"Killed when {worker.name} came back: the order had gone on", at_once=True)
        self._start_unconfirmed_claims()
        lease.settle(doubts)

    def _start_unconfirmed_claims(self) -> None:
        """Starts the runs that the database gives to this workstation, although we never heard that their claim worked.

        This also runs regularly, since a commit can land after its connection has broken or its worker has died.
        """

        def start(_: object) -> None:
            unconfirmed = self._claimer.unclaimed({*self.executions, *self._inherited})
            self._slots.start_when_free(self._executions_for(unconfirmed))

        each_or_alone(["unconfirmed claims"], start)
        self._find_unconfirmed_at = monotonic() + FIND_UNCONFIRMED_EVERY

    def pass_on_stop_requests(self) -> None:
        """Stops the jobs that an operator has asked to stop. It is called on the periodic tasks' thread."""
        if watched := {run: each for run, each in self.executions.copy().items() if each.may_be_taken_back}:
            for run, state in states_of_stopped_or_lost(watched).items():
                if state == RunState.RUNNING:
                    watched[run].stop(RunState.CANCELLED, "Stopped by an operator")
                elif state == RunState.LOST and watched[run].may_be_taken_back:
                    self._worker.lease.doubt()
