"""The tasks for a stream."""

from orchestration.engine.state import Stage, StepState, StepStatus
from orchestration.engine.waits import WaitKind
from orchestration.language import ClockTime
from orchestration.language.calendars import ONE_DAY

from .night import OpenOrder
from .outline import Member, Stream
from .outlooks import Goal, Reason
from .tasks import Claims, Stock, Task
from .walk import NOT_BEGUN, Walk


def add_stream(walk: Walk, stream: Stream, last: Task, order: OpenOrder | None) -> Task:
    ends: list[Task] = []
    lasting, limit = [], stream.max_parallel
    place: Claims = ((Stock("a place under max_parallel", limit), 1),) if limit else ()
    for member in stream.members:
        state = order.parts.get(member.job.key, NOT_BEGUN) if order else NOT_BEGUN
        leaders = [ends[position] for position in member.follows] or [last]
        before = leaders[0] if len(leaders) == 1 else walk.task(*leaders)
        if member.repeats and member.expected and state.stage not in (Stage.DONE, Stage.SUPPR):
            lasting.append(_add_repeats(walk, member, last, order))
        if state.stage in (Stage.DONE, Stage.SUPPR) or (state.repeats and state.repeats.first_result):
            ends.append(last)
        elif state.stage is Stage.IDLE and not member.expected:
            ends.append(before)
        else:
            # A member that has begun waits for no other, even if one that it follows is run again.
            ends.append(_add_member(walk, member, before if state.stage is Stage.IDLE else last, order, place))
    followed = {position for member in stream.members for position in member.follows} if not order else ()
    return walk.task(*lasting, *(end for position, end in enumerate(ends) if position not in followed))


def _add_member(walk: Walk, member: Member, last: Task, order: OpenOrder | None, place: Claims) -> Task:
    state = order.parts.get(member.job.key, NOT_BEGUN) if order else NOT_BEGUN
    if state.stage is Stage.FAILED and order and order.state.step_status is not StepStatus.FAILED:
        last = walk.stop(Reason.FAILED, last, member.job.name)
    if member.wait:
        last = walk.wait(member.wait, last, state)
    if member.approval and not state.approved:
        last = walk.wait(member.approval, last, StepState(waits_for=state.waits_for))
    if place:
        last = walk.take(place, last, already=state.stage is Stage.RUN or state.waits_for is WaitKind.UNITS)
    last = walk.job(member.job, last, state if order else None)
    last.gives += place
    if member.finish_by and (at := _moment_of(walk, member.finish_by, order)) and at > walk.network.now:
        last.goal = Goal(walk.entry.number, at, of_wait=True)
    return last


def _add_repeats(walk: Walk, member: Member, last: Task, order: OpenOrder | None) -> Task:
    """A job that repeats keeps its stream going until it may start no more."""
    task, limit, entry = walk.task(last), member.repeats_until, walk.entry
    if limit is None:
        task.ready = entry.workflow.calendar.day_begins(entry.date + ONE_DAY).timestamp()
    elif until := _moment_of(walk, limit, order):
        task.ready = until
    elif not isinstance(limit, ClockTime):
        task.seconds = limit
    return task


def _moment_of(walk: Walk, limit: float | ClockTime, order: OpenOrder | None) -> float | None:
    """Returns None for a duration that counts from the beginning of a stream that has yet to begin."""
    if isinstance(limit, ClockTime):
        return walk.clock_limit(limit)
    return order.state.time_limits.stream_began + limit if order and order.state.time_limits else None
