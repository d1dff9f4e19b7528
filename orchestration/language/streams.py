"""The dependencies between the jobs of a stream."""

from collections.abc import Mapping
from graphlib import CycleError, TopologicalSorter
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import AfterValidator, BeforeValidator, Field, ValidationInfo, field_validator, model_validator

from .approvals import Approving
from .clock_times import PeriodOrClockTime
from .conditions import Waiting
from .faults import NestedValueError, Unknown, quoted
from .model import Model
from .needs import Priority
from .values import Codes, Name, Period, as_list, choice, choices, not_empty, show_codes

END_STATES = ("succ", "abend", "fail", "suppr")
IfJobIsLate = Literal["suppress", "skip", "fail", "run"]


class Dependency(Model):
    """A job of the same stream that must end first."""

    shorthand_key = "job"

    job: Name = Field(description="The job to wait for.")
    states: Annotated[frozenset[str], BeforeValidator(choices(*END_STATES)), AfterValidator(not_empty)] | None = Field(
        default=None, validation_alias="if", description="The states that it must end in."
    )
    return_codes: Annotated[Codes, AfterValidator(not_empty)] | None = Field(
        default=None, description="The return codes that it must end with: numbers, lists or ranges such as 4..6."
    )

    @property
    def is_conditional(self) -> bool:
        return self.states is not None or self.return_codes is not None

    @property
    def condition_in_words(self) -> str:
        """Returns words such as "abend or fail" or "exit 4, 5". They are empty for a plain dependency."""
        codes = f"exit {show_codes(self.return_codes)}" if self.return_codes else ""
        return " with ".join(filter(None, [" or ".join(sorted(self.states or ())), codes]))

    @field_validator("job")
    @classmethod
    def _check_is_in_stream(cls, job: str, info: ValidationInfo) -> str:
        if info.context and job not in info.context.stream:
            if job in info.context.jobs:
                raise ValueError(f"{quoted(job)} is not in this stream")
            raise Unknown("job", job, info.context.stream)
        return job

    def written(self) -> Any:
        return super().written() if self.is_conditional else self.job


class StreamJob(Waiting, Approving):
    """A job's place in a stream."""

    shorthand_key = "follows"

    follows: Annotated[tuple[Dependency, ...], BeforeValidator(lambda value: as_list(value or []))] = Field(
        default=(), description="The jobs that must end before this one starts."
    )
    priority: Priority | None = Field(default=None, description="Its priority for slots, if not the order's.")
    latest_start: PeriodOrClockTime | None = Field(
        default=None, description="A clock time, or a duration from the stream's start. The job does not start later."
    )
    if_late: Annotated[IfJobIsLate, BeforeValidator(choice(*get_args(IfJobIsLate)))] = Field(
        default="suppress", description="Past latest_start: suppress it and its followers, skip it, fail it, or run it."
    )
    finish_by: PeriodOrClockTime | None = Field(
        default=None, description="If the job has not finished by then, an error is raised. It is not stopped."
    )
    repeat_every: Period | None = Field(
        default=None, description="Run it again at this rate, until a latest_start or else the business day's end."
    )

    @property
    def has_time_limits(self) -> bool:
        return bool(self.latest_start or self.finish_by or self.repeat_every)

    @model_validator(mode="after")
    def _check_times(self) -> Self:
        if self.if_late != "suppress" and not self.latest_start:
            raise NestedValueError("if_late says what happens at the job's latest_start, and there is none", "if_late")
        if self.repeat_every and self.repeat_every < 1:
            raise NestedValueError("a job can be repeated at most once a second", "repeat_every")
        return self

    @model_validator(mode="after")
    def _check_approval_has_a_question(self) -> Self:
        if not self.question and (self.by or self.self_approval):
            key = "by" if self.by else "self_approval"
            raise NestedValueError(f"{key} belongs to an `approve`, and there is none", key)
        return self

    def _has_use_for_timeout(self) -> bool:
        return bool(self.conditions or self.question)

    @field_validator("follows")
    @classmethod
    def _check_no_job_twice(cls, follows: tuple[Dependency, ...]) -> tuple[Dependency, ...]:
        seen = set()
        for index, dependency in enumerate(follows):
            if dependency.job in seen:
                raise NestedValueError(
                    f"{quoted(dependency.job)} is followed twice; list its states in one `if`", index
                )
            seen.add(dependency.job)
        return follows


def check_acyclic(jobs: Mapping[str, StreamJob]) -> None:
    try:
        TopologicalSorter({name: [each.job for each in job.follows] for name, job in jobs.items()}).prepare()
    except CycleError as error:
        cycle = error.args[1][::-1]
        shown = cycle if len(cycle) <= 10 else [*cycle[:8], "...", cycle[-1]]
        raise NestedValueError(
            f"these jobs wait for each other in a cycle: {' follows '.join(shown)}", cycle[0]
        ) from None
