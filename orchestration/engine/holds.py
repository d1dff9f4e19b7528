"""What holds and circuit breakers mean to one order. `Order.hold_on` knows which of them are in force."""

from . import history
from .effects import StartRun
from .events import BreakerPass
from .transition import Transition
from .waits import HeldBy, WaitKind

PASSES_ALL = 2**62  # No breaker has an id as high as this.


def hold_on(transition: Transition, start: StartRun) -> HeldBy | None:
    """Returns what keeps this run from being made, and notes it in the history."""
    order = transition.order
    held = order.hold_on(start.job, start.context.resources, start.context.source)
    if held is None or (order.rehearsal and order.rehearsal.holds_are_over):
        return None
    if held.kind is WaitKind.HOLD:
        transition.record(history.WaitsForHold(start.job, held.id, held.label))
    else:
        transition.record(history.WaitsForBreaker(start.job, held.label))
    return held


def let_past_breakers(transition: Transition, passes: BreakerPass) -> None:
    if passes is BreakerPass.OPEN_ONES:
        transition.state.passed_breaker = transition.order.newest_breaker()
    else:
        transition.state.passed_breaker = PASSES_ALL if passes is BreakerPass.ALL else 0


def end_trial(transition: Transition) -> None:
    """Something in the order has succeeded. If it was a rule's trial, it is an ordinary order from here on."""
    if transition.state.passed_breaker == PASSES_ALL:
        transition.state.passed_breaker = 0
