"""The dependencies between the jobs of a stream."""

from collections.abc import Mapping
from graphlib import CycleError, TopologicalSorter
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field, ValidationInfo, field_validator

from .conditions import Waiting
from .faults import NestedValueError, Unknown, quoted
from .model import Model
from .values import Name, as_list, choices, not_empty

END_STATES = ("succ", "abend", "fail", "suppr")


class Dependency(Model):
    """A job of the same stream that must end first."""

    shorthand_key = "job"

    job: Name = Field(description="The job to wait for.")
    states: Annotated[frozenset[str], BeforeValidator(choices(*END_STATES)), AfterValidator(not_empty)] | None = Field(
        default=None, validation_alias="if", description="The states that it must end in."
    )

    @field_validator("job")
    @classmethod
    def _check_is_in_stream(cls, job: str, info: ValidationInfo) -> str:
        if info.context and job not in info.context.stream:
            if job in info.context.jobs:
                raise ValueError(f"{quoted(job)} is not in this stream")
            raise Unknown("job", job, info.context.stream)
        return job

    def written(self) -> Any:
        return self.job if self.states is None else super().written()


class StreamJob(Waiting):
    """A job's place in a stream."""

    shorthand_key = "follows"

    follows: Annotated[tuple[Dependency, ...], BeforeValidator(lambda value: as_list(value or []))] = Field(
        default=(), description="The jobs that must end before this one starts."
    )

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
