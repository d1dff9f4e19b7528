"""The states that users see, and the one table of what an operator may do in each."""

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


def actions_in(state: str) -> list[str]:
    return [action for action, states in LEGAL.items() if state in states]


def objection(action: str, state: str) -> str:
    """Why `action` does not fit `state`; empty if it does."""
    if state in LEGAL[action]:
        return ""
    *others, last = (each for each in OrderState if each in LEGAL[action])
    return f"It is {state}, and {action} needs an order that is {', '.join(others)} or {last}."
