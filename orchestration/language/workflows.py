"""A workflow: variables, jobs, the steps that run them, and when its orders start."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, PlainValidator, ValidationInfo, field_validator, model_validator

from .calendars import CalendarName
from .clock_times import ClockTime, IfLate, PeriodOrClockTime
from .faults import NestedValueError
from .jobs import Job
from .model import Model, lookup
from .needs import USUAL_PRIORITY, Needs, Priority
from .notifications import Mail
from .schedules import Schedule
from .scope import Scope
from .shells import DEFAULT_SHELL, Shell
from .steps import Block
from .steps import Step as Step  # Block refers to it by name, and pydantic looks that up here.
from .triggers import Triggers
from .values import (
    BOOLEAN_WORDS,
    Count,
    Flag,
    Name,
    PathName,
    Text,
    TextOrLines,
    VariableName,
    WorkflowName,
    as_list,
    as_ordered_mapping,
    check_declared,
    text,
)


class Variable(Model):
    """A default value, a list of them, or {required: true}."""

    shorthand_key = "default"

    default: TextOrLines = Field(default="", description="The value, unless an order gives another.")
    required: Flag = Field(default=False, description="Every order must give a value.")

    @model_validator(mode="after")
    def _check_required_has_no_default(self) -> Self:
        if self.required and self.default:
            raise ValueError("a required variable cannot have a default")
        return self

    def written(self) -> Any:
        return super().written() if self.required else self.default


def _serial(value: Any, info: ValidationInfo) -> bool | str:
    word = text(value)
    return BOOLEAN_WORDS[word.lower()] if word.lower() in BOOLEAN_WORDS else check_declared(word, info)


def _loop_names(value: Any) -> Iterator[str]:
    if isinstance(name := lookup(value, "for_each"), str):
        yield name
    for part in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        yield from _loop_names(part)


def _names(mapping: Any) -> dict[str, Any]:
    with suppress(ValueError):  # The field's own validator reports the fault, with its line.
        mapping = as_ordered_mapping(mapping)
    return mapping if isinstance(mapping, dict) else {}


class Workflow(Model):
    """Jobs, and the steps that run them."""

    ordered_keys = ("variables",)

    name: WorkflowName = Field(validation_alias="workflow", description="Its name. Slashes make folders.")
    renamed_from: WorkflowName | None = Field(
        default=None, description="Its former name. It takes over that workflow's history, orders and settings."
    )
    description: Text = Field(default="", description="What it is for.")
    enabled: Flag = Field(default=True, description="With false, it is disabled when it is first stored.")
    workstation: PathName = Field(default="default", description="The workstation or pool that its jobs run on.")
    shell: Shell | None = Field(
        default=None, description=f"The program that runs its jobs' scripts, if not {DEFAULT_SHELL}."
    )
    variables: Annotated[dict[VariableName, Variable], BeforeValidator(as_ordered_mapping)] = Field(
        default_factory=dict, description="The variables that an order may set, with their defaults."
    )
    jobs: dict[Name, Job] = Field(default_factory=dict, description="Each job's name, and its script or settings.")
    steps: Block = Field(description="What an order goes through.")
    serial: Annotated[bool | str, PlainValidator(_serial)] = Field(
        default=False, description="Run orders one at a time: true, or a variable, for one line for each value."
    )
    max_parallel: Count | None = Field(default=None, description="How many of its orders may run at once.")
    calendar: CalendarName | None = Field(
        default=None, description="The calendar that gives it a zone, a business day and its open days."
    )
    needs: Needs = Field(default_factory=dict, description="The resources that an order holds from start to end.")
    keep_on_failure: Flag = Field(default=False, description="Keep them while the order is failed or suspended.")
    priority: Priority = Field(default=USUAL_PRIORITY, description="From 0 to 99. Orders with a higher one go first.")
    deadline: PeriodOrClockTime | None = Field(
        default=None, description='A duration, or a time like "05:30". An order still open then raises an error.'
    )
    latest_start: PeriodOrClockTime | None = Field(
        default=None, description='A duration, or a time like "05:30". After that, none of its jobs starts.'
    )
    if_late: IfLate = Field(
        default="suppress", description="Past latest_start: end as failed (suppress) or successful (skip), or run."
    )
    mail: Mail | None = Field(default=None, description="Mail settings for its deadlines and its jobs without any.")
    schedule: Annotated[tuple[Schedule, ...], BeforeValidator(as_list)] = Field(
        default=(), description="When orders are submitted automatically."
    )
    trigger: Triggers = Field(default=(), description="Files, successes and webhooks that each start an order.")

    def latest_start_for(self, schedule: int | None) -> float | ClockTime | None:
        """Takes the position of the schedule that starts the order, if one does."""
        return (schedule is not None and self.schedule[schedule].latest_start) or self.latest_start

    def deadline_for(self, schedule: int | None) -> float | ClockTime | None:
        return (schedule is not None and self.schedule[schedule].deadline) or self.deadline

    @property
    def has_latest_start(self) -> bool:
        return bool(self.latest_start) or any(each.latest_start for each in self.schedule)

    @model_validator(mode="after")
    def _check_if_late_has_a_time(self) -> Self:
        if self.if_late != "suppress" and not self.has_latest_start:
            raise NestedValueError("if_late says what happens at a latest_start, and there is none", "if_late")
        return self

    def calendar_references(self) -> Iterator[tuple[tuple[str | int, ...], str]]:
        """Yields each calendar that it names, after the keys that lead to that name."""
        if self.calendar:
            yield ("calendar",), self.calendar
        for index, schedule in enumerate(self.schedule):
            if schedule.calendar:
                yield ("schedule", index, "calendar"), schedule.calendar
            for name in (
                *schedule.except_calendars,
                *(each.calendar for each in schedule.except_rules if each.calendar),
            ):
                yield ("schedule", index, "except"), name

    @classmethod
    def expand(cls, value: Any, scope: Scope | None) -> Any:
        """Notes the names as written, so that a job with a fault of its own is not also reported as unknown."""
        if scope:
            scope.workflow = lookup(value, "workflow")
            scope.has_calendar = lookup(value, "calendar") is not None
            scope.jobs = _names(lookup(value, "jobs"))
            scope.variables = _names(lookup(value, "variables"))
            scope.loop_names = set(_loop_names(lookup(value, "steps")))
        return value

    @field_validator("variables")
    @classmethod
    def _record_required_variables(cls, variables: dict[str, Variable], info: ValidationInfo) -> dict[str, Variable]:
        if info.context:
            info.context.required = [name for name, variable in variables.items() if variable.required]
        return variables


# Finds a workflow by its name, and returns None if there is none.
WorkflowLookup = Callable[[str], Workflow | None]
