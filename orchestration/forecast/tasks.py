"""The network that the forecast works on. A task is a job, a wait, or a point at which paths part or meet.

A task's leaders must end before it starts, and its followers wait for it. Its critical path is the chain of leaders
that decided when it starts.
"""

from datetime import date
from enum import IntEnum
from math import inf

from msgspec import Struct

from .night import Workflow
from .outlooks import Blame, Goal, Outlook, Reason


class Doubt(IntEnum):
    """What is not known about a task, or about those before it."""

    NONE = 0
    ARRIVAL = 1  # Nobody knows when something will come. The times are right if it comes at once.
    DURATION = 2  # Nobody knows how long some work takes, so the times are only lower bounds.


class Pause(Struct, frozen=True, order=True):
    """A time in which a task cannot start."""

    begin: float
    end: float  # This is infinite for a hold that lasts until a person ends it.
    reason: Reason
    detail: str


class Stock(Struct, eq=False):
    """Something with a capacity: a resource, a serial line, or the places under a `max_parallel`."""

    name: str
    capacity: int
    used: int = 0
    waiters: list[tuple[bool, int, int]] = []  # This heap has `not passes`, the negative priority and the task.


Claims = tuple[tuple[Stock, int], ...]


class Task(Struct, eq=False):
    number: int
    entry: int
    seconds: float = 0
    doubt: Doubt = Doubt.NONE
    target: str = ""  # It needs a slot of this workstation or pool.
    pauses: tuple[Pause, ...] = ()
    ready: float = 0  # It starts no sooner. The simulation raises this as its leaders end.
    trouble: Blame | None = None
    workstation: str = ""  # It has a slot there.
    takes: Claims = ()  # It takes these units when it starts.
    gives: Claims = ()  # It gives these units back when it ends.
    passes: bool = False  # Its order holds other units, so it goes ahead of those who wait for the same.
    goal: Goal | None = None  # This deadline applies to its end.
    followers: list["Task"] = []
    leaders: int = 0  # So many of those that it follows have not ended.
    # The simulation sets these.
    start: float = inf
    origin: int = -1  # Its critical path begins in this entry, if that is not its own.
    doubt_before: Doubt = Doubt.NONE
    blame: Blame | None = None  # This is the gravest cause of delay on its critical path.
    assumes: Blame | None = None  # This is a delay before it whose end nobody knows, and which counts as over now.
    # The backward pass sets these.
    latest: float = inf
    latest_goal: Goal | None = None
    latest_known: bool = True

    def lead(self, follower: "Task") -> None:
        self.followers.append(follower)
        follower.leaders += 1

    @property
    def end(self) -> float:
        return self.start + self.seconds

    @property
    def doubt_after(self) -> Doubt:
        return max(self.doubt, self.doubt_before)


class Entry(Struct, eq=False):
    """One order in the network, with its branches. A callee has an entry of its own."""

    number: int
    workflow: Workflow
    date: date
    start_at: float  # An order that another order will make has the start time of that one.
    priority: int
    outlook: Outlook
    begin: Task
    end: Task
    went_first: bool = False
    caller: "Entry | None" = None
    relative_deadline: float | None = None  # It is counted from a start that only the simulation can tell.
    turn: Task | None = None  # With `serial`, it is at the head of its line after this task.
    has_started: bool = False
    jobs: list[Task] = []
    awaited_jobs: dict[str, Task] | None = None  # This is kept only if a wait names a job of its workflow.
    stops: list[Task] = []  # Each stands for the moment at which a person lets it go on.
