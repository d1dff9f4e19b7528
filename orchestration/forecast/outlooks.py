"""What the forecast says. Times are seconds since 1970, and an `entry` is a position in `Forecast.outlooks`."""

from datetime import date
from enum import StrEnum

from msgspec import Struct


class Risk(StrEnum):
    ON_TIME = "on_time"
    AT_RISK = "at_risk"
    LATE = "late"


class Reason(StrEnum):
    # Nothing goes on after these until a person acts, or something outside happens.
    FAILED = "failed"
    SUSPENDED = "suspended"
    MISSING = "missing"  # An order that is needed is not there, or has ended without success.
    LATE_ARRIVAL = "late_arrival"  # A file, an event or a command is awaited.
    NO_WORKSTATION = "no_workstation"
    HOLD = "hold"
    # These pass by themselves.
    OVERRUN = "overrun"
    CLOSED = "closed"
    UNITS = "units"
    SLOTS = "slots"
    PLAN = "plan"  # Nothing has gone wrong. The work simply starts so late, or takes so long.


class Blame(Struct, frozen=True, array_like=True, gc=False):
    reason: Reason
    entry: int
    detail: str = ""
    seconds: float = 0
    open_ended: bool = False  # Nobody knows when it will be over, so the forecast assumes that it is over now.

    def outweighs(self, other: "Blame | None") -> bool:
        return other is None or (self.open_ended, self.seconds) > (other.open_ended, other.seconds)


class Goal(Struct, frozen=True, array_like=True, gc=False):
    """A deadline, of a whole order or else of a `wait` or a stream's job in it."""

    entry: int
    at: float
    of_wait: bool = False


class Slack(Struct, array_like=True, gc=False):
    """How an order stands with the deadlines on it and after it."""

    goal: Goal  # This one leaves it the least time.
    risk: Risk
    latest_start: float | None = None
    resume_by: float | None = None
    resume_goal: Goal | None = None  # Only an order that is stopped has this.


class Outlook(Struct, array_like=True):
    """What is expected of one order, which may not exist yet."""

    workflow: int
    date: date
    order: int | None = None
    planned_start: float | None = None
    listed: bool = True  # It is not, if it is only the callee of a call to come, or only inferred from a wait.
    awaited: bool = False  # It has no order, and none is on its way from a schedule or another workflow.
    deadline: float | None = None
    start: float | None = None  # This is when its next job starts.
    end: float | None = None
    earliest: tuple[float, float] | None = None  # Where only an arrival is unknown, these are both at best.
    slack: Slack | None = None
    team_slack: Slack | None = None  # This counts only the deadlines that all of its teams may see.
    blame: Blame | None = None
    at_best: bool = False
    waits_for: list[int] = []
    stopped: list[int] = []  # These orders of its family have failed or are suspended.
    usual_arrival: float | None = None
    progress: int | None = None
    held: bool = False


class Threat(Struct, array_like=True):
    """A deadline that is still ahead, and that the forecast crosses."""

    goal: Goal
    end: float
    exact: bool  # Otherwise the end cannot be sooner, but may be later.
    blame: Blame
    may_be_averted: bool = False  # It comes from queueing, and a higher priority is likely to avert it.


class Forecast(Struct, array_like=True):
    made_at: float
    outlooks: list[Outlook]
    threats: list[Threat]
    size: int  # So many tasks were worked through, which is a measure of what it cost.
