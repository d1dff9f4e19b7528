"""What can happen to an order."""

from enum import Enum, auto

from msgspec import Struct

from .graph import StepGraph
from .state import RestartData
from .states import OrderState, Outcome, RunState
from .waits import WaitKind


class Created(Struct, frozen=True):
    wait: float = 0  # Its start time is this many seconds ahead.
    at: str = ""  # This is the label of the step to start at.
    priority: int | None = None  # With None, it is the workflow's. A child has its parent's.
    deferred: bool = False  # The transaction is full, so the order is to start nothing in it.
    held: bool = False  # Its workflow is disabled, but a call or a trigger must not be lost.
    past_deadline: bool = False  # A person submits it after its clock deadline, which then raises nothing.
    by_hand: bool = False  # A person submits it, so the latest starts that have passed by then do not bind it.
    schedule: int | None = None  # This is the position of the schedule that starts it.


class RunEnded(Struct, frozen=True):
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
    may_be_alive: bool = False  # It was declared lost, and its own worker has not said so.


class RunWithdrawn(Struct, frozen=True):
    """A ready run was taken off the queue before any worker had it."""

    step: str


class RunReturned(Struct, frozen=True):
    """A lost run's worker is back, and whatever was to replace the run has been withdrawn."""

    step: str
    run: int


class RunKnownDead(Struct, frozen=True):
    """No process is left of a lost run that has kept units of resources."""

    step: str


class PriorityChanged(Struct, frozen=True):
    priority: int


class WaitOver(Struct, frozen=True):
    kind: WaitKind
    step: str = ""  # This is empty for a wait of the whole order.


class StartTrial(Struct, frozen=True):
    """This step waits behind a circuit breaker, and is let through as its rule's trial."""

    step: str


class ConditionMet(Struct, frozen=True):
    key: str  # See `waits.condition_key`.
    by_order: int | None = None
    found: str = ""  # This is the files' paths, a command's output, or why the condition does not apply.


class ConditionBroken(Struct, frozen=True):
    """The condition can never be met, so its step fails."""

    key: str
    text: str


class Release(Struct, frozen=True):
    """Lets the order past the `wait` of this step or, without one, past each `wait` that holds it now."""

    step: str = ""
    reason: str = ""
    actor: str = ""


class Approve(Struct, frozen=True):
    step: str = ""  # This is the key of the approval's wait.
    actor: str = ""
    reason: str = ""


class Reject(Struct, frozen=True):
    step: str
    actor: str
    reason: str = ""


class Defer(Struct, frozen=True):
    """The caller's transaction is full, so the order is to start nothing until a later one."""


class WorkflowDisabled(Struct, frozen=True):
    """An order that has not started waits until its workflow is enabled."""


class ChildChanged(Struct, frozen=True):
    part: str
    branch: str
    before: OrderState
    after: OrderState
    outcome: Outcome | None
    cancelled: bool  # An operator cancelled the child, or one of its own children.
    returned: dict[str, str] = {}
    cause: str = ""  # This says why it did not succeed.
    stalled: int = 0  # This is 1 if the child has become stalled, and -1 if it has ceased to be.
    resting: int = 0  # This is counted in the same way.
    changed_by: list[str] = []  # If a person has changed the child, these are its `State.submitters`.


class CallRefused(Struct, frozen=True):
    """No callee was made, since its workflow is gone or does not fit the call."""

    cause: str


class Suspend(Struct, frozen=True):
    kill: bool = False


class Cancel(Struct, frozen=True):
    kill: bool = True


class BreakerPass(Enum):
    """Which circuit breakers a resumed order gets past."""

    OPEN_ONES = auto()  # A person has decided in view of these. One that opens later holds the order back.
    ALL = auto()  # A rule's trial gets past any, until one of its jobs has succeeded.
    NONE = auto()


class Resume(Struct, frozen=True):
    at: str = ""
    skip: bool = False
    variables: dict[str, str] = {}
    fresh: bool = False
    graph: StepGraph | None = None  # This is the version to go on with.
    age: float = 0  # The start time was this many seconds ago. A new version's deadline counts from then.
    only: tuple[str, ...] = ()  # In a stream, only the failed jobs with these step keys are run again or skipped.
    passes: BreakerPass = BreakerPass.OPEN_ONES
    actor: str = ""


class ParentResumed(Struct, frozen=True):
    fresh: bool = False


class Confirm(Struct, frozen=True):
    step: str
    run: int


class Rerun(Struct, frozen=True):
    step: str
    run: int


Event = (
    Created
    | RunEnded
    | RunWithdrawn
    | RunReturned
    | RunKnownDead
    | PriorityChanged
    | WaitOver
    | ConditionMet
    | ConditionBroken
    | Release
    | Approve
    | Reject
    | StartTrial
    | Defer
    | WorkflowDisabled
    | ChildChanged
    | CallRefused
    | Suspend
    | Cancel
    | Resume
    | ParentResumed
    | Confirm
    | Rerun
)
