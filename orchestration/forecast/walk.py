"""The tasks for single jobs and waits, and for the places and units that they need."""

from orchestration.engine.needs import Amounts
from orchestration.engine.state import StepState
from orchestration.engine.states import OrderState
from orchestration.engine.waits import WaitKind, condition_key
from orchestration.language import ClockTime, TimeCondition

from .network import MOST_TASKS_A_WORKFLOW, Link, Network
from .night import OpenOrder, RunningJob
from .outline import Approval, Job, Wait
from .outlooks import Blame, Goal, Reason
from .tasks import Claims, Doubt, Entry, Task

OVERRUN_GOES_ON_FOR = 0.1  # A job that is past its usual time is expected to need this share of its time so far.
LEAST_PROGRESS = 10  # A smaller percentage says little about when a job will end.
NOT_BEGUN = StepState()


class Walk:
    """Goes through the steps of an order, or of one branch. Each method takes the task before, and returns the last."""

    def __init__(
        self, network: Network, entry: Entry, order: OpenOrder | None = None, under: tuple[str, ...] = ()
    ) -> None:
        self.network, self.entry, self.order = network, entry, order
        self.under = under  # It stands in blocks that hold these resources.
        self.usual = entry.workflow.usual
        self.place: Claims = ()
        self.has_place = self.has_left = False
        self.task_limit = len(network.tasks) + MOST_TASKS_A_WORKFLOW - network.tasks_made[entry.workflow.id]

    def task(self, *leaders: Task) -> Task:
        return self.network.add_task(self.entry.number, *leaders)

    def unknown(self, *leaders: Task) -> Task:
        task = self.task(*leaders)
        task.doubt = Doubt.DURATION
        return task

    def left_to_a_person(self, last: Task, reason: Reason, detail: str) -> Task:
        task = self.task(last)
        task.doubt, task.trouble = Doubt.ARRIVAL, Blame(reason, self.entry.number, detail, open_ended=True)
        return task

    def stop_and_delay(self, last: Task) -> Task:
        """Adds what keeps the whole order where it stands."""
        assert self.order
        state, due = self.order.state, self.order.due
        if state.suspended:
            last = self.stop(Reason.SUSPENDED, last)
        elif state.shown is OrderState.FAILED:
            last = self.stop(Reason.FAILED, last, state.failure.job if state.failure else "")
        if WaitKind.DISABLED_WORKFLOW in state.waits:
            last = self.left_to_a_person(last, Reason.HOLD, "its workflow is disabled")
        if state.approvals and state.approvals.again:
            last = self.left_to_a_person(last, Reason.LATE_ARRIVAL, "another approval")
        for kind in (WaitKind.START_TIME, WaitKind.RETRY_DELAY):
            if (kind, "") in due:
                last = self.task(last)
                last.ready = due[kind, ""]
        return last

    def stop(self, reason: Reason, last: Task, job: str = "") -> Task:
        assert self.order
        task = self.task(last)
        task.trouble = Blame(reason, self.entry.number, job, open_ended=True)
        task.ready = self.network.trial.resume_at.get(self.order.id, 0)
        entry: Entry | None = self.entry
        while entry:
            entry.stops.append(task)
            entry.outlook.stopped.append(self.order.id)
            entry = entry.caller
        return task

    def use_places(self, key: object, capacity: int) -> None:
        self.place = ((self.network.stock(key, "a place under max_parallel", capacity), 1),)
        if self.order and self.order.state.has_place:
            self.has_place = True
            self.place[0][0].used += 1

    def with_place(self, last: Task) -> Task:
        if self.place and not self.has_place:
            self.has_place, last = True, self.take(self.place, last)
        return last

    def give_up_place(self, last: Task) -> Task:
        if self.has_place:
            self.has_place, last = False, self.task(last)
            last.gives = self.place
        return last

    def take(self, claims: Claims, last: Task, already: bool = False) -> Task:
        if already:
            for stock, amount in claims:
                stock.used += amount
            return last
        task = self.task(last)
        task.takes = claims
        return task

    def take_units(self, needs: Amounts, last: Task, already: bool) -> tuple[Task, Claims]:
        claims = self.network.claims(needs)
        task = self.take(claims, last, already)
        if not already:
            task.passes, task.pauses = bool(self.under), self.network.closed_times(needs)
            if holds := self.network.held_times(self.entry.workflow, (*self.under, *needs)):
                task.pauses = tuple(sorted(task.pauses + holds))
        return task, claims

    def job(self, job: Job, last: Task, state: StepState | None = None) -> Task:
        """`state` is given if the order has come to the job."""
        network, entry, order = self.network, self.entry, self.order if state else None
        claims: Claims = ()
        if order and (WaitKind.RERUN_DELAY, job.key) in order.due:
            last = self.task(last)
            last.ready = order.due[WaitKind.RERUN_DELAY, job.key]
        if job.needs:
            already = bool(order and order.state.units and job.key in order.state.units.jobs)
            last, claims = self.take_units(job.needs, last, already)
        seconds = self.usual.seconds_of(job)
        if network.night.breakers and (entry.workflow.id, job.name) in network.night.breakers:
            last = self.left_to_a_person(last, Reason.HOLD, "a circuit breaker is open")
        doubt = Doubt.DURATION if seconds is None else Doubt.NONE
        task = Task(len(network.tasks), entry.number, seconds or 0, doubt, job.target, gives=claims)
        network.tasks.append(task)
        entry.jobs.append(task)
        if entry.awaited_jobs is not None:
            entry.awaited_jobs.setdefault(job.name, task)
        if order and job.key in order.running:
            self.already_running(task, job, order.running[job.key])
            return self.task(last, task)
        last.lead(task)
        if network.night.holds:
            task.pauses = network.held_times(entry.workflow, (*self.under, *(job.needs or ())))
        return task

    def already_running(self, task: Task, job: Job, run: RunningJob) -> None:
        usual, so_far = task.seconds, max(self.network.now - run.started_at, 0)
        has_usual, self.entry.outlook.progress = task.doubt is Doubt.NONE, run.progress
        if run.progress and run.progress >= LEAST_PROGRESS:
            left, task.doubt = so_far * (100 - run.progress) / run.progress, Doubt.NONE
        elif has_usual:
            left = usual - so_far if so_far < usual else OVERRUN_GOES_ON_FOR * so_far
        else:
            left = 0
        if has_usual and so_far + left > usual:
            task.trouble = Blame(Reason.OVERRUN, self.entry.number, job.name, so_far + left - usual)
        task.seconds, task.target, task.workstation = left, "", run.workstation

    def wait(self, wait: Wait, last: Task, state: StepState | None) -> Task:
        network, order, progress = self.network, self.order, state.wait if state else None
        due = order.due if order and progress else {}
        parts = []
        for index in progress.missing if progress else range(len(wait.conditions)):
            condition, task = wait.conditions[index], self.task(last)
            parts.append(task)
            if isinstance(condition, Approval):
                is_asked = bool(state and state.waits_for is WaitKind.APPROVAL)
                network.links.append(Link(task, condition, is_asked, condition.summary))
            elif not isinstance(condition, TimeCondition):
                path = order.files.get(condition_key(wait.key, index)) if order and progress else None
                network.links.append(
                    Link(task, condition, bool(progress), f"the file {path}" if path else condition.summary)
                )
            elif isinstance(condition.time, ClockTime):
                task.ready = network.moment(self.entry.workflow.calendar, condition.time, self.entry.date)
            elif (key := (WaitKind.TIME, condition_key(wait.key, index))) in due:
                task.ready = due[key]
            else:
                task.seconds = condition.time
        if not parts:
            return last
        over = self.task(*parts)
        deadline = due.get((WaitKind.WAIT_DEADLINE, wait.key))
        if not progress and isinstance(wait.deadline, ClockTime):
            deadline = self.clock_limit(wait.deadline)
        if deadline and deadline > network.now:
            over.goal = Goal(self.entry.number, deadline, of_wait=True)
        return over

    def clock_limit(self, limit: ClockTime) -> float | None:
        is_backfill = self.order and self.order.state.backfill
        return None if is_backfill else self.network.moment(self.entry.workflow.calendar, limit, self.entry.date)
