"""What the plan's queries return. A reader is given nothing here of a workflow that it may not see."""

import datetime as dt
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import date, datetime
from enum import StrEnum

from orchestration.forecast import Reason, Risk
from orchestration.language import Calendar

PLANNED, SKIPPED = "planned", "skipped"  # These are the states of a start that has no order.
MISSED, UNSUCCESSFUL = "missed", "unsuccessful"  # Rows are counted under these words too.


@dataclass(frozen=True)
class PlanFilter:
    date: dt.date | None = None  # With None, it is the current business day.
    workflows: Sequence[str] = ()  # These are names or globs.
    search: str = ""  # This is a part of a workflow's name, such as its folder.
    needs_a_look: bool = False  # Only `day_plan` heeds this. See `PlanLine.needs_a_look`.


@dataclass(frozen=True)
class Deadline:
    workflow: str
    at: datetime
    order: int | None  # This is None until the order exists.
    of_wait: bool = False  # It is that of a `wait` or a stream's job in that workflow, and not the whole order's.


@dataclass(frozen=True)
class Blame:
    """What delays an order most. It may lie in the order itself, or in one before it."""

    reason: Reason
    workflow: str
    order: int | None
    detail: str  # This names the job, file, event, resource or workstation, or gives a hold's reason.
    seconds: float  # It is so much later or longer than usual, or makes the order wait so long. It may be 0.
    words: str  # These are like "order 17 of core/loans has failed".


@dataclass(frozen=True)
class Awaited:
    """An order or a start that a row has yet to wait for."""

    workflow: str
    order: int | None
    state: str


class SpanKind(StrEnum):
    WAITING = "waiting"
    HELD = "held"  # It waits, and a hold is the cause.
    DONE = "done"
    FAILED = "failed"  # This is a run that went wrong.
    RUNNING = "running"  # It ends now, and an expected span follows if anything is known.
    EXPECTED = "expected"


@dataclass(frozen=True)
class Span:
    kind: SpanKind
    begin: datetime
    end: datetime


@dataclass
class PlanRow:
    """One order, or one start that has none. A time is None where nothing is known."""

    workflow: str
    order_date: date
    order: int | None
    state: str  # This is an order's state, PLANNED or SKIPPED.
    outcome: str | None = None
    planned_start: datetime | None = None  # This is None for an order that a trigger has yet to make.
    expected_start: datetime | None = None  # This is when its first job starts, or has started.
    started_at: datetime | None = None
    next_start: datetime | None = None  # This is when its next job is expected to start, or now if one is running.
    expected_end: datetime | None = None  # For an order that has ended, this is when it did.
    # Where `expected_end` is None only because nobody knows when something will come, these hold if it comes at once.
    earliest_start: datetime | None = None
    earliest_end: datetime | None = None
    deadline: datetime | None = None  # This is its own.
    latest_start: datetime | None = None
    risk: Risk | None = None
    leads_to: Deadline | None = None  # Of the deadlines on it and after it, this one leaves it the least time.
    resume_by: datetime | None = None  # Only a failed or suspended order has this. It may have passed.
    blame: Blame | None = None
    at_best: bool = False  # Its times assume that what `blame` names is put right at once.
    waits_for: list[Awaited] = field(default_factory=list)
    usual_arrival: datetime | None = None  # The file, event or command that it waits for next is usually there by then.
    progress: int | None = None  # Its running job has reported this percentage.
    missed: bool = False  # Its time has passed, and it got no order. A backfill can make up for it.
    held: bool = False  # An operator holds this start, or a hold covers the order's next job.
    disabled: bool = False  # Its workflow is disabled, so the start will get no order.
    as_of: datetime | None = None  # The forecast is of this moment.
    spans: list[Span] = field(default_factory=list)  # Only `day_plan` fills these in, oldest first.


@dataclass(frozen=True)
class Tick:
    at: datetime
    state: str  # This is a key of `PlanLine.counts`.


@dataclass
class PlanLine:
    """All the starts of one workflow on the day."""

    workflow: str
    row: PlanRow  # This is its only start, or else the one that most needs a look, or else the next.
    total: int
    # The keys are states, but an order that finished as failed is UNSUCCESSFUL, and a missed start is MISSED.
    counts: Counter[str]
    needs_a_look: bool  # It is in trouble or under way, or on the way to a deadline that a troubled order leads to.
    ticks: list[Tick]  # With several starts, there is one for each. Very many are thinned out, keeping the failures.


@dataclass
class PlanGroup:
    deadline: Deadline | None  # The lines lead to this one. The last group has none.
    lines: list[PlanLine]  # They are in the sequence in which they end.


@dataclass(frozen=True)
class Cost:
    """What it costs that an order has failed or is suspended. For a branch, it is that of the order with the fork."""

    order: int
    workflow: str
    holds_up: list[str]  # These workflows wait for it, directly or through others. They are sorted.
    resume_by: datetime | None  # This is None without a deadline, or if a duration on the way is unknown.
    deadline: Deadline | None  # A resume after `resume_by` misses this one.
    words: str  # These are like "Resume by 04:35, or pay/salaries misses 07:00". They are empty without a deadline.


@dataclass
class DaySummary:
    """It covers all that the reader may see of the day, whatever the filter."""

    total: int
    counts: Counter[str]  # The keys are those of `PlanLine.counts`.
    deadlines: int
    deadlines_met: int
    ends_at: datetime | None  # This is the last end that is known or expected.
    at_risk: list[PlanRow]  # The first few open rows whose own deadline is at risk or has passed, the soonest first.
    failures: list[Cost]  # These are the first few that cost anything, the most urgent first.


@dataclass
class DayPlan:
    date: dt.date
    made_at: datetime  # The forecast is of this moment.
    calendar: Calendar  # Most workflows go by it. Its name is empty if they name none.
    begins: datetime  # This and `ends` are the bounds of that calendar's business day.
    ends: datetime
    summary: DaySummary
    groups: list[PlanGroup]  # These hold one page of lines. The groups that are in trouble come first.
    lines: int  # So many lines pass the filter, on all pages.
    next: int | None  # This is the cursor of the following page.


@dataclass(frozen=True)
class Upcoming:
    count: int  # So many workflows have a start in the next 24 hours.
    workflow: str  # This and `at` are those of the first start, however far ahead that is.
    at: datetime
