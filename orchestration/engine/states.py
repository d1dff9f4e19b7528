"""The one table of what an operator may do in each state."""

from collections.abc import Collection

from orchestration.states import OrderState as OrderState
from orchestration.states import Outcome as Outcome
from orchestration.states import Phase as Phase
from orchestration.states import RunState as RunState

FINAL = frozenset({OrderState.FINISHED, OrderState.CANCELLED})
OPEN = frozenset(OrderState) - FINAL
FAILED_RUN = frozenset({RunState.ABEND, RunState.FAIL, RunState.LOST})

LEGAL: dict[str, frozenset[OrderState]] = {
    "resume": frozenset({OrderState.FAILED, OrderState.SUSPENDED}),
    "suspend": OPEN - {OrderState.SUSPENDED},
    "cancel": OPEN,
    "resubmit": FINAL,
}


def objection(action: str, state: str, allowed: Collection[str] = ()) -> str:
    """Says why `action` does not fit `state`, or returns "" if it does. `allowed` stands in for its row of `LEGAL`."""
    allowed = allowed or LEGAL[action]
    if state in allowed:
        return ""
    *others, last = (each for each in OrderState if each in allowed)
    wanted = f"{', '.join(others)} or {last}" if others else last
    return f"It is {state}, and {action} needs an order that is {wanted}."
