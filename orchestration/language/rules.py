"""Restart rules: which entries of the error list are restarted without a person, and when."""

import re
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import BeforeValidator, Field, model_validator

from .faults import either, quoted
from .model import Model
from .shells import DEFAULT_SHELL, Shell
from .values import Count, NonEmptyText, PathName, Period, choice, text, whole_number

Phase = Literal["launch", "run", "machine", "recovery", "workflow"]


def _signature(value: Any) -> str:
    if not re.fullmatch(r"[0-9a-f]{16}", digits := text(value).strip().lower()):
        raise ValueError(f"{quoted(digits)} is not a signature: the error list shows them as 16 hex digits")
    return digits


def _rate(value: Any) -> float:
    if not re.fullmatch(r"[0-9]{0,9}\.?[0-9]{1,20}", digits := text(value).strip()) or float(digits) < 0.001:
        raise ValueError(f"expected restarts a second, such as 20 or 0.5, but found {quoted(digits)}")
    return float(digits)


class Match(Model):
    """All of what is given must hold for an error."""

    workflow: NonEmptyText | None = Field(default=None, description="A glob for the workflow's name.")
    job: NonEmptyText | None = Field(default=None, description="A glob for the job's name.")
    phase: Annotated[Phase, BeforeValidator(choice(*get_args(Phase)))] | None = Field(
        default=None, description="Where it failed. Lost runs match only if this says machine."
    )
    return_code: Annotated[int, BeforeValidator(whole_number(-255, 255))] | None = Field(
        default=None, description="The run's return code."
    )
    text: NonEmptyText | None = Field(default=None, description="A part of the error's text, in any letter case.")
    stack: NonEmptyText | None = Field(default=None, description="A part of the error's stack, in any letter case.")
    signature: Annotated[str, BeforeValidator(_signature)] | None = Field(
        default=None, description="The signature of a group in the error list."
    )

    @model_validator(mode="after")
    def _check_not_empty(self) -> Self:
        if not self.written():
            raise ValueError(f"needs at least one of {either(self.file_keys())}; for all errors, write workflow: '*'")
        return self


class RestartRule(Model):
    """Restarts failed orders once their cause is gone."""

    name: PathName = Field(validation_alias="restart_rule", description="Its name, which orders' histories show.")
    renamed_from: PathName | None = Field(default=None, description="Its former name. It takes that rule's place.")
    team: PathName | None = Field(
        default=None, description="The team that it belongs to, and whose orders it restarts."
    )
    match: Match = Field(description="The errors that it is for.")
    probe: NonEmptyText | None = Field(
        default=None, description="A command that must exit 0 before anything is restarted."
    )
    shell: Shell | None = Field(default=None, description=f"The program that runs the probe, if not {DEFAULT_SHELL}.")
    workstation: PathName = Field(default="default", description="The workstation or pool that the probe runs on.")
    every: Period = Field(default=30.0, description="The time between rounds.")
    limit: Count = Field(default=10, description="How often it may restart one order.")
    rate: Annotated[float, BeforeValidator(_rate)] | None = Field(
        default=None, description="The most restarts in a second."
    )
    hold_after: Count | None = Field(
        default=None, description="From so many matching errors on, further runs of the jobs that failed wait."
    )
