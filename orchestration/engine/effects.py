"""What the engine asks its caller to do."""

from msgspec import Struct

from .events import Event
from .state import Failure, RestartData, State

# Keys of an order's own timers. A job's delay has its step's key, which never starts with `#`.
START, DEADLINE, RETRY, SPAWN, DEFER = "#start", "#deadline", "#retry", "#spawn", "#defer"


class Effect(Struct, frozen=True):
    pass


class RunContext(Struct, omit_defaults=True, frozen=True):
    """What a job is told about its place in the order."""

    date: str
    tries: tuple[int, int | None] | None = None  # this try and the most, inside a retry block
    return_code: int = 0
    restart: RestartData | None = None
    failed_job: str = ""
    failed_code: int | None = None
    source: str | None = None  # the workflow that defines a recovery job, if it is another


class StartRun(Effect, frozen=True):
    step: str
    job: str
    target: str  # a workstation or pool; empty where the context's `source` decides
    context: RunContext
    avoid: str = ""
    recovery: bool = False
    first: bool = False  # nothing of the order has run yet


class Suppress(Effect, frozen=True):
    step: str
    job: str


class StopRuns(Effect, frozen=True):
    """Takes ready runs off the queue and, with `kill`, stops running ones."""

    kill: bool


class Started(Effect, frozen=True):
    """Its `first` runs that are still ready no longer are, so a disabled workflow does not hold them."""


class StartTimer(Effect, frozen=True):
    key: str
    seconds: float


class DropTimer(Effect, frozen=True):
    key: str | None  # None for all of them


class Spawn(Effect, frozen=True):
    branch: str
    state: State
    variables: dict[str, str]


class TellChildren(Effect, frozen=True):
    event: Event


class LeaveLine(Effect, frozen=True):
    """It is out of the serial line that it was in, if any. Its turn says whether it joins another."""


class SaveVariables(Effect, frozen=True):
    pass


class ListFailures(Effect, frozen=True):
    failures: list[Failure]


class UnlistFailures(Effect, frozen=True):
    pass


class DisableWorkflow(Effect, frozen=True):
    job: str


class Note(Effect, frozen=True):
    """A line for the order's history."""

    message: str
    actor: str = ""


class Raise(Effect, frozen=True):
    type: str  # error, warning, recovered or success
    text: str = ""
    job: str = ""
    run: int | None = None
    final: bool = False
    failure: Failure | None = None
