"""Turns what an order has left to do into tasks. Every job is expected to succeed."""

from collections.abc import Sequence
from datetime import date
from typing import assert_never

from orchestration.engine.graph import END
from orchestration.engine.needs import WHOLE_ORDER, Amounts
from orchestration.engine.state import Stage, StepStatus
from orchestration.engine.waits import WaitKind
from orchestration.language import ClockTime

from .network import Network
from .night import OpenOrder, Workflow
from .outline import Block, Callee, Choice, Fork, Job, Leave, Loop, Path, Post, Step, Stream, Wait, every_step, path_to
from .outlooks import Outlook
from .streams import add_stream
from .tasks import Claims, Entry, Task
from .walk import NOT_BEGUN, Walk

_INSIDE = (StepStatus.INSIDE, StepStatus.FAILED)


def add_open_order(network: Network, order: OpenOrder, caller: Entry | None = None) -> Entry:
    outlook = Outlook(order.workflow.id, order.date, order.id, order.planned_start, deadline=order.deadline)
    entry = network.add_entry(order.workflow, outlook, order.start_at, order.state.priority, order.went_first)
    entry.caller, entry.has_started = caller, order.state.started or bool(order.running)
    _StepWalk(network, entry, order).whole_order(order.line)
    return entry


def add_order_to_come(
    network: Network, workflow: Workflow, day: date, start_at: float, line: str = "", caller: Entry | None = None
) -> Entry:
    """Adds an order that does not exist yet. The caller ties the entry's `begin` to whatever it waits for."""
    outline, outlook = workflow.outline, Outlook(workflow.id, day)
    entry = network.add_entry(workflow, outlook, start_at, caller.priority if caller else outline.priority)
    entry.caller = caller
    if isinstance(outline.deadline, ClockTime):
        outlook.deadline = network.moment(workflow.calendar, outline.deadline, day)
    else:
        entry.relative_deadline = outline.deadline
    _StepWalk(network, entry).whole_order(line)
    return entry


class _StepWalk(Walk):
    """Adds the steps that hold other steps."""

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
        walk = _StepWalk(self.network, self.entry, child, self.under)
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
                return add_stream(self, step, self.with_place(last), order)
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

    def likely_arm(self, choice: Choice) -> str:
        """Returns the usual arm. Without a history, it prefers one that stays in the workflow, then the longer."""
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
            if not (order and order.parts.get(f"{fork.key}/{name}", NOT_BEGUN).stage is Stage.DONE)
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
