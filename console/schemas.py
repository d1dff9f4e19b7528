"""What the API, and the commands with `--json`, show of each stored thing."""

from datetime import date, datetime, time
from typing import Annotated, Any, Generic, Literal, TypeVar

from ninja import Schema
from pydantic import BeforeValidator, ConfigDict, Field

from orchestration.engine.states import OrderState, Outcome, Phase, RunState
from orchestration.hidden_text import masked
from orchestration.models import ErrorEntry, Order, Rule, Run
from orchestration.operations.actions import Target, names_that_fit
from orchestration.queries.orders import OrderDetails
from orchestration.queries.runbooks import runbook_of_failure

T = TypeVar("T")
# The database holds an empty text where the API shows null.
OptionalText = Annotated[str | None, BeforeValidator(lambda text: text or None)]
# A job may have put a secret into this.
MaskedText = Annotated[str | None, BeforeValidator(lambda text: text and masked(text))]


def read_from(path: str) -> Any:
    """Marks a field whose value is found under another name, or along a dotted path."""
    return Field(validation_alias=path)


class Page(Schema, Generic[T]):
    items: list[T]
    next: Annotated[str | None, BeforeValidator(lambda cursor: None if cursor is None else str(cursor))] = Field(
        description="The cursor of the following page; null on the last one."
    )


class OrderSummary(Schema):
    id: int
    workflow: str
    version: int
    state: OrderState
    outcome: Outcome | None
    parent: int | None = read_from("shown_parent_id")
    branch: OptionalText
    key: MaskedText
    order_date: date
    start_at: datetime
    submitted_at: datetime
    submitted_by: str = read_from("shown_submitter")
    priority: int = read_from("position.priority")
    changed_at: datetime
    ended_at: datetime | None

    @staticmethod
    def resolve_workflow(order: Order) -> str:
        return order.workflow.name

    @staticmethod
    def resolve_version(order: Order) -> int:
        return order.version.number


class LastRun(Schema):
    job: str
    state: RunState


# This is made from what `queries.orders.order_details` returns.
class OrderDetail(OrderSummary):
    children: list[int] = read_from("child_ids")
    variables: dict[str, str] = read_from("variable_values")
    jobs: list[LastRun] = read_from("last_runs")
    actions: list[str]
    holds_up: list[str] = Field(description="If it is stopped, the workflows that wait for it, directly or not.")
    resume_by: datetime | None = Field(description="The last moment at which a resume meets every deadline after it.")
    runbook: OptionalText = Field(description="That of the job that it has failed at.")

    @staticmethod
    def resolve_runbook(details: OrderDetails) -> str:
        return runbook_of_failure(details.order)

    @staticmethod
    def resolve_actions(details: OrderDetails) -> list[str]:
        return names_that_fit(Target.ORDER, details.order)


class MissingCondition(Schema):
    step: str
    kind: str
    awaited: str
    standing: str = Field(description="How the awaited thing stands, in words.")
    order: int | None = Field(description="The awaited order, if there is one.")
    needs_a_person: bool
    output: OptionalText = Field(description="A command's last output.")
    since: datetime | None


class Event(Schema):
    at: datetime
    actor: str
    kind: str
    data: dict[str, Any] = read_from("entry.data")
    message: str


class RunRecord(Schema):
    id: int
    order: int = read_from("order_id")
    workflow: str
    job: str
    step: str
    state: RunState
    recovery: bool
    warning: bool
    workstation: OptionalText
    return_code: int | None
    text: str
    progress: int | None
    progress_text: str
    checkpoint: MaskedText
    confirmed_by: OptionalText
    confirmed_from: OptionalText
    created_at: datetime
    started_at: datetime | None
    ended_at: datetime | None

    @staticmethod
    def resolve_workflow(run: Run) -> str:
        return run.workflow.name


class ErrorRecord(Schema):
    id: int
    order: int = read_from("order_id")
    run: int | None = read_from("run_id")
    workflow: str
    job: str
    phase: Phase
    return_code: int | None
    text: str
    stack: Annotated[list[str], BeforeValidator(lambda stack: (stack or "").splitlines())]
    signature: str
    at: datetime

    @staticmethod
    def resolve_workflow(entry: ErrorEntry) -> str:
        return entry.workflow.name


class ErrorGroup(Schema):
    signature: str
    count: int
    text: str
    workflow: str = read_from("newest.workflow.name")
    job: str = read_from("newest.job")
    phase: Phase = read_from("newest.phase")
    first_at: datetime
    last_at: datetime = read_from("newest.at")


class RuleRecord(Schema):
    id: int
    name: str
    version: int = read_from("version.number")
    match: dict[str, Any]
    paused: bool
    stage: str = read_from("status")
    problem: str = Field(description="Why no workstation can run its probe. It is empty if one can.")
    matches_last_line: bool = Field(description="Whether it is compared with the last line on stderr.")
    due_at: datetime
    probe_at: datetime | None
    probe_passed: bool
    probe_output: str
    restarted: int
    hold_after: int | None = read_from("definition.hold_after")
    breaker_open: bool
    waiting: int = Field(description="So many jobs wait behind its circuit breaker.")

    @staticmethod
    def resolve_match(rule: Rule) -> Any:
        return rule.version.data["match"]


class StartTime(Schema):
    at: datetime = Field(description="In the schedule's zone.")
    timezone: str
    cron: str


class StartRecord(StartTime):
    workflow: str
    order_date: date


class CalendarRecord(Schema):
    name: str
    version: int
    description: str = read_from("definition.description")
    timezone: str = read_from("definition.timezone")
    day_starts: time = read_from("definition.day_starts")


class DayRecord(Schema):
    date: date
    open: bool
    reasons: list[str] = Field(description="Why it is closed. An open day has some if `open` overrules them.")


class WorkflowRecord(Schema):
    id: int = read_from("workflow.id")
    name: str = read_from("workflow.name")
    description: str
    version: int
    enabled: bool = read_from("workflow.enabled")
    disabled_because: str = read_from("workflow.disabled_because")
    removed: bool = read_from("workflow.retired")
    next_starts: list[StartTime]


class AppliedRecord(Schema):
    kind: str
    name: str
    version: int
    renamed_from: str | None = None
    notes: list[str]  # They explain changes in behaviour that the text does not show.


class DryRunResult(AppliedRecord):
    """What applying a document would do."""

    changed: bool
    difference: list[str]
    next_starts: list[StartTime]


class HolderRecord(Schema):
    order: int
    workflow: str
    state: OrderState
    units: int
    stuck: bool = Field(description="It will not give them back until a person or another workflow acts.")

    def __str__(self) -> str:
        return str(self.order)


class ResourceRecord(Schema):
    name: str
    capacity: int
    in_use: int
    holders: list[HolderRecord]
    waiting: int = Field(description="How many orders wait for it. Each waiting job of a stream counts as one.")
    closed_until: datetime | None


class WorkstationRecord(Schema):
    name: str = read_from("workstation.name")
    pools: list[str] = read_from("workstation.pools")
    slots: int = read_from("workstation.slots")
    running: int
    online: bool = read_from("workstation.online")
    draining: bool = read_from("workstation.draining")
    state: str
    host: str = read_from("workstation.host")
    seen_at: datetime = read_from("workstation.seen_at")


class HoldRecord(Schema):
    model_config = ConfigDict(serialize_by_alias=True)

    id: int = read_from("hold.id")
    state: Literal["planned", "active", "ended"] = read_from("hold.state")
    workflow: OptionalText = read_from("hold.workflow")
    resource: OptionalText = read_from("hold.resource")
    starts_at: datetime = Field(validation_alias="hold.starts_at", serialization_alias="from")
    until: datetime | None = read_from("hold.ends_at")
    reason: str = read_from("hold.reason")
    created_by: str = read_from("hold.created_by")
    ended_by: OptionalText = read_from("hold.ended_by")
    waiting: int = Field(description="So many jobs wait for its end.")


class UserRecord(Schema):
    name: str = read_from("username")
    role: str
    active: bool = read_from("is_active")
    last_sign_in: datetime | None = read_from("last_login")


class TokenRecord(Schema):
    id: int
    user: str = read_from("user.username")
    name: str
    ending: str
    created_at: datetime
    used_at: datetime | None
    expires_at: datetime | None
