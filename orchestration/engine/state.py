"""What the engine remembers of an order. It is stored as JSON, so a field may be added but never renamed."""

from collections.abc import Sequence
from enum import StrEnum
from sys import maxsize

from msgspec import Struct, field

from .graph import END, Node, StepGraph
from .states import OrderState, Outcome, Phase, RunState
from .waits import PENDING, WaitKind

UNLIMITED = -1  # the places for children that have no limit of their own, and need only their parent to have a place


class Failure(Struct, omit_defaults=True, frozen=True):
    step: str
    phase: Phase
    text: str  # the line that names the cause
    job: str = ""
    run: int | None = None
    code: int | None = None
    what: str = ""  # how the run ended, such as "exit 3"


class RestartData(Struct, omit_defaults=True, frozen=True):
    """What an unsuccessful run leaves for its restart."""

    checkpoint: str | None = None
    checkpoint_at: str | None = None
    active: dict[str, str] = {}


class NextRun(Struct, omit_defaults=True, frozen=True):
    """Which run a step starts next, and where."""

    recovery: bool = False
    pin: str = ""
    avoid: str = ""


class Stage(StrEnum):
    IDLE = "idle"
    PARKED = "parked"  # would start, were the order free to
    RUN = "run"
    DELAY = "delay"
    DONE = "done"
    FAILED = "failed"
    SUPPR = "suppr"


class LostRun(Struct, frozen=True):
    """What taking a lost run back has to restore."""

    run: int
    launch: NextRun
    reruns: int


class StepState(Struct, omit_defaults=True, rename={"restart_data": "memory"}):
    """How far one job step, or one branch of a fork, has come."""

    stage: Stage = Stage.IDLE
    launch: NextRun = NextRun()
    reruns: int = 0
    # The job's own last run; recovery jobs leave these alone.
    run: int | None = None
    result: RunState | None = None
    code: int | None = None
    workstation: str = ""
    restart_data: RestartData | None = None
    troubled: bool = False  # in a stream: it has failed since it last succeeded
    failure: Failure | None = None
    loss: LostRun | None = None
    # In a stream: how many of its dependencies are met, and how many are false.
    met: int = 0
    false: int = 0
    tentative: bool = False  # started by them, and judged again for as long as it has not run


class ChildCounts(Struct, omit_defaults=True):
    """The children of the fork or for_each that the order stands at."""

    total: int
    spawned: int = 0
    kept: int = 0  # among so many first branches, those that succeeded before are not made again
    moving: int = 0
    failed: int = 0
    suspended: int = 0
    bad: int = 0  # left with a failed outcome
    first_bad: str = ""
    cancelled: bool = False
    fresh: bool = False  # of the resume that the children were last told of

    @property
    def open(self) -> int:
        return self.moving + self.failed + self.suspended

    @property
    def judged(self) -> int:
        """How many first branches have a track that is up to date; a new version may add some to a whole fork."""
        return maxsize if self.spawned == self.total else max(self.spawned, self.kept)


class StepStatus(StrEnum):
    """How the order stands towards the step at its position."""

    BEFORE = "before"
    INSIDE = "inside"
    RETRYING = "retrying"
    FAILED = "failed"


# The stored JSON has older names for some fields.
_STORED_NAMES = {
    "step_status": "stand",
    "step_states": "tracks",
    "children": "fan",
}


class State(Struct, omit_defaults=True, rename=_STORED_NAMES):
    at: str = END
    step_status: StepStatus = StepStatus.BEFORE
    outcome: Outcome | None = None
    message: str = ""  # of a finish step
    failure: Failure | None = None

    waits: set[WaitKind] = field(default_factory=set)  # These are the whole order's; a step's is in its stage.
    started: bool = False  # A run has ended, or a child has been made.
    suspended: bool = False
    cancelled: bool = False
    kill: bool = False  # whether the suspension or cancellation stops running jobs
    places: int = 0  # the max_parallel that it is under, or UNLIMITED; 0 for none
    has_place: bool = False

    runs: int = 0  # ready or running
    parked: list[str] = field(default_factory=list)
    step_states: dict[str, StepState] = field(default_factory=dict)  # the current job's, and those with a memory
    troubled: set[str] = field(default_factory=set)  # jobs that have failed since they last succeeded
    tries: dict[str, int] = field(default_factory=dict)  # by retry block, once past the first
    retrying: str = ""  # the block whose delay is running
    return_code: int = 0

    busy: int = 0  # members of the current stream that are under way
    broken: int = 0  # and those that have failed
    last_stream: str = ""  # the step that ran last, if it is a stream
    children: ChildCounts | None = None

    # Only children have these.
    home: str = ""
    part: str = ""  # the key of this branch's track in the parent
    joins_if_failed: bool = False
    child_cancelled: bool = False
    outer_try: tuple[int, int | None] | None = None

    @property
    def has_open_children(self) -> bool:
        return bool(self.children and self.children.open)

    @property
    def pending(self) -> bool:
        return not PENDING.isdisjoint(self.waits)

    @property
    def shown(self) -> OrderState:
        if self.outcome:
            return OrderState.CANCELLED if self.cancelled else OrderState.FINISHED
        if self.runs:
            return OrderState.RUNNING
        if self.cancelled or (self.children and self.children.moving):
            return OrderState.WAITING
        if self.suspended:
            return OrderState.SUSPENDED
        if self.step_status is StepStatus.FAILED:
            return OrderState.FAILED
        return OrderState.PENDING if self.pending else OrderState.WAITING


class Order:
    """An order as the engine sees it.

    Variables and the tracks of streams and forks can be large, so they stand beside the state. A subclass may
    fetch them on demand, which keeps an event's cost in proportion to what it touches.
    """

    def __init__(self, graph: StepGraph, state: State, date: str, variables: dict[str, str] | None = None) -> None:
        self.graph, self.state, self.date = graph, state, date
        self.known_variables = variables
        self.known_parts: dict[str, StepState] = {}

    @property
    def variables(self) -> dict[str, str]:
        if self.known_variables is None:
            self.known_variables = self.fetch_variables()
        return self.known_variables

    def parts(self, keys: Sequence[str]) -> list[StepState]:
        if missing := [key for key in keys if key not in self.known_parts]:
            found = self.fetch_parts(missing)
            self.known_parts |= {key: found.get(key) or StepState() for key in missing}
        return [self.known_parts[key] for key in keys]

    def step_state(self, node: Node) -> StepState:
        if node.stream:
            return self.parts([node.key])[0]
        if node.key not in self.state.step_states:
            self.state.step_states[node.key] = StepState()
        return self.state.step_states[node.key]

    def members(self, stream: Node) -> list[tuple[Node, StepState]]:
        nodes = stream.arms["jobs"]
        return list(zip(nodes, self.parts([node.key for node in nodes]), strict=True))

    def fetch_variables(self) -> dict[str, str]:
        return {}

    def fetch_parts(self, keys: list[str]) -> dict[str, StepState]:
        return {}
