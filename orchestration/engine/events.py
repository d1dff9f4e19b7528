"""What can happen to an order."""

from msgspec import Struct

from .graph import StepGraph
from .state import RestartData
from .states import OrderState, Outcome, RunState


class Event(Struct, frozen=True):
    pass


class Created(Event, frozen=True):
    wait: float = 0  # seconds until its start time
    at: str = ""


class RunEnded(Event, frozen=True):
    step: str
    run: int
    state: RunState
    workstation: str = ""
    code: int | None = None
    warning: bool = False
    what: str = ""
    text: str = ""
    restart_data: RestartData = RestartData()
    variables: dict[str, str] = {}


class RunWithdrawn(Event, frozen=True):
    """A ready run was taken off the queue before any worker had it."""

    step: str


class RunReturned(Event, frozen=True):
    """A lost run's worker is back, and whatever was to replace the run has been withdrawn."""

    step: str
    run: int


class TimerDue(Event, frozen=True):
    key: str


class Defer(Event, frozen=True):
    """The caller's transaction is full, so the order is to start nothing until the next one."""


class Admitted(Event, frozen=True):
    pass


class Hold(Event, frozen=True):
    """Its workflow was disabled or enabled."""

    held: bool


class ChildChanged(Event, frozen=True):
    part: str
    branch: str
    before: OrderState
    after: OrderState
    outcome: Outcome | None
    cancelled: bool  # by an operator: the child itself, or a child of its own


class Suspend(Event, frozen=True):
    kill: bool = False


class Cancel(Event, frozen=True):
    kill: bool = True


class Resume(Event, frozen=True):
    at: str = ""
    skip: bool = False
    variables: dict[str, str] = {}
    fresh: bool = False
    graph: StepGraph | None = None  # the version to go on with
    age: float = 0  # with `graph`: seconds since the order's start time


class ParentResumed(Event, frozen=True):
    fresh: bool = False


class Confirm(Event, frozen=True):
    step: str
    run: int


class Rerun(Event, frozen=True):
    step: str
    run: int
