"""When a workflow's orders start by themselves."""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from functools import cache
from itertools import takewhile
from typing import Annotated, Literal
from zoneinfo import ZoneInfo, available_timezones

from cronsim import CronSim, CronSimError
from pydantic import AfterValidator, BeforeValidator, Field, ValidationInfo, field_validator

from .faults import Unknown, quoted
from .model import Model
from .values import Filled, TextOrLines, choice, declared

_NICKNAMES = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
}


@cache
def _zones() -> dict[str, str]:
    # `localtime` would mean another zone on each machine.
    return {zone.lower(): zone for zone in sorted(available_timezones() - {"localtime"})}


class Schedule(Model):
    """Times at which an order is submitted."""

    cron: Filled = Field(description="Minute, hour, day of month, month and day of week, such as 30 2 * * mon-fri.")
    timezone: Filled = Field(description="The zone that the times are in, such as Europe/Berlin or UTC.")
    variables: dict[Annotated[str, AfterValidator(declared)], TextOrLines] = Field(
        default_factory=dict, validate_default=True, description="The variables of its orders."
    )
    missed: Annotated[Literal["latest", "all", "skip"], BeforeValidator(choice("latest", "all", "skip"))] = Field(
        default="latest", description="Which of the times that passed while nothing ran get an order."
    )
    overlap: Annotated[Literal["allow", "skip"], BeforeValidator(choice("allow", "skip"))] = Field(
        default="allow", description="With skip, a time is passed over while the last order is open."
    )

    def times_after(self, moment: datetime) -> Iterator[datetime]:
        """The start times later than `moment`, rising, in UTC."""
        last = moment.astimezone(UTC)
        for local in CronSim(self.cron, moment.astimezone(ZoneInfo(self.timezone))):
            # In an hour that repeats, a fixed time can be ahead on the wall clock and yet have passed.
            if (time := local.astimezone(UTC)) > last:
                yield (last := time)

    def latest_until(self, moment: datetime) -> datetime | None:
        """The last start time that is not later than `moment`, in UTC."""
        before = next(CronSim(self.cron, moment.astimezone(ZoneInfo(self.timezone)), reverse=True), None)
        # Going back misses `moment` itself, and the first pass through an hour that repeats.
        start = before.astimezone(UTC) if before else None
        since = self.times_after(start or moment - timedelta(seconds=1))
        return max(takewhile(lambda time: time <= moment, since), default=start)

    @field_validator("cron")
    @classmethod
    def _is_cron(cls, cron: str) -> str:
        fields = _NICKNAMES.get(cron.strip().lower()) or " ".join(cron.lower().split())
        try:
            CronSim(fields, datetime.now(UTC))
        except (CronSimError, ValueError) as error:
            cause = str(error).lower() if isinstance(error, CronSimError) else "bad number"
            order = "minute, hour, day of month, month and day of week"
            raise ValueError(f"{quoted(cron)} is not a cron line ({cause}); its fields are {order}") from None
        return fields

    @field_validator("timezone")
    @classmethod
    def _is_a_zone(cls, zone: str, info: ValidationInfo) -> str:
        if not info.context:
            return zone
        if zone.lower() not in _zones():
            raise Unknown("time zone", zone, _zones().values(), advice="write it like Europe/Berlin or UTC")
        return _zones()[zone.lower()]

    @field_validator("variables")
    @classmethod
    def _has_the_required(cls, variables: dict[str, str], info: ValidationInfo) -> dict[str, str]:
        for name in info.context.required if info.context else ():
            if name not in variables:
                raise ValueError(f"the schedule must give a value for the required variable {quoted(name)}")
        return variables
