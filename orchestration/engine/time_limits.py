"""Works out when latest starts and `finish_by` times come, and keeps one wait for the next of them.

`latest_starts` decides what happens when one has passed. Moments are seconds since 1970.
"""

from collections.abc import Iterator
from datetime import date
from math import inf

from orchestration.language import ClockTime, Stream

from .graph import Node
from .state import Order, Stage, State, StepState, StepStatus, TimeLimits
from .transition import Transition
from .waits import WaitKind


def of(state: State) -> TimeLimits:
    state.time_limits = state.time_limits or TimeLimits()
    return state.time_limits


def of_child(parent: State) -> TimeLimits | None:
    """What a person has lifted for an order is also lifted for its children."""
    lifted_until = parent.time_limits.lifted_until if parent.time_limits else 0
    return TimeLimits(lifted_until=lifted_until) if lifted_until else None


def now(order: Order) -> float:
    """A wait that has ended shows that its time has come, even if this worker's clock is a little behind."""
    return max(order.now(), of(order.state).checked_until)


def moment_of(order: Order, limit: float | ClockTime, counted_from: float) -> float:
    if isinstance(limit, ClockTime):
        return order.calendar().moment_of(limit, date.fromisoformat(order.date)).timestamp()
    return counted_from + limit


def latest_start_of(order: Order, node: Node) -> float | None:
    """Returns the moment of a stream job's own `latest_start`."""
    limit = node.place and node.place.latest_start
    return moment_of(order, limit, of(order.state).stream_began) if limit else None


def finish_by_of(order: Order, node: Node) -> float | None:
    limit = node.place and node.place.finish_by
    return moment_of(order, limit, of(order.state).stream_began) if limit else None


def binding_latest_starts(order: Order, node: Node) -> list[float]:
    """Returns the job's and the order's latest start, unless `if_late: run` makes it a mere warning."""
    own = latest_start_of(order, node) if node.place and node.place.if_late != "run" else None
    orders = of(order.state).latest_start if order.graph.workflow.if_late != "run" else None
    return [moment for moment in (own, orders) if moment is not None]


def has_passed(order: Order, moment: float | None) -> bool:
    return moment is not None and of(order.state).lifted_until < moment <= now(order)


def awaits_first_run(order: Order, node: Node, step_state: StepState) -> bool:
    """A latest start does not keep a job that has failed from running again. Each repeat is a start of its own."""
    if step_state.stage in (Stage.DONE, Stage.FAILED, Stage.SUPPR):
        return False
    if step_state.repeats:
        return step_state.repeats.is_pending
    return step_state.run is None and not step_state.has_failed and node.job not in order.state.failed_jobs


def last_moment_to_start(order: Order, node: Node, step_state: StepState) -> float | None:
    """Returns when it is too late for the step's next run, or None if it never is."""
    if not awaits_first_run(order, node, step_state):
        return None
    lifted_until = of(order.state).lifted_until
    return min((moment for moment in binding_latest_starts(order, node) if moment > lifted_until), default=None)


def is_too_late(order: Order, node: Node, step_state: StepState) -> bool:
    return has_passed(order, last_moment_to_start(order, node, step_state))


def current_stream(order: Order) -> Node | None:
    node, has_begun = order.graph.nodes.get(order.state.at), order.state.step_status is not StepStatus.BEFORE
    return node if node and has_begun and isinstance(node.step, Stream) else None


def stream_entered(transition: Transition, stream: Node) -> None:
    if transition.order.graph.has_time_limits:
        limits = of(transition.state)
        limits.stream_began, limits.checked_until = now(transition.order), 0
        wait_for_next(transition, stream)


def wait_for_next(transition: Transition, stream: Node | None) -> None:
    order, limits = transition.order, of(transition.state)
    checked_until = max(limits.checked_until, limits.lifted_until)
    limits.next_check = min((each for each in _moments(order, stream) if each > checked_until), default=None)
    if limits.next_check is None:
        transition.end_wait(WaitKind.TIME_LIMIT)
    else:
        transition.start_wait(WaitKind.TIME_LIMIT, max(limits.next_check - order.now(), 0))


def check_no_later_than(transition: Transition, moment: float) -> None:
    """No worker takes a run after its latest start, so a check must come then, even if a calendar has moved it."""
    if moment < (of(transition.state).next_check or inf):
        wait_for_next(transition, current_stream(transition.order))


def _moments(order: Order, stream: Node | None) -> Iterator[float]:
    moments = [of(order.state).latest_start]
    for member in stream.arms["jobs"] if stream else ():
        moments += [latest_start_of(order, member), finish_by_of(order, member)]
    return (moment for moment in moments if moment is not None)
