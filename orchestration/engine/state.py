"""What the engine remembers of an order.

It is stored as JSON, so a new field needs a default. A field that is renamed keeps its stored `name`.
"""

from collections.abc import Collection, Sequence
from copy import copy, deepcopy
from enum import StrEnum
from sys import maxsize
from typing import Self

from msgspec import Struct, field

from orchestration.language.calendars import Calendar, always_open
from orchestration.language.needs import USUAL_PRIORITY

from .graph import END, Node, StepGraph
from .needs import Units
from .questions import Approvals
from .states import OrderState, Outcome, Phase, RunState
from .waits import PENDING, HeldBy, WaitKind

UNLIMITED = -1  # Children with these places have no limit of their own, and need only their parent to have a place.


class Failure(Struct, omit_defaults=True, frozen=True):
    step: str
    phase: Phase
    text: str  # This is the line that names the cause.
    job: str = ""
    run: int | None = None
    code: int | None = None
    what: str = ""  # This says how the run ended, such as "exit 3".


class RestartData(Struct, omit_defaults=True, frozen=True):
    """What an unsuccessful run leaves for its restart."""

    checkpoint: str | None = None
    checkpoint_at: str | None = None
    active: dict[str, str] = {}


class NextRun(Struct, omit_defaults=True, frozen=True):
    """Which run a step starts next, and where."""

    recovery: bool = False  # It is the recovery job's run.
    pin: str = ""  # It must run on this workstation.
    avoid: str = ""  # It should run on another workstation than this.


class Stage(StrEnum):
    IDLE = "idle"
    BLOCKED = "parked"  # The step would start, but the order is suspended or waits for something.
    WAITING = "waiting"  # The order may go on, but this step waits for its `waits_for` before it gets a run.
    AT_WAIT = "at_wait"  # Conditions of its `wait` are missing.
    RUN = "run"
    DELAY = "delay"
    DONE = "done"
    FAILED = "failed"
    SUPPR = "suppr"


class LostRun(Struct, frozen=True):
    """What the step's state goes back to if the run turns out to be alive."""

    run: int
    next_run: NextRun = field(name="launch")
    reruns: int


class WaitProgress(Struct, omit_defaults=True):
    """How far a step's `wait` has come. It lasts until the order enters the step, or its stream, anew."""

    missing: list[int]  # These are positions among its conditions.
    overdue: bool = False  # Its deadline has been announced.
    timed_out: bool = False


class JobResult(Struct, frozen=True):
    state: RunState
    code: int | None


class Repeats(Struct, omit_defaults=True):
    """How far a job with `repeat_every` has come. Moments are seconds since 1970."""

    first_began: float
    last_began: float
    due: float = 0  # This is the time of the repeat that was planned last.
    is_pending: bool = False  # No run of that repeat has ended yet.
    has_run: bool = False
    is_over: bool = False
    last_failed: bool = False
    first_result: JobResult | None = None  # This is of the first run that let its followers go on.


class TimeLimits(Struct, omit_defaults=True):
    """Only an order with a `latest_start`, `finish_by` or `repeat_every` has this. Moments are seconds since 1970."""

    latest_start: float | None = None  # This is the whole order's.
    written: str = ""  # This is that latest start as the definition has it.
    is_cut_short: bool = False  # A stream's job was left out because of it.
    lifted_until: float = 0  # A person has decided that the times up to this moment do not count.
    stream_began: float = 0
    checked_until: float = 0
    next_check: float | None = None


class StepState(Struct, omit_defaults=True):
    """How far one job step, or one branch of a fork, has come."""

    stage: Stage = Stage.IDLE
    next_run: NextRun = field(default=NextRun(), name="launch")
    reruns: int = 0
    failure: Failure | None = None
    lost_run: LostRun | None = field(default=None, name="loss")
    wait: WaitProgress | None = None
    waits_for: WaitKind | None = None  # This is set in the stage WAITING.

    # These describe the job's own last run. A recovery job leaves them alone.
    run: int | None = None
    result: RunState | None = None
    code: int | None = None
    workstation: str = ""
    restart_data: RestartData | None = field(default=None, name="memory")

    returned: dict[str, str] = {}  # A child that succeeded has set these, of the variables that its step `returns`.
    changed_by_hand: bool = False  # A person has changed that child's variables or version.

    # Only the members of a stream have these.
    approved: bool = False  # This lasts until the order enters the stream anew, or goes back to an earlier job.
    has_failed: bool = field(default=False, name="troubled")  # It has failed since it last succeeded.
    met: int = 0  # So many of its dependencies are met.
    ruled_out: int = field(default=0, name="false")  # So many have turned out false.
    tentative: bool = False  # Its dependencies started it, and they are checked again until it has run.
    too_late: bool = False  # It was left out because of a latest start.
    repeats: Repeats | None = None


class ChildCounts(Struct, omit_defaults=True):
    """The children of the fork, for_each or call that the order stands at."""

    total: int
    spawned: int = 0
    kept: int = 0  # Among so many first branches, those that succeeded before a resume are not made again.
    moving: int = 0
    failed: int = 0
    suspended: int = 0
    resting: int = 0  # So many of the moving ones have no use for their parent's units; see `Units.resting`.
    stalled: int = 0  # So many hold on to units of resources, so their parent must keep its own.
    unsuccessful: int = field(default=0, name="bad")  # These have ended with a failed outcome.
    first_unsuccessful: str = field(default="", name="first_bad")
    cancelled: bool = False  # An operator has cancelled one of them.
    fresh: bool = False  # The last resume that the children were told of had this option.

    @property
    def open(self) -> int:
        return self.moving + self.failed + self.suspended

    @property
    def with_known_result(self) -> int:
        """How many first branches have an up-to-date `StepState`. A new version may add branches to a whole fork."""
        return maxsize if self.spawned == self.total else max(self.spawned, self.kept)


class StepStatus(StrEnum):
    """How far the order has come with the step at its position."""

    BEFORE = "before"
    INSIDE = "inside"
    RETRYING = "retrying"
    FAILED = "failed"


class State(Struct, omit_defaults=True):
    at: str = END  # This is the key of the step where the order stands.
    step_status: StepStatus = field(default=StepStatus.BEFORE, name="stand")
    outcome: Outcome | None = None
    message: str = ""  # A `finish` step gave this.
    failure: Failure | None = None

    waits: set[WaitKind] = field(default_factory=set)  # These are the whole order's; a step's is in its stage.
    started: bool = False  # A run has ended, or a child has been made.
    suspended: bool = False
    cancelled: bool = False
    kill: bool = False  # The suspension or cancellation stops running jobs.
    places: int = 0  # This is the max_parallel that it is under, or UNLIMITED, or 0 for none.
    has_place: bool = False
    priority: int = USUAL_PRIORITY
    units: Units | None = None
    backfill: int = 0  # This is the id of the backfill that has led to it. No limit at a clock time applies then.
    passed_breaker: int = 0  # Since a resume, the circuit breakers up to this id do not hold back its jobs.

    time_limits: TimeLimits | None = None
    schedule_deadline: str = ""  # This is the deadline of its schedule, if that has one of its own.

    # These submitted it, or an order that led to it, or changed its variables or version. They may not approve it.
    submitters: list[str] = field(default_factory=list)
    changed_by_hand: bool = False
    approvals: Approvals | None = None

    runs: int = 0  # So many of its runs are ready or running.
    blocked: list[str] = field(default_factory=list, name="parked")  # These steps start as soon as the order may.
    held_by_wait: set[str] = field(default_factory=set)  # These steps are at their `wait`, or have failed there.
    # This has the state of the current job step, and of those that keep a checkpoint.
    step_states: dict[str, StepState] = field(default_factory=dict, name="tracks")
    failed_jobs: set[str] = field(default_factory=set, name="troubled")  # They have failed since they last succeeded.
    tries: dict[str, int] = field(default_factory=dict)  # Each retry block that is past its first try has an entry.
    retrying: str = ""  # This is the retry block whose delay is running.
    return_code: int = 0

    # These count the members of the stream that the order stands at.
    busy_members: int = field(default=0, name="busy")
    failed_members: int = field(default=0, name="broken")
    queued_members: list[str] = field(default_factory=list)  # These wait under its `max_parallel`, the next one first.
    last_stream: str = ""  # This is the step that ran last, if that is a stream.
    children: ChildCounts | None = field(default=None, name="fan")

    # Only children have these. A callee runs all steps of its own workflow, so it has a `part` but no `branch_key`.
    branch_key: str = field(default="", name="home")  # This says which steps it runs; see `Node.branch_key`.
    part: str = ""  # Under this key its parent keeps the branch's `StepState`.
    joins_if_failed: bool = False
    child_cancelled: bool = False
    outer_try: tuple[int, int | None] | None = None  # This is the try of a retry block around its fork.
    returns: list[str] = field(default_factory=list)  # Its parent wants these variables back.
    returned: list[str] = field(default_factory=list)  # It has set these among them.
    under_callers_limit: bool = False  # It is a callee, and may work only while its caller has a place.
    awaits_caller: bool = False  # It must see its caller have a place before it asks for one of its own workflow.

    @property
    def has_open_children(self) -> bool:
        return bool(self.children and self.children.open)

    @property
    def stalled(self) -> bool:
        """Whether it, or a descendant, holds on to units of resources while it waits for a person or another order."""
        return self.units.stalled if self.units else bool(self.children and self.children.stalled)

    @property
    def resting(self) -> bool:
        return bool(self.units and self.units.resting)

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


class Rehearsal(Struct):
    """A preview gives this to its copy of an order, to steer the engine and to see where it goes."""

    assumed: dict[str, bool]  # The conditions of these `if` steps are not worked out, but taken to be so.
    entered: list[Node] = []  # The engine adds each step that it enters.
    holds_are_over: bool = False  # The order has waited for a hold or a breaker, and meets no other.


class Order:
    """An order as the engine sees it.

    Variables and the step states of streams and forks can be large, so they stand beside the state. A subclass may
    fetch them on demand, which keeps an event's cost in proportion to what it touches.
    """

    rehearsal: Rehearsal | None = None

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
        """Returns the states of these members of a stream, or branches of a fork."""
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

    def priority_of(self, step: str) -> int:
        """Returns the priority of a step's runs. One that a person has given to the order outranks the job's own."""
        node = self.graph.nodes.get(step)
        own = node.place.priority if node and node.place else None
        return own if own is not None and self.state.priority == self.graph.workflow.priority else self.state.priority

    def members(self, stream: Node) -> list[tuple[Node, StepState]]:
        nodes = stream.arms["jobs"]
        return list(zip(nodes, self.parts([node.key for node in nodes]), strict=True))

    def copy_for(self, rehearsal: Rehearsal) -> Self:
        """Returns a copy that the engine can change without any effect on this order."""
        twin = copy(self)
        twin.state, twin.known_parts = deepcopy(self.state), deepcopy(self.known_parts)
        twin.known_variables, twin.rehearsal = copy(self.known_variables), rehearsal
        return twin

    def hold_on(self, job: str, resources: Collection[str] = (), source: str | None = None) -> HeldBy | None:
        """Returns what keeps this job from starting under these resources. See `RunContext` for `source`."""
        return None

    def newest_breaker(self) -> int:
        """Returns the highest id among the circuit breakers that are open, or 0."""
        return 0

    def now(self) -> float:
        """Returns the seconds since 1970. The engine asks only for an order with `TimeLimits`."""
        return 0

    def calendar(self) -> Calendar:
        """Returns what gives the order its business day."""
        return always_open("UTC")

    def fetch_variables(self) -> dict[str, str]:
        return {}

    def fetch_parts(self, keys: list[str]) -> dict[str, StepState]:
        return {}
