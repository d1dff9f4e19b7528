"""A stream: each member starts when its dependencies are met.

A member counts its met and false dependencies, so a result costs one visit to each direct follower.
"""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from copy import copy
from heapq import heappop, heappush
from typing import NamedTuple

from orchestration.language import Dependency

from . import checkpoints, history, jobs, repeats, time_limits, waiting
from .effects import Suppress
from .graph import Node, reach
from .state import Failure, JobResult, Order, Stage, StepState, StepStatus
from .states import Phase, RunState
from .transition import Transition

BUSY = (Stage.AT_WAIT, Stage.BLOCKED, Stage.WAITING, Stage.RUN, Stage.DELAY)
Agenda = list[tuple[int, int, Node]]  # It is a heap, so that each member is judged after all that it follows.


class Progress(NamedTuple):
    """All that the stream and a member's followers need to know of it."""

    stage: Stage
    result: RunState | None
    code: int | None
    first_result: JobResult | None  # The followers of a job that repeats go by this.


def enter(transition: Transition, stream: Node) -> None:
    clear(transition, stream)
    _judge_all(transition, stream)


def resume(transition: Transition, stream: Node, only: Collection[str] = ()) -> None:
    """Runs the members that failed again or, with `only`, those of them with these keys."""
    for node, step_state in _failed_members(transition.order, stream, only):
        jobs.begin(transition, node, step_state)
    _judge_all(transition, stream)


def skip_failed(transition: Transition, stream: Node, only: Collection[str] = ()) -> None:
    """Counts the members that failed as succeeded, and goes on with those that follow them."""
    for node, step_state in _failed_members(transition.order, stream, only):
        transition.record(history.Skipped(node.key))
        jobs.count_as_succeeded(transition, node, step_state)
    _judge_all(transition, stream)


def _failed_members(order: Order, stream: Node, only: Collection[str]) -> list[tuple[Node, StepState]]:
    failed = [(node, step_state) for node, step_state in order.members(stream) if step_state.stage is Stage.FAILED]
    return [(node, step_state) for node, step_state in failed if not only or node.key in only]


def resume_at(transition: Transition, member: Node, inside: bool) -> None:
    """Runs one member and all that follow it.

    Those that it follows count as succeeded if they are not done; coming from outside the stream, all others do.
    """
    assert member.stream
    if not inside:
        clear(transition, member.stream)
    later, earlier = reach(member, lambda node: node.followers), reach(member, lambda node: node.follows)
    for node, step_state in transition.order.members(member.stream):
        if node in later:
            jobs.clear(transition, node, step_state)
            step_state.repeats = None
            step_state.approved &= node is member
        elif (node in earlier or not inside) and step_state.stage not in (Stage.DONE, Stage.SUPPR):
            jobs.count_as_succeeded(transition, node, step_state)
    jobs.begin(transition, member, transition.order.step_state(member))
    resume(transition, member.stream)


def drop_next_run(transition: Transition, stream: Node) -> None:
    for node, step_state in transition.order.members(stream):
        if step_state.stage in BUSY:
            jobs.clear(transition, node, step_state)


def carry_over(order: Order, old: Node, new: Node) -> None:
    """Gives the members of a new version what the same jobs have reached."""
    reached = {node.job: copy(step_state) for node, step_state in order.members(old)}
    old_nodes = {node.job: node for node in old.arms["jobs"]}
    for node, _ in order.members(new):
        step_state = order.known_parts[node.key] = reached.get(node.job) or StepState()
        if step_state.wait and not waiting.same_conditions(old_nodes[node.job], node):
            step_state.wait = None
        if not (node.place and node.place.repeat_every):
            step_state.repeats = None


@contextmanager
def changing(transition: Transition, member: Node, step_state: StepState) -> Iterator[None]:
    """Updates a member's followers after the body has changed it."""
    before, agenda = _progress(member, step_state), [_entry(member)]
    yield
    if step_state.repeats:
        repeats.plan_next(transition, member, step_state)
    if transition.state.approvals and transition.state.approvals.again and member.stream:
        _judge_all(transition, member.stream)  # A rejected change has set back the jobs that were about to start.
        return
    _update_followers(transition, member, before, _progress(member, step_state), agenda)
    _judge_agenda(transition, agenda)


def failures(order: Order, stream: Node) -> list[Failure]:
    return [
        step_state.failure
        for _, step_state in order.members(stream)
        if step_state.stage is Stage.FAILED and step_state.failure
    ]


def clear(transition: Transition, stream: Node) -> None:
    checkpoints.stream_entered(transition.order, stream)
    for node, step_state in transition.order.members(stream):
        jobs.clear(transition, node, step_state)
        step_state.wait = step_state.repeats = None
        step_state.approved = False
    time_limits.stream_entered(transition, stream)


def _entry(member: Node) -> tuple[int, int, Node]:
    return member.depth, member.number, member


def _progress(member: Node, step_state: StepState) -> Progress:
    lost = step_state.stage is Stage.FAILED and step_state.lost_run  # The lost run may be its recovery job's.
    # A job that was never approved has no result to go by either, so no follower gets past its approval.
    unapproved = step_state.stage is Stage.FAILED and member.approval and not step_state.approved
    result = RunState.LOST if lost or unapproved else step_state.result
    # A job that an operator has confirmed or skipped has no run, and counts as having ended with 0.
    code = step_state.code if step_state.run else 0 if result is RunState.SUCC else None
    return Progress(step_state.stage, result, code, repeats.first_result(step_state))


def _verdict(transition: Transition, member: Node, progress: Progress, dependency: Dependency) -> bool | None:
    """Returns whether a dependency on `member` is met, or None while that is still open."""
    stage, result, code, first = progress
    if first:
        stage, result, code = Stage.DONE, first.state, first.code
    if stage is Stage.IDLE or stage in BUSY or (stage, result) == (Stage.FAILED, RunState.LOST):
        return None
    if dependency.is_conditional:
        has_state = dependency.states is None or result in dependency.states
        return has_state and (dependency.return_codes is None or code in dependency.return_codes)
    if stage is Stage.SUPPR:
        return jobs.job_of(transition, member).recovery.on_failure == "continue"
    return True if stage is Stage.DONE else None


def _judge_all(transition: Transition, stream: Node) -> None:
    state, step_states = transition.state, dict(transition.order.members(stream))
    state.at, state.step_status = stream.key, StepStatus.INSIDE
    state.busy_members = sum(step_state.stage in BUSY for step_state in step_states.values())
    state.failed_members = sum(step_state.stage is Stage.FAILED for step_state in step_states.values())
    state.held_by_wait = {node.key for node, step_state in step_states.items() if waiting.is_held_by_wait(step_state)}
    for node, step_state in step_states.items():
        verdicts = [
            _verdict(transition, leader, _progress(leader, step_states[leader]), need) for leader, need in node.follows
        ]
        step_state.met, step_state.ruled_out = verdicts.count(True), verdicts.count(False)
    _judge_agenda(transition, sorted(map(_entry, step_states)))


def _judge_agenda(transition: Transition, agenda: Agenda) -> None:
    """Judges the members on the agenda. When nothing more can run, the stream is over."""
    if transition.state.cancelled:
        return
    while agenda:
        *_, member = heappop(agenda)
        step_state = transition.order.step_state(member)
        before = _progress(member, step_state)
        _judge(transition, member, step_state)
        _update_followers(transition, member, before, _progress(member, step_state), agenda)
    if transition.state.busy_members:
        return
    if transition.state.failed_members:
        transition.fail(
            min(failures(transition.order, transition.node), key=lambda failure: failure.phase is not Phase.MACHINE)
        )
    else:
        transition.go_to(transition.node.after)


def _update_followers(transition: Transition, member: Node, before: Progress, after: Progress, agenda: Agenda) -> None:
    if before == after:
        return
    transition.state.busy_members += (after.stage in BUSY) - (before.stage in BUSY)
    transition.state.failed_members += (after.stage is Stage.FAILED) - (before.stage is Stage.FAILED)
    changed = [
        (follower, was, now)
        for follower, need in member.followers
        if (was := _verdict(transition, member, before, need)) is not (now := _verdict(transition, member, after, need))
    ]
    step_states = transition.order.parts([follower.key for follower, _, _ in changed])
    for (follower, was, now), step_state in zip(changed, step_states, strict=True):
        step_state.met += (now is True) - (was is True)
        step_state.ruled_out += (now is False) - (was is False)
        heappush(agenda, _entry(follower))


def _judge(transition: Transition, member: Node, step_state: StepState) -> None:
    met = step_state.met == len(member.follows)
    if step_state.stage in (Stage.AT_WAIT, Stage.BLOCKED, Stage.WAITING) and step_state.tentative and not met:
        jobs.clear(transition, member, step_state)
    if step_state.stage not in (Stage.IDLE, Stage.SUPPR) or step_state.too_late:
        return
    if met:
        jobs.begin(transition, member, step_state)
        step_state.tentative = True
    elif not step_state.ruled_out:
        step_state.stage, step_state.result = Stage.IDLE, None
    elif step_state.stage is Stage.IDLE:
        step_state.stage, step_state.result = Stage.SUPPR, RunState.SUPPR
        transition.emit(Suppress(member.key, member.job))
