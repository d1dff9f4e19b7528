"""What a `wait` can wait for."""

from typing import Annotated, Any, Literal, Self, get_args

from pydantic import AfterValidator, BeforeValidator, Field, PlainValidator, ValidationInfo, model_validator

from .clock_times import ClockTime, PeriodOrClockTime
from .durations import show_duration
from .faults import NestedValueError, Unknown, either, quoted
from .model import Model
from .scope import BUILT_IN
from .templates import names_in
from .values import (
    Duration,
    Name,
    NonEmptyText,
    PathName,
    Period,
    VariableName,
    WorkflowName,
    as_list,
    check_declared,
    choice,
    name,
    not_empty,
)

MOST_CONDITIONS = 200
LONGEST_COMMAND_SHOWN = 60
_WORKSTATION = "The workstation or pool that looks, if not the workflow's."


def event_name(value: Any) -> str:
    word = name(value, without="", longest=200)
    if "$" in word:
        raise ValueError(f"the name {quoted(word)} may not contain '$': an event's name takes no variables")
    return word


def _file_pattern(path: str, info: ValidationInfo) -> str:
    if scope := info.context:
        if not path.startswith(("/", "~", "$")):
            raise ValueError(f"the path {quoted(path)} must begin with /, ~ or a $variable")
        if path.endswith("/"):
            raise ValueError(f"{quoted(path)} is a folder; to wait for any file in it, end the path with /*")
        scope.check_variables(names_in(path), BUILT_IN, scope.enclosing_loops, advice=", or write $$ for a dollar")
    return path


def show_limit(limit: float | ClockTime | None) -> str:
    """Returns a deadline or timeout as it is written."""
    return str(limit) if isinstance(limit, ClockTime) else show_duration(limit or 0)


WhichDate = Literal["same", "previous", "before", "latest"]
EventName = Annotated[str, BeforeValidator(event_name)]


class BaseCondition(Model):
    @property
    def summary(self) -> str:
        """These words follow "waits for"."""
        raise NotImplementedError


class WorkflowCondition(BaseCondition):
    """Another workflow's newest order for the date has succeeded."""

    workflow: WorkflowName = Field(description="The workflow to wait for.")
    job: Name | None = Field(default=None, description="Wait only until this job has succeeded in that order.")
    date: Annotated[WhichDate, BeforeValidator(choice(*get_args(WhichDate)))] = Field(
        default="same",
        description="Our date, our previous open day, its newest start before ours, or its latest date up to ours.",
    )
    if_not_planned: Annotated[Literal["wait", "pass"], BeforeValidator(choice("wait", "pass"))] = Field(
        default="wait", description="If its schedules leave the date out: raise an error and wait, or pass."
    )

    @property
    def summary(self) -> str:
        dates = {"previous": "the previous open day", "before": "the start before", "latest": "its latest date"}
        which = f" of {dates[self.date]}" if self.date in dates else ""
        return f"the job {self.job} of {self.workflow}{which}" if self.job else f"{self.workflow}{which}"


class FileCondition(BaseCondition):
    """A file is there, and has stopped changing."""

    file: Annotated[NonEmptyText, AfterValidator(_file_pattern)] = Field(
        description="A path or glob. It may begin with ~ and hold $name."
    )
    workstation: PathName | None = Field(default=None, description=_WORKSTATION)
    stable: Duration = Field(default=10.0, description="How long size and time must stay the same.")
    variable: Annotated[VariableName, AfterValidator(check_declared)] | None = Field(
        default=None, validation_alias="set", description="The variable that gets the paths, one a line."
    )

    @property
    def summary(self) -> str:
        return f"the file {self.file}"


class EventCondition(BaseCondition):
    """An event has been posted for the order's date."""

    event: EventName = Field(description="The event's name.")

    @property
    def summary(self) -> str:
        return f"the event {self.event}"


class TimeCondition(BaseCondition):
    """A clock time has come, or a duration has passed."""

    time: PeriodOrClockTime = Field(description="A clock time within the order's business day, or a duration.")

    @property
    def summary(self) -> str:
        return f"the time {self.time}" if isinstance(self.time, ClockTime) else f"{show_duration(self.time)} to pass"


class CommandCondition(BaseCondition):
    """A command exits with 0."""

    command: NonEmptyText = Field(description="The script. It gets the order's variables, as a job does.")
    workstation: PathName | None = Field(default=None, description=_WORKSTATION)
    every: Period = Field(default=30.0, description="The time between two tries.")

    @property
    def summary(self) -> str:
        words = " ".join(self.command.split())
        shown = words if len(words) <= LONGEST_COMMAND_SHOWN else f"{words[: LONGEST_COMMAND_SHOWN - 3]}..."
        return f"the command `{shown}`"


Condition = WorkflowCondition | FileCondition | EventCondition | TimeCondition | CommandCondition
# A condition is known by its first key.
CONDITION_KINDS: dict[str, type[BaseCondition]] = {next(iter(kind.model_fields)): kind for kind in get_args(Condition)}


def _condition(value: Any, info: ValidationInfo) -> Any:
    if isinstance(value, BaseCondition):
        return value
    if not isinstance(value, dict) or not value:
        raise ValueError(f"a condition has one of the keys {either(CONDITION_KINDS)}, as in {{time: 10m}}")
    keys = [key.lower() for key in value]
    if misplaced := next((key for key in keys if key in ("deadline", "timeout")), None):
        raise NestedValueError(f"{misplaced} belongs beside `wait`, and not inside a condition", misplaced)
    kinds = [key for key in CONDITION_KINDS if key in keys]
    if len(kinds) > 1:
        raise ValueError(f"one condition cannot be both {kinds[0]} and {kinds[1]}; give `wait` a list of them")
    if not kinds:
        raise Unknown("kind of condition", next(iter(value)), CONDITION_KINDS)
    return CONDITION_KINDS[kinds[0]].model_validate(value, context=info.context)


def _conditions(value: Any) -> list[Any]:
    conditions: list[Any] = not_empty(as_list(value))
    if len(conditions) > MOST_CONDITIONS:
        raise ValueError(f"a wait has at most {MOST_CONDITIONS} conditions")
    return conditions


Conditions = Annotated[tuple[Annotated[Condition, PlainValidator(_condition)], ...], BeforeValidator(_conditions)]
CONDITIONS_DESCRIPTION = "One condition, or a list of conditions that must all be met."


class Waiting(Model):
    """The keys that a `wait` step shares with a stream's job."""

    conditions: Conditions = Field(default=(), validation_alias="wait", description=CONDITIONS_DESCRIPTION)
    deadline: PeriodOrClockTime | None = Field(default=None, description="If it still waits then, an error is raised.")
    timeout: PeriodOrClockTime | None = Field(default=None, description="If it still waits then, the step fails.")

    def _has_use_for_timeout(self) -> bool:
        return bool(self.conditions)

    @model_validator(mode="after")
    def _check_limits_have_a_wait(self) -> Self:
        if (self.deadline and not self.conditions) or (self.timeout and not self._has_use_for_timeout()):
            key = "deadline" if self.deadline else "timeout"
            raise NestedValueError(f"here {key} limits a `wait`, and there is none; a job's own is under jobs", key)
        return self
