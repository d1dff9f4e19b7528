"""The states that users see, and the one table of what an operator may do in each."""

from collections.abc import Collection
from enum import StrEnum


class OrderState(StrEnum):
    FAILED = "failed"
    RUNNING = "running"
    WAITING = "waiting"
    SUSPENDED = "suspended"
    PENDING = "pending"
    FINISHED = "finished"
    CANCELLED = "cancelled"


class RunState(StrEnum):
    READY = "ready"
    RUNNING = "running"
    SUCC = "succ"
    ABEND = "abend"
    FAIL = "fail"
    LOST = "lost"
    SUPPR = "suppr"
    CANCELLED = "cancelled"


class Outcome(StrEnum):
    SUCCESSFUL = "successful"
    FAILED = "failed"


class Phase(StrEnum):
    """Where a failure arose."""

    LAUNCH = "launch"
    RUN = "run"
    MACHINE = "machine"
    RECOVERY = "recovery"
    WORKFLOW = "workflow"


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
