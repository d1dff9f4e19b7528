"""What the engine asks its caller to do."""

from msgspec import Struct

from orchestration.language import ClockTime

from .events import Cancel, ParentResumed, Suspend
from .history import Entry
from .needs import UnitsRequest
from .state import Failure, RestartData, State
from .waits import WaitKind


class RunContext(Struct, omit_defaults=True, frozen=True):
    """What a job is told about its place in the order."""

    date: str
    tries: tuple[int, int | None] | None = None  # Inside a `retry`, these are this try and the most allowed.
    return_code: int = 0
    restart: RestartData | None = None
    failed_job: str = ""
    failed_code: int | None = None
    source: str | None = None  # If a recovery job is another workflow's, this names that workflow.
    resources: tuple[str, ...] = ()  # It runs under these, so a hold on any of them keeps it from starting.
    passed_breaker: int = 0  # See `State.passed_breaker`.
    latest_start: float | None = None  # No worker takes it from its queue after this moment.


class StartRun(Struct, frozen=True):
    step: str
    job: str
    target: str  # This is a workstation or a pool. It is empty where the context's `source` decides.
    context: RunContext
    avoid: str = ""
    recovery: bool = False
    first: bool = False  # Nothing of the order has run yet.


class Suppress(Struct, frozen=True):
    step: str
    job: str


class StopRuns(Struct, frozen=True):
    """Takes ready runs off the queue and, with `kill`, stops running ones."""

    kill: bool


class Started(Struct, frozen=True):
    """The order has begun, so disabling its workflow must not hold back its other ready runs."""


class StartWait(Struct, frozen=True):
    """Replaces an earlier wait of this kind and step."""

    kind: WaitKind
    seconds: float | None = None  # This is None for a wait that has no due time.
    step: str = ""
    resource: str = ""  # This names what is waited for, unless the kind and the order say so already.
    clock_time: ClockTime | None = None  # This stands in place of `seconds`, within the order's business day.
    request: UnitsRequest | None = None  # A wait for units has this.


class EndWait(Struct, frozen=True):
    kind: WaitKind
    step: str = ""


class EndAllWaits(Struct, frozen=True):
    pass


class Spawn(Struct, frozen=True):
    """Makes a child order. It gets its parent's variables, with these changes; None removes a variable."""

    branch: str
    state: State
    variable_changes: dict[str, str | None]


class StartCall(Struct, frozen=True):
    """Makes a child order on the newest version of another workflow, or else answers with `CallRefused`."""

    workflow: str
    state: State
    variables: dict[str, str]


class TellChildren(Struct, frozen=True):
    event: Suspend | Cancel | ParentResumed


class LeaveLine(Struct, frozen=True):
    """If the order is at the head of a serial line, the next one there may go."""


class PostEvent(Struct, frozen=True):
    name: str


class OfferUnits(Struct, frozen=True):
    """The order's use of resources has changed, so a waiter may get its units now."""


class LetChildrenOn(Struct, frozen=True):
    """The order has its units again, so the children that waited for that may go on."""


class SaveVariables(Struct, frozen=True):
    pass


class ListFailures(Struct, frozen=True):
    failures: list[Failure]


class UnlistFailures(Struct, frozen=True):
    pass


class DisableWorkflow(Struct, frozen=True):
    job: str


class Record(Struct, frozen=True):
    """Adds an entry to the order's history."""

    entry: Entry
    actor: str = ""


class Raise(Struct, frozen=True):
    """Raises a notification."""

    type: str  # This is error, warning, recovered, success or approval.
    text: str = ""
    job: str = ""
    run: int | None = None
    final: bool = False
    failure: Failure | None = None
    missed_deadline: bool = False


Effect = (
    StartRun
    | Suppress
    | StopRuns
    | Started
    | StartWait
    | EndWait
    | EndAllWaits
    | Spawn
    | StartCall
    | TellChildren
    | LeaveLine
    | OfferUnits
    | LetChildrenOn
    | PostEvent
    | SaveVariables
    | ListFailures
    | UnlistFailures
    | DisableWorkflow
    | Record
    | Raise
)
