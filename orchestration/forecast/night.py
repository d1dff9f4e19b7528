"""All that the forecast is told. Times are seconds since 1970."""

from datetime import date
from enum import Enum, auto

from msgspec import Struct, field

from orchestration.engine.state import State, StepState
from orchestration.language import Calendar, Resource

from .outline import Outline
from .usual import Usual


class Workflow(Struct):
    id: int
    name: str
    outline: Outline  # This is of its newest version.
    calendar: Calendar
    enabled: bool = True
    usual: Usual = field(default_factory=Usual)
    teams: frozenset[str] = frozenset()


class RunningJob(Struct):
    started_at: float
    workstation: str
    progress: int | None = None


class OpenOrder(Struct):
    id: int
    workflow: Workflow
    outline: Outline  # This is of the order's own version.
    date: date
    state: State
    start_at: float
    planned_start: float | None = None  # This is set if a schedule's start has become this order.
    deadline: float | None = None
    line: str = ""  # This names its serial line, if it has joined one.
    went_first: bool = False  # Its priority was raised for a deadline once, and will not be again.
    running: dict[str, RunningJob] = field(default_factory=dict)  # The keys are those of steps.
    parts: dict[str, StepState] = field(default_factory=dict)
    due: dict[tuple[str, str], float] = field(default_factory=dict)  # The key is a wait's kind and step.
    files: dict[str, str] = field(default_factory=dict)  # These are the paths that it waits for, by the wait's step.
    children: list["OpenOrder"] = field(default_factory=list)


class PlannedStart(Struct):
    workflow: Workflow
    date: date
    at: float
    deadline: float | None = None
    line: str = ""


class Result(Enum):
    """How a workflow's date stands, going by its newest order."""

    OPEN = auto()
    SUCCEEDED = auto()
    UNSUCCESSFUL = auto()
    NO_ORDER = auto()
    NOT_PLANNED = auto()  # It has no order, and its schedules leave the date out or its starts were skipped.


class Hold(Struct):
    workflow: str  # One of these two is a glob, and the other is empty.
    resource: str
    begin: float
    end: float | None
    reason: str = ""


class Workstation(Struct):
    name: str
    pools: list[str]
    slots: int
    takes_work: bool = True


class Night(Struct):
    now: float
    workflows: dict[str, Workflow]  # The keys are their names, former ones too.
    orders: list[OpenOrder] = field(default_factory=list)  # A child is found under its parent.
    starts: list[PlannedStart] = field(default_factory=list)
    # These workflows must have an order for these dates by these deadlines, and have none yet.
    expected: list[tuple[Workflow, date, float]] = field(default_factory=list)
    # The keys are a workflow's id and a date. A wait for a date that is not listed is taken to be met.
    results: dict[tuple[int, date], Result] = field(default_factory=dict)
    posted: set[tuple[str, date]] = field(default_factory=set)
    resources: dict[str, Resource] = field(default_factory=dict)
    holds: list[Hold] = field(default_factory=list)
    breakers: set[tuple[int, str]] = field(default_factory=set)  # Each is a workflow's id and a job.
    workstations: list[Workstation] = field(default_factory=list)
