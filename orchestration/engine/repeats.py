"""A stream's job with `repeat_every`. It stays busy until its last run, but its followers go by its first result."""

from datetime import UTC, datetime, timedelta

from orchestration.language import ClockTime, TimeCondition

from . import jobs, time_limits
from .graph import Node
from .state import JobResult, Order, Repeats, Stage, StepState
from .states import RunState
from .transition import Transition
from .waits import WaitKind


def first_result(step_state: StepState) -> JobResult | None:
    return step_state.repeats.first_result if step_state.repeats else None


def plan_next(transition: Transition, node: Node, step_state: StepState) -> None:
    """Has a job whose step has just been settled wait for its next repeat, unless that would come too late."""
    order, repeats = transition.order, step_state.repeats
    assert node.place
    assert node.place.repeat_every
    if not repeats or repeats.is_over or step_state.stage not in (Stage.DONE, Stage.FAILED):
        return
    repeats.last_failed = step_state.stage is Stage.FAILED
    if not repeats.last_failed:
        code = step_state.code if step_state.run else 0
        repeats.first_result = repeats.first_result or JobResult(step_state.result or RunState.SUCC, code)
    may_be_alive = repeats.last_failed and step_state.lost_run
    if may_be_alive or not repeats.has_run or order.state.cancelled or order.rehearsal:
        return
    every, now = node.place.repeat_every, time_limits.now(order)
    origin = _origin(order, node, repeats)
    due = origin + ((repeats.last_began - origin) // every + 1) * every
    if max(due, now) < _end(order, node, repeats):
        repeats.due, repeats.is_pending = due, True
        step_state.stage, step_state.waits_for, step_state.lost_run = Stage.WAITING, WaitKind.REPEAT, None
        transition.start_wait(WaitKind.REPEAT, max(due - order.now(), 0), node.key)


def time_has_come(transition: Transition, node: Node, step_state: StepState) -> None:
    """A repeat is no restart. It has no checkpoint, and all its attempts are ahead of it."""
    step_state.next_run, step_state.reruns, step_state.restart_data = jobs.OWN, 0, None
    jobs.launch(transition, node, step_state)


def stop(transition: Transition, node: Node, step_state: StepState) -> None:
    """It is too late for the repeat that was to come, so the step ends as its last run did."""
    repeats = step_state.repeats
    assert repeats
    jobs.drop_next_run(transition, node, step_state)
    repeats.is_pending, repeats.is_over = False, True
    step_state.stage = Stage.FAILED if repeats.last_failed and step_state.failure else Stage.DONE


def _origin(order: Order, node: Node, repeats: Repeats) -> float:
    """Repeats keep to the beat of the clock time that the job waits for, or else to that of its first run."""
    times = [each.time for each in (node.wait.conditions if node.wait else ()) if isinstance(each, TimeCondition)]
    moments = [time_limits.moment_of(order, each, 0) for each in times if isinstance(each, ClockTime)]
    return min(max(moments), repeats.first_began) if moments else repeats.first_began


def _end(order: Order, node: Node, repeats: Repeats) -> float:
    if latest_starts := time_limits.binding_latest_starts(order, node):
        return min(latest_starts)
    calendar = order.calendar()
    day = calendar.business_day(datetime.fromtimestamp(repeats.first_began, UTC))
    return calendar.day_begins(day + timedelta(days=1)).timestamp()
