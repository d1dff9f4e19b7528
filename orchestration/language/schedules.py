"""When a workflow's orders start by themselves."""

from bisect import bisect_left
from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import Annotated, Literal
from zoneinfo import ZoneInfo

from pydantic import AfterValidator, BeforeValidator, Field, ValidationInfo, field_validator

from . import cron, zones
from .faults import quoted
from .model import Model
from .values import NonEmptyText, TextOrLines, check_declared, choice


class Schedule(Model):
    """Times at which an order is submitted."""

    cron: NonEmptyText = Field(
        description="Minute, hour, day of month, month and day of week, such as 30 2 * * mon-fri."
    )
    timezone: NonEmptyText = Field(description="The zone that the times are in, such as Europe/Berlin or UTC.")
    variables: dict[Annotated[str, AfterValidator(check_declared)], TextOrLines] = Field(
        default_factory=dict, validate_default=True, description="The variables of its orders."
    )
    missed: Annotated[Literal["latest", "all", "skip"], BeforeValidator(choice("latest", "all", "skip"))] = Field(
        default="latest", description="Which of the times that passed while nothing ran get an order."
    )
    overlap: Annotated[Literal["allow", "skip"], BeforeValidator(choice("allow", "skip"))] = Field(
        default="allow", description="With skip, a time gets no order while the last order is open."
    )

    def times_after(self, moment: datetime) -> Iterator[datetime]:
        """Yields the start times later than `moment`, rising, in UTC. Every other view of the times builds on this."""
        return cron.times_after(self.cron, ZoneInfo(self.timezone), moment)

    def last_time_between(self, after: datetime, until: datetime) -> datetime | None:
        """Returns the last start time that is later than `after` and not later than `until`, in UTC."""
        after = after.replace(microsecond=0)

        def none_is_left(seconds: int) -> bool:
            following = next(self.times_after(after + timedelta(seconds=seconds)), None)
            return following is None or following > until

        if none_is_left(0):
            return None
        # A binary search, because there may be millions of times in between.
        seconds = bisect_left(range(int((until - after).total_seconds()) + 1), True, key=none_is_left)
        return next(self.times_after(after + timedelta(seconds=seconds - 1)))

    def local(self, moment: datetime) -> datetime:
        return moment.astimezone(ZoneInfo(self.timezone))

    @field_validator("cron")
    @classmethod
    def _check_cron(cls, line: str, info: ValidationInfo) -> str:
        normalized = cron.normalize(line)
        if info.context:
            cron.check_steps(normalized)
        return normalized

    @field_validator("timezone")
    @classmethod
    def _check_zone(cls, zone: str, info: ValidationInfo) -> str:
        return zones.find_zone(zone) if info.context else zone

    @field_validator("variables")
    @classmethod
    def _check_required_variables(cls, variables: dict[str, str], info: ValidationInfo) -> dict[str, str]:
        for name in info.context.required if info.context else ():
            if name not in variables:
                raise ValueError(f"the schedule must give a value for the required variable {quoted(name)}")
        return variables
