"""The states that users see. They stand outside the engine, so that a command can offer them without loading it."""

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
