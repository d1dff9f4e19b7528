"""Turns what an order has left to do into tasks. Every job is expected to succeed."""

from collections.abc import Sequence
from datetime import date
from typing import assert_never

from orchestration.engine.graph import END
from orchestration.engine.needs import WHOLE_ORDER, Amounts
from orchestration.engine.state import Stage, StepState, StepStatus
from orchestration.engine.states import OrderState
from orchestration.engine.waits import WaitKind, condition_key
from orchestration.language import ClockTime, TimeCondition
from orchestration.language.calendars import ONE_DAY

from .network import MOST_TASKS_A_WORKFLOW, Link, Network
from .night import OpenOrder, RunningJob, Workflow
from .outline import (
    Approval,
    Block,
    Callee,
    Choice,
    Fork,
    Job,
    Leave,
    Loop,
    Member,
    Path,
    Post,
    Step,
    Stream,
    Wait,
    every_step,
    path_to,
)
from .outlooks import Blame, Goal, Outlook, Reason
from .tasks import Claims, Doubt, Entry, Stock, Task

OVERRUN_GOES_ON_FOR = 0.1  # A job that is past its usual time is expected to need this share of its time so far.
LEAST_PROGRESS = 10  # A smaller percentage says little about when a job will end.
_NOT_BEGUN = StepState()


def add_open_order(network: Network, order: OpenOrder, caller: Entry | None = None) -> Entry:
    outlook = Outlook(order.workflow.id, order.date, order.id, order.planned_start, deadline=order.deadline)
    entry = network.add_entry(order.workflow, outlook, order.start_at, order.state.priority, order.went_first)
    entry.caller, entry.has_started = caller, order.state.started or bool(order.running)
    _Walk(network, entry, order).whole_order(order.line)
    return entry


def add_order_to_come(
    network: Network, workflow: Workflow, day: date, start_at: float, line: str = "", caller: Entry | None = None
) -> Entry:
    """The caller says what its `begin` waits for."""
    outline, outlook = workflow.outline, Outlook(workflow.id, day)
    entry = network.add_entry(workflow, outlook, start_at, caller.priority if caller else outline.priority)
    entry.caller = caller
    if isinstance(outline.deadline, ClockTime):
        outlook.deadline = network.moment(workflow.calendar, outline.deadline, day)
    else:
        entry.relative_deadline = outline.deadline
    _Walk(network, entry).whole_order(line)
    return entry


class _Walk:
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

    def whole_order(self, line: str) -> None:
        network, entry, order = self.network, self.entry, self.order
        outline, first_task = order.outline if order else entry.workflow.outline, len(network.tasks)
        last = self.stop_and_delay(entry.begin) if order else entry.begin
        turn: Claims = ()
        if outline.serial:
            turn = ((network.stock(("line", entry.workflow.id, line), "its serial line", 1), 1),)
            is_head = bool(order and order.state.waits.isdisjoint((WaitKind.SERIAL_LINE, WaitKind.START_TIME)))
            last = entry.turn = self.take(turn, last, already=is_head)
        if outline.max_parallel:
            self.use_places(("places", entry.workflow.id), outline.max_parallel)
        last = self.holding(WHOLE_ORDER, outline.needs, outline.steps, self.position(outline.steps), last)
        last.lead(entry.end)
        entry.end.gives = turn + (self.place if self.has_place else ())
        network.tasks_made[entry.workflow.id] += len(network.tasks) - first_task

    def branch(self, steps: list[Step], last: Task, child: OpenOrder | None, loop: Loop | None = None) -> Task:
        walk = _Walk(self.network, self.entry, child, self.under)
        walk.task_limit = self.task_limit
        if loop and loop.max_parallel:
            walk.use_places(("places of", last.number), loop.max_parallel)
        last = walk.steps(steps, walk.position(steps), walk.stop_and_delay(last) if child else last)
        return walk.give_up_place(last)

    def position(self, steps: list[Step]) -> Path:
        if not self.order:
            return ()
        state = self.order.state
        key = state.retrying if state.step_status is StepStatus.RETRYING else state.at
        return ((len(steps), ""),) if key == END else path_to(steps, key)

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

    # Places and units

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

    def holding(self, key: str, needs: Amounts | None, steps: list[Step], path: Path, last: Task) -> Task:
        if not needs:
            return self.steps(steps, path, last)
        units = self.order.state.units if self.order and path else None
        already = bool(units and any(need.step == key for need in units.held))
        last, claims = self.take_units(needs, self.with_place(last), already)
        outside, self.under = self.under, (*self.under, *needs)
        last = self.task(self.steps(steps, path, last))
        last.gives, self.under = claims, outside
        if already and self.entry.stops:
            self.network.kept.append((last, claims))
        return last

    # Steps

    def steps(self, steps: Sequence[Step], path: Path, last: Task) -> Task:
        """`path` leads to where the order stands. It is empty for steps that lie ahead."""
        if len(self.network.tasks) > self.task_limit and not path:
            return self.unknown(last)
        for step in steps[path[0][0] :] if path else steps:
            if self.has_left:
                break
            last, path = self.step(step, path, last), ()
        return last

    def step(self, step: Step, path: Path, last: Task) -> Task:
        # This is the order if it is in the middle of this very step.
        order = self.order if path and self.order and self.order.state.step_status in _INSIDE else None
        state = order.state.step_states.get(step.key) if order else None
        match step:
            case Job():
                return self.job(step, self.with_place(last), state)
            case Wait():
                last = last if self.under else self.give_up_place(last)
                return self.wait(step, last, state)
            case Stream():
                return self.stream(step, self.with_place(last), order)
            case Block():
                arm = path[0][1] if path[1:] else "steps"
                return self.holding(step.key, step.needs, step.arms[arm], path[1:], last)
            case Choice():
                return self.steps(step.arms[path[0][1] if path[1:] else self.likely_arm(step)], path[1:], last)
            case Fork():
                return self.fork(step, self.with_place(last), order)
            case Loop():
                return self.loop(step, self.task(self.with_place(last)), order)
            case Callee():
                return self.call(step, self.with_place(last), order)
            case Post():
                return self.post(step, last)
            case Leave():
                self.has_left = True
                return last if step.successful else self.unknown(last)
            case _:
                assert_never(step)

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
        seconds = self.usual.seconds.get(job.name, job.usually)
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

    def stream(self, stream: Stream, last: Task, order: OpenOrder | None) -> Task:
        ends: list[Task] = []
        lasting, limit = [], stream.max_parallel
        place: Claims = ((Stock("a place under max_parallel", limit), 1),) if limit else ()
        for member in stream.members:
            state = order.parts.get(member.job.key, _NOT_BEGUN) if order else _NOT_BEGUN
            leaders = [ends[position] for position in member.follows] or [last]
            before = leaders[0] if len(leaders) == 1 else self.task(*leaders)
            if member.repeats and member.expected and state.stage not in (Stage.DONE, Stage.SUPPR):
                lasting.append(self.repeats(member, last, order))
            if state.stage in (Stage.DONE, Stage.SUPPR) or (state.repeats and state.repeats.first_result):
                ends.append(last)
            elif state.stage is Stage.IDLE and not member.expected:
                ends.append(before)
            else:
                # A member that has begun waits for no other, even if one that it follows is run again.
                ends.append(self.member(member, before if state.stage is Stage.IDLE else last, order, place))
        followed = {position for member in stream.members for position in member.follows} if not order else ()
        return self.task(*lasting, *(end for position, end in enumerate(ends) if position not in followed))

    def member(self, member: Member, last: Task, order: OpenOrder | None, place: Claims) -> Task:
        state = order.parts.get(member.job.key, _NOT_BEGUN) if order else _NOT_BEGUN
        if state.stage is Stage.FAILED and order and order.state.step_status is not StepStatus.FAILED:
            last = self.stop(Reason.FAILED, last, member.job.name)
        if member.wait:
            last = self.wait(member.wait, last, state)
        if member.approval and not state.approved:
            last = self.wait(member.approval, last, StepState(waits_for=state.waits_for))
        if place:
            last = self.take(place, last, already=state.stage is Stage.RUN or state.waits_for is WaitKind.UNITS)
        last = self.job(member.job, last, state if order else None)
        last.gives += place
        if member.finish_by and (at := self.limit_in_stream(member.finish_by, order)) and at > self.network.now:
            last.goal = Goal(self.entry.number, at, of_wait=True)
        return last

    def repeats(self, member: Member, last: Task, order: OpenOrder | None) -> Task:
        """A job that repeats keeps its stream going until it may start no more."""
        task, limit, entry = self.task(last), member.repeats_until, self.entry
        if limit is None:
            task.ready = entry.workflow.calendar.day_begins(entry.date + ONE_DAY).timestamp()
        elif until := self.limit_in_stream(limit, order):
            task.ready = until
        elif not isinstance(limit, ClockTime):
            task.seconds = limit
        return task

    def limit_in_stream(self, limit: float | ClockTime, order: OpenOrder | None) -> float | None:
        """Returns None for a duration that counts from the beginning of a stream that has yet to begin."""
        if isinstance(limit, ClockTime):
            return self.clock_limit(limit)
        return order.state.time_limits.stream_began + limit if order and order.state.time_limits else None

    def clock_limit(self, limit: ClockTime) -> float | None:
        is_backfill = self.order and self.order.state.backfill
        return None if is_backfill else self.network.moment(self.entry.workflow.calendar, limit, self.entry.date)

    def likely_arm(self, choice: Choice) -> str:
        """Without a history it is the arm that does not leave the workflow, or else the longer."""
        if (then_taken := self.usual.then_taken.get(choice.key)) is not None:
            return "then" if then_taken else "else"

        def weight(name: str) -> tuple[bool, float]:
            arm = choice.arms[name]
            seconds = [self.usual.seconds_of(step) for step in every_step(arm) if isinstance(step, Job)]
            goes_on = not any(isinstance(step, Leave) for step in arm)
            return goes_on, sum(float("inf") if each is None else each for each in seconds)

        return max(choice.arms, key=weight)

    def fork(self, fork: Fork, last: Task, order: OpenOrder | None) -> Task:
        children = {child.state.part: child for child in order.children} if order else {}
        ends = [
            self.branch(steps, last, children.get(f"{fork.key}/{name}"))
            for name, steps in fork.arms.items()
            if not (order and order.parts.get(f"{fork.key}/{name}", _NOT_BEGUN).stage is Stage.DONE)
        ]
        return self.task(last, *ends)

    def loop(self, loop: Loop, last: Task, order: OpenOrder | None) -> Task:
        children, counts = (order.children, order.state.children) if order else ([], None)
        width = self.usual.width_of(loop)
        if counts:
            to_repeat = 0 if counts.open else counts.unsuccessful
            width = counts.total - counts.spawned + counts.open + to_repeat
        ends = [self.branch(loop.arms["steps"], last, child, loop) for child in children]
        if width is None:
            return self.unknown(last)
        for _ in range(width - len(children)):
            ends.append(self.branch(loop.arms["steps"], last, None, loop))
            if len(self.network.tasks) > self.task_limit:
                return self.unknown(*ends)
        return self.task(last, *ends)

    def call(self, call: Callee, last: Task, order: OpenOrder | None) -> Task:
        network, entry = self.network, self.entry
        if order and order.children:
            callee = add_open_order(network, order.children[0], entry)
        elif (workflow := network.night.workflows.get(call.workflow)) and workflow.enabled:
            callee = add_order_to_come(network, workflow, entry.date, entry.start_at, caller=entry)
            callee.outlook.listed = False
            last.lead(callee.begin)
        else:
            return self.unknown(last)
        entry.outlook.waits_for.append(callee.number)
        entry.jobs += callee.jobs[:1]
        return self.task(last, callee.end)

    def post(self, post: Post, last: Task) -> Task:
        """Of several orders that post an event, the one that starts first is expected to do so first."""
        task, key = self.task(last), (post.event, self.entry.date)
        other = self.network.posts.get(key)
        if other is None or self.network.entries[other.entry].start_at > self.entry.start_at:
            self.network.posts[key] = task
        return task


_INSIDE = (StepStatus.INSIDE, StepStatus.FAILED)
