"""What composer's text says, in HCL's own terms."""

from dataclasses import dataclass, field, replace
from datetime import date
from typing import Any, Literal, NamedTuple

from ..sources import Place


class Name(NamedTuple):
    """WORKSTATION#NAME. Either part may have folders, and the workstation may be empty."""

    workstation: str
    name: str

    @classmethod
    def parse(cls, text: str) -> "Name":
        workstation, _, name = text.rpartition("#")
        return cls(workstation.strip("/"), name.strip("/"))

    def on(self, default_workstation: str) -> "Name":
        return Name(self.workstation or default_workstation, self.name)

    @property
    def key(self) -> tuple[str, str]:
        """Composer ignores letter case in names."""
        return self.workstation.upper(), self.name.upper()

    def __str__(self) -> str:
        return f"{self.workstation}#{self.name}" if self.workstation else self.name


class Remark(NamedTuple):
    """A keyword that is read, but has nothing to stand for it."""

    place: Place
    message: str
    changes_what_runs: bool


@dataclass(frozen=True)
class Time:
    place: Place
    minutes: int  # These are counted from midnight.
    days: int = 0
    zone: str = ""
    is_absolute: bool = False  # Its day is a calendar day, and not a production day.


@dataclass(frozen=True)
class Until:
    time: Time
    action: str  # This is SUPPR, CONT or CANC.
    is_checked_once: bool = False  # JSUNTIL no longer counts once the stream's dependencies are met.


@dataclass(frozen=True)
class Days:
    """One item of an ON or EXCEPT list."""

    kind: Literal["date", "word", "rule", "group"]  # A word is a weekday, a keyword such as WORKDAYS, or a calendar.
    text: str = ""
    day: date | None = None
    offset: int = 0
    unit: str = ""  # This is DAY, WEEKDAY or WORKDAY.


@dataclass(kw_only=True)
class Part:
    """A definition, or a part of one, that has keywords."""

    place: Place
    description: str | None = None
    comments: list[str] = field(default_factory=list)
    remarks: list[Remark] = field(default_factory=list)


@dataclass(kw_only=True)
class Timed(Part):
    at: Time | None = None
    schedtime: Time | None = None
    until: Until | None = None
    deadline: Time | None = None
    every: int | None = None  # minutes
    every_end: Time | None = None


@dataclass(kw_only=True)
class RunCycle(Timed):
    is_except: bool
    name: str | None = None
    days: list[Days] = field(default_factory=list)
    free_day_rule: str | None = None  # This is FDIGNORE, FDNEXT or FDPREV.
    valid_from: date | None = None
    valid_to: date | None = None  # This day is not included.
    vartable: str | None = None


@dataclass(frozen=True)
class Follows:
    place: Place
    target: str
    matching: str | None  # This is PREVIOUS, SAMEDAY or INTERVAL.
    conditions: tuple[str, ...]


@dataclass(frozen=True)
class Need:
    place: Place
    resource: Name
    units: int


@dataclass(frozen=True)
class Opens:
    place: Place
    workstation: str
    path: str
    qualifier: str


@dataclass(frozen=True)
class Prompt:
    place: Place
    text: str
    is_name: bool = False  # The text is the name of a global prompt.


@dataclass(kw_only=True)
class Dependent(Timed):
    """What streams and their jobs can both have."""

    name: Name
    follows: list[Follows] = field(default_factory=list)
    needs: list[Need] = field(default_factory=list)
    opens: list[Opens] = field(default_factory=list)
    prompts: list[Prompt] = field(default_factory=list)
    priority: int | None = None

    @property
    def has_dependencies(self) -> bool:
        times = (self.at, self.schedtime, self.until, self.deadline, self.every)
        return any((*times, self.follows, self.needs, self.opens, self.prompts, self.priority is not None))


_DEFINING = (
    "task_type",
    "logon",
    "success_conditions",
    "other_conditions",
    "recovery",
    "same_workstation",
    "repeat_every",
    "attempts",
    "after",
    "abend_prompt",
)


@dataclass(kw_only=True)
class Job(Dependent):
    """An entry of $JOBS, or a job in a stream, which may be defined there."""

    alias: str | None = None
    command: str | None = None
    task: str | None = None  # This is JSDL, a kind of XML.
    task_type: str | None = None
    logon: str | None = None
    success_conditions: list[tuple[str, str]] = field(default_factory=list)  # Each has its name and its expression.
    other_conditions: list[tuple[str, str]] = field(default_factory=list)
    recovery: str | None = None
    same_workstation: bool | None = None
    repeat_every: int | None = None  # minutes
    attempts: int | None = None
    after: Name | None = None
    abend_prompt: str | None = None
    is_nop: bool | None = None
    kill_after: int | None = None  # minutes
    warn_after: int | None = None  # minutes
    excerpt: str = ""

    @property
    def is_definition(self) -> bool:
        return self.command is not None or self.task is not None

    def amended_by(self, statement: "Job") -> "Job":
        """A job in a stream can give a part of its definition, such as its RECOVERY, without a command."""
        given: dict[str, Any] = {name: value for name in _DEFINING if (value := getattr(statement, name))}
        return replace(self, **given) if given else self

    @property
    def lets_followers_go_on(self) -> bool:
        """Whether its followers can run although it has failed."""
        return self.recovery == "CONTINUE" or (self.after is not None and self.recovery != "RERUN")


@dataclass(kw_only=True)
class RunCycleGroup(Timed):
    name: str
    cycles: list[RunCycle] = field(default_factory=list)
    free_days: "FreeDays | None" = None
    vartable: str | None = None


class FreeDays(NamedTuple):
    calendar: str
    saturday_works: bool = False
    sunday_works: bool = False


@dataclass(kw_only=True)
class Stream(Dependent):
    jobs: list[Job] = field(default_factory=list)
    cycles: list[RunCycle] = field(default_factory=list)
    zone: str | None = None
    free_days: FreeDays | None = None
    valid_from: date | None = None
    valid_to: date | None = None
    vartable: str | None = None
    matching: str | None = None
    limit: int | None = None
    on_overlap: str | None = None
    is_draft: bool | None = None
    carries_forward: bool | None = None
    excerpt: str = ""


@dataclass(kw_only=True)
class Calendar(Part):
    name: str
    dates: frozenset[date]


@dataclass(kw_only=True)
class Resource(Part):
    name: Name
    units: int


@dataclass(kw_only=True)
class GlobalPrompt(Part):
    name: str
    text: str


@dataclass(kw_only=True)
class VariableTable(Part):
    name: str  # This is empty for $PARM.
    is_default: bool | None = None
    variables: list[tuple[str, str, Place]] = field(default_factory=list)


@dataclass(kw_only=True)
class Workstation(Part):
    name: str
    zone: str | None = None
    is_class: bool = False
    is_ignored: bool = False


Definition = Stream | Job | Calendar | Resource | GlobalPrompt | VariableTable | RunCycleGroup | Workstation
