"""A job: a script, where it runs, and how its result is judged."""

from typing import Annotated, Any, Self

from pydantic import AfterValidator, BeforeValidator, Field, PlainValidator, ValidationInfo, model_validator

from orchestration.causes import check_pattern

from .faults import Unknown
from .model import Model, lookup
from .needs import Needs
from .notifications import Mail, Secret
from .overruns import WarnAfter
from .recovery import Recovery
from .scope import BUILT_IN
from .shells import Shell
from .templates import names_in
from .values import (
    Codes,
    Duration,
    EnvName,
    Flag,
    NonEmptyText,
    PathName,
    Period,
    UserName,
    as_ordered_mapping,
    not_empty,
    text,
)


class ActiveVariable(Model):
    """A value that is taken on the workstation just before the job starts."""

    command: NonEmptyText = Field(validation_alias="from", description="The command whose trimmed output is the value.")
    secret: Flag = Field(default=False, description="Mask the value like a secret, and never store it.")


class ReturnCodes(Model):
    """Which return codes are no error."""

    success: Annotated[Codes, AfterValidator(not_empty)] = Field(
        default=frozenset({0}), description="Codes that mean success: numbers, lists or ranges such as 4..6."
    )
    warning: Codes = Field(default=frozenset(), description="Codes that let the order go on, with a warning.")

    @model_validator(mode="after")
    def _check_no_overlap(self) -> Self:
        if both := self.success & self.warning:
            raise ValueError(f"{min(both)} cannot be both a success and a warning")
        return self


def _env_value(value: Any, info: ValidationInfo) -> str | ActiveVariable | Secret:
    if isinstance(value, ActiveVariable | Secret):
        return value
    if isinstance(value, dict) and value:
        if lookup(value, "from") is not None:  # It may have the key `secret` too, even as its first.
            return ActiveVariable.model_validate(value, context=info.context)
        sources: dict[str, type[ActiveVariable | Secret]] = {"from": ActiveVariable, "secret": Secret}
        if (key := next(iter(value))).lower() not in sources:
            raise Unknown("key", key, sources)
        return sources[key.lower()].model_validate(value, context=info.context)
    if scope := info.context:
        advice = ", or write $$ for a dollar; the worker's environment can be used in run"
        scope.check_variables(names_in(text(value)), BUILT_IN, scope.loop_names, advice=advice)
    return text(value)


def _directory(path: str, info: ValidationInfo) -> str:
    if scope := info.context:
        advice = ", or write $$ for a dollar; ~ is the home of the worker's user"
        scope.check_variables(names_in(path), BUILT_IN, scope.loop_names, advice=advice)
    return path


_EnvValue = Annotated[str | ActiveVariable | Secret, PlainValidator(_env_value)]


class Job(Model):
    """A script alone, or `run` with settings."""

    shorthand_key = "run"
    ordered_keys = ("env",)  # An active variable sees those before it.

    run: NonEmptyText = Field(description="The script. The job's shell runs it, unless it begins with a #! line.")
    shell: Shell | None = Field(default=None, description="The program that runs the script, if not the workflow's.")
    workstation: PathName | None = Field(default=None, description="A workstation or pool, if not the workflow's.")
    user: UserName | None = Field(
        default=None, description="The account that it runs as, if not the worker's. The worker needs --run-as NAME."
    )
    directory: Annotated[NonEmptyText, AfterValidator(_directory)] | None = Field(
        default=None, description="The folder that the script starts in. It may begin with ~ and hold $name."
    )
    env: Annotated[dict[EnvName, _EnvValue], BeforeValidator(as_ordered_mapping)] = Field(
        default_factory=dict, description="Environment variables: text with $name, {from: COMMAND} or {secret: NAME}."
    )
    needs: Needs = Field(default_factory=dict, description="The resources that each of its runs holds.")
    usually: Period | None = Field(default=None, description="How long it takes, until its history tells the plan.")
    timeout: Period | None = Field(default=None, description="How long it may run before it gets TERM.")
    warn_after: WarnAfter | None = Field(
        default=None, description="Raise a warning when it has run this long: 45m, or 2x for twice its usual time."
    )
    grace: Duration = Field(default=10.0, description="The time between TERM and KILL.")
    return_codes: ReturnCodes = Field(default_factory=ReturnCodes, description="Which return codes are no error.")
    fail_on_stderr: Flag = Field(default=False, description="Count any output on stderr as an error.")
    cause: Annotated[NonEmptyText, AfterValidator(check_pattern)] | None = Field(
        default=None, description="A regular expression. The last line of output that matches it is the error's text."
    )
    recovery: Recovery = Field(default_factory=Recovery, description="What follows a failure of this job.")
    runbook: NonEmptyText | None = Field(
        default=None, description="What to do when it fails, as a text or a link. It shows with the failure."
    )
    mail: Mail | None = Field(
        default=None, description="Mail settings that replace the workflow's or the general ones."
    )
    notify: Flag = Field(default=True, description="With false, the job raises no notifications.")
    keep_processes: Flag | None = Field(
        default=None,
        description="true lets background processes outlive the job, and false stops them quietly."
        " Without it, they get the job's grace to finish, and the run fails if they do not.",
    )
    keep_checkpoint: Flag = Field(default=False, description="Keep the checkpoint when other steps run in between.")
