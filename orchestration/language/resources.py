"""A resource: something of which only so many units may be in use at once."""

from datetime import datetime, timedelta
from typing import Annotated
from zoneinfo import ZoneInfo

from pydantic import BeforeValidator, Field, ValidationInfo, field_validator

from . import cron
from .model import Model
from .values import Count, NonEmptyText, PathName, Period, Text, as_list
from .zones import Zone

MOST_WINDOWS_JOINED = 100  # Windows that overlap may follow each other for ever.


class Window(Model):
    """Recurring times in which a resource gives out no units."""

    cron: NonEmptyText = Field(description="When it closes, such as 0 2 * * sun.")
    timezone: Zone = Field(description="The zone that the times are in, such as Europe/Berlin or UTC.")
    length: Period = Field(validation_alias="for", description="How long it stays closed.")

    def first_ending_after(self, moment: datetime) -> tuple[datetime, datetime] | None:
        """Returns the start and the end of the earliest window that is not over at `moment`."""
        length = timedelta(seconds=self.length)
        start = next(cron.times_after(self.cron, ZoneInfo(self.timezone), moment - length), None)
        return (start, start + length) if start else None

    @field_validator("cron")
    @classmethod
    def _check_cron(cls, line: str, info: ValidationInfo) -> str:
        return cron.checked(line, is_from_a_file=bool(info.context))


class Resource(Model):
    """Something that jobs share, such as a database or a licence."""

    name: PathName = Field(validation_alias="resource", description="Its name, which `needs` refers to.")
    description: Text = Field(default="", description="What it stands for.")
    capacity: Count = Field(default=1, description="How many units may be in use at once.")
    closed: Annotated[tuple[Window, ...], BeforeValidator(as_list)] = Field(
        default=(), description="The windows in which it gives out no units."
    )

    def next_closing(self, moment: datetime) -> datetime | None:
        """Returns the start of the earliest window that is not over. It is not after `moment` if that one has begun."""
        return min((start for start, _ in self._windows_not_over(moment)), default=None)

    def closed_until(self, moment: datetime) -> datetime | None:
        """Returns None if it is open at `moment`."""
        until = moment
        for _ in range(MOST_WINDOWS_JOINED):
            ends = [end for start, end in self._windows_not_over(until) if start <= until]
            if not ends:
                break
            until = max(ends)
        return until if until > moment else None

    def _windows_not_over(self, moment: datetime) -> list[tuple[datetime, datetime]]:
        return [found for window in self.closed if (found := window.first_ending_after(moment))]
