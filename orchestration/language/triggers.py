"""What starts a workflow's orders besides the clock: a file, another workflow's success, or a webhook."""

import re
from collections.abc import Collection
from typing import Annotated, Any, ClassVar, Self

import jmespath
from jmespath.exceptions import JMESPathError
from pydantic import AfterValidator, BeforeValidator, Field, PlainValidator, ValidationInfo, model_validator

from orchestration.causes import check_pattern, matches_whole

from .faults import NestedValueError, either, quoted
from .model import Model
from .values import Duration, Name, NonEmptyText, PathName, ShellName, WorkflowName, as_list, check_declared

LONGEST_EXPRESSION, LONGEST_PATH = 500, 1000


def _absolute(path: str) -> str:
    if not path.startswith(("/", "~/")):
        raise ValueError(f"the path {quoted(path)} must begin with / or ~/")
    if path.endswith("/"):
        raise ValueError(f"{quoted(path)} is a folder; add * for the files in it")
    if len(path) > LONGEST_PATH:
        raise ValueError(f"a path has at most {LONGEST_PATH:,} characters")
    if re.search(r"\$\{?order_date", path):
        raise ValueError("a trigger has no order yet, and so no order_date; use a * in its place, or a wait step")
    return path


def _name_pattern(pattern: str) -> str:
    check_pattern(f"^(?:{check_pattern(pattern)})$")  # A comment at its end, for one, would swallow the bracket.
    return pattern


def _url_part(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_.-]*", name):
        raise ValueError(f"{quoted(name)} is part of an address, so it must be made of letters, digits, _, . and -")
    return name


def _jmespath(expression: str) -> str:
    if len(expression) > LONGEST_EXPRESSION:
        raise ValueError(f"an expression has at most {LONGEST_EXPRESSION} characters")
    try:
        jmespath.compile(expression)
    except (JMESPathError, RecursionError):
        raise ValueError(f"{quoted(expression)} is not JMESPath, which is written like data.items[0].id") from None
    return expression


_Declared = Annotated[NonEmptyText, AfterValidator(check_declared)]
_Expression = Annotated[NonEmptyText, AfterValidator(_jmespath)]


class BaseTrigger(Model):
    kind: ClassVar[str]  # This is the key that the trigger is written with.
    source: str

    @property
    def variables_given(self) -> Collection[str]:
        return ()

    @model_validator(mode="after")
    def _check_required_variables(self, info: ValidationInfo) -> Self:
        for name in info.context.required if info.context else ():
            if name not in self.variables_given:
                raise ValueError(f"the trigger gives no value for the required variable {quoted(name)}")
        return self


class FileTrigger(BaseTrigger):
    """Start an order for each file that has stopped changing."""

    kind = "file"

    source: Annotated[NonEmptyText, AfterValidator(_absolute)] = Field(
        validation_alias="file", description="A path or glob, such as /in/partner/*.xml."
    )
    name_matches: Annotated[NonEmptyText, AfterValidator(_name_pattern)] | None = Field(
        default=None, description="A regular expression that the file's whole name must match too."
    )
    workstation: PathName | None = Field(
        default=None, description="The workstation or pool that looks, if not the workflow's."
    )
    stable: Duration = Field(default=10.0, description="How long the file's size and time must stay the same.")
    variable: _Declared | None = Field(
        default=None, validation_alias="set", description="The variable that gets the path."
    )

    @property
    def variables_given(self) -> Collection[str]:
        return [self.variable] if self.variable else []

    def takes(self, path: str) -> bool:
        """Whether a file that matches the glob gets an order."""
        return not self.name_matches or matches_whole(self.name_matches, path.rpartition("/")[2])


class WorkflowTrigger(BaseTrigger):
    """Start an order with the same date each time that an order of another workflow succeeds."""

    kind = "workflow"

    source: WorkflowName = Field(validation_alias="workflow", description="The workflow to follow.")


class WebhookTrigger(BaseTrigger):
    """Start an order for each request that proves a secret."""

    kind = "webhook"

    source: Annotated[Name, AfterValidator(_url_part)] = Field(
        validation_alias="webhook", description="The NAME in POST /api/v1/hooks/NAME."
    )
    secret: ShellName = Field(description="NAME stands for the web server's ORCHMON_SECRET_NAME.")
    variable: _Declared | None = Field(
        default=None, validation_alias="set", description="The variable that gets the whole body."
    )
    fields: dict[_Declared, _Expression] = Field(
        default_factory=dict, description="Variables, each with the JMESPath of its value in a JSON body."
    )
    key: _Expression | None = Field(
        default=None, description="The JMESPath of a value that tells a repeated request from a new one."
    )

    @property
    def variables_given(self) -> Collection[str]:
        return [*self.fields, self.variable] if self.variable else list(self.fields)

    @model_validator(mode="after")
    def _check_variable_is_no_field(self) -> Self:
        if self.variable in self.fields:
            raise ValueError(f"{self.variable} cannot get both the whole body and a field")
        return self


Trigger = FileTrigger | WorkflowTrigger | WebhookTrigger
TRIGGER_KINDS: dict[str, type[Trigger]] = {each.kind: each for each in (FileTrigger, WorkflowTrigger, WebhookTrigger)}


def _trigger(value: Any, info: ValidationInfo) -> Trigger:
    if isinstance(value, FileTrigger | WorkflowTrigger | WebhookTrigger):
        return value
    kinds = [key.lower() for key in value if key.lower() in TRIGGER_KINDS] if isinstance(value, dict) else []
    if len(kinds) != 1:
        raise ValueError(f"a trigger has exactly one of the keys {either(TRIGGER_KINDS)}")
    return TRIGGER_KINDS[kinds[0]].model_validate(value, context=info.context)


def _each_once(triggers: tuple[Trigger, ...]) -> tuple[Trigger, ...]:
    seen = set()
    for index, trigger in enumerate(triggers):
        if (identity := (trigger.kind, trigger.source, getattr(trigger, "workstation", None))) in seen:
            raise NestedValueError(f"the {trigger.kind} {quoted(trigger.source)} is given twice", index)
        seen.add(identity)
    return triggers


Triggers = Annotated[
    tuple[Annotated[Trigger, PlainValidator(_trigger)], ...], BeforeValidator(as_list), AfterValidator(_each_once)
]
