"""When a workflow's orders start by themselves. `timetables` works out the times."""

from datetime import date
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    PlainValidator,
    ValidationInfo,
    field_validator,
    model_validator,
)

from . import cron, date_rules
from .calendars import CalendarName
from .clock_times import PeriodOrClockTime
from .dates import Date, looks_like_dates, normalize_dates
from .faults import NestedValueError, quoted
from .model import Model
from .values import NonEmptyText, TextOrLines, as_list, check_declared, choice, not_empty, path_name, whole_number
from .zones import Zone

IfClosed = Literal["skip", "run", "next", "previous"]


def _place_in_month(value: Any) -> int:
    if not (number := whole_number(-31, 31)(value)):
        raise ValueError("the first open day is 1, and the last is -1")
    return number


PlaceInMonth = Annotated[int, BeforeValidator(_place_in_month)]


class DayRule(Model):
    """Days that `except` leaves out. They are picked as a schedule picks its own."""

    rrule: Annotated[NonEmptyText, AfterValidator(date_rules.normalize)] | None = Field(
        default=None, description="The dates of this RFC 5545 rule."
    )
    calendar: CalendarName | None = Field(default=None, description="Of those, only this calendar's open days.")
    if_closed: Annotated[Literal["skip", "next", "previous"], BeforeValidator(choice("skip", "next", "previous"))] = (
        Field(default="skip", description="A date that the calendar closes is skipped, or moved to an open day.")
    )
    first_day: Date | None = Field(default=None, validation_alias="from", description="The first business day.")
    last_day: Date | None = Field(default=None, validation_alias="until", description="The last business day.")

    @model_validator(mode="after")
    def _check_keys_fit_together(self) -> Self:
        if not (self.rrule or self.calendar):
            raise ValueError("an entry of `except` is a date or a calendar's name, or has the key rrule or calendar")
        if self.if_closed != "skip" and not self.calendar:
            raise NestedValueError("if_closed needs a calendar beside it", "if_closed")
        _check_days(self.rrule, self.first_day, self.last_day)
        return self

    def __str__(self) -> str:
        return ", ".join(f"{key} {value}" for key, value in self.written().items())


def _check_days(rrule: str | None, first_day: date | None, last_day: date | None) -> None:
    if first_day and last_day and last_day < first_day:
        raise NestedValueError(f"until ({last_day}) lies before from ({first_day})", "until")
    if rrule and not first_day and date_rules.needs_first_day(rrule):
        raise NestedValueError(f"the rule {quoted(rrule)} is counted from a day; give it as `from`", "rrule")


def _exception(value: Any, info: ValidationInfo) -> str | DayRule:
    if isinstance(value, dict | DayRule):
        return DayRule.model_validate(value, context=info.context)
    return path_name(normalize_dates(value) if isinstance(value, str) and looks_like_dates(value) else value)


_Exception = Annotated[str | DayRule, PlainValidator(_exception)]


class Schedule(Model):
    """Times at which an order is submitted."""

    cron: NonEmptyText = Field(
        description="Minute, hour, day of month, month and day of week, such as 30 2 * * mon-fri."
    )
    timezone: Zone | None = Field(
        default=None, description="The zone that the times are in, such as Europe/Berlin, if not the calendar's."
    )
    calendar: CalendarName | None = Field(
        default=None, description="The calendar that says which days are open, if not the workflow's."
    )
    if_closed: Annotated[IfClosed, BeforeValidator(choice("skip", "run", "next", "previous"))] = Field(
        default="skip", description="On a closed day: skip the time, run, or move it to the next or previous open day."
    )
    open_day: Annotated[tuple[PlaceInMonth, ...], BeforeValidator(as_list), AfterValidator(not_empty)] = Field(
        default=(), description="Only these open days of the month: 3, or [1, -1] for the first and the last."
    )
    rrule: Annotated[NonEmptyText, AfterValidator(date_rules.normalize)] | None = Field(
        default=None, description="Only the dates of this RFC 5545 rule, such as FREQ=WEEKLY;INTERVAL=2;BYDAY=FR."
    )
    exceptions: Annotated[tuple[_Exception, ...], BeforeValidator(as_list)] = Field(
        default=(), validation_alias="except", description="Not these dates, calendars' open days or rules' dates."
    )
    first_day: Date | None = Field(default=None, validation_alias="from", description="The first business day.")
    last_day: Date | None = Field(default=None, validation_alias="until", description="The last business day.")
    days_later: Annotated[int, BeforeValidator(whole_number(0, 366))] = Field(
        default=0, description="The order starts this many calendar days after the day that it is for."
    )
    variables: dict[Annotated[str, AfterValidator(check_declared)], TextOrLines] = Field(
        default_factory=dict, validate_default=True, description="The variables of its orders."
    )
    missed: Annotated[Literal["latest", "all", "skip"], BeforeValidator(choice("latest", "all", "skip"))] = Field(
        default="latest", description="Which of the times that passed while nothing ran get an order."
    )
    overlap: Annotated[Literal["allow", "skip"], BeforeValidator(choice("allow", "skip"))] = Field(
        default="allow", description="With skip, a time gets no order while the last order is open."
    )
    if_duplicate: Annotated[Literal["run", "skip"], BeforeValidator(choice("run", "skip"))] = Field(
        default="run", description="With skip, a start that a schedule further up has too gives no second order."
    )
    latest_start: PeriodOrClockTime | None = Field(default=None, description="Its orders', if not the workflow's.")
    deadline: PeriodOrClockTime | None = Field(default=None, description="Its orders', if not the workflow's.")

    @property
    def except_dates(self) -> tuple[str, ...]:
        return tuple(entry for entry in self.exceptions if isinstance(entry, str) and looks_like_dates(entry))

    @property
    def except_calendars(self) -> tuple[str, ...]:
        return tuple(entry for entry in self.exceptions if isinstance(entry, str) and not looks_like_dates(entry))

    @property
    def except_rules(self) -> tuple[DayRule, ...]:
        return tuple(entry for entry in self.exceptions if isinstance(entry, DayRule))

    @field_validator("cron")
    @classmethod
    def _check_cron(cls, line: str, info: ValidationInfo) -> str:
        return cron.checked(line, is_from_a_file=bool(info.context))

    @field_validator("variables")
    @classmethod
    def _check_required_variables(cls, variables: dict[str, str], info: ValidationInfo) -> dict[str, str]:
        for name in info.context.required if info.context else ():
            if name not in variables:
                raise ValueError(f"the schedule must give a value for the required variable {quoted(name)}")
        return variables

    @model_validator(mode="after")
    def _check_keys_fit_together(self, info: ValidationInfo) -> Self:
        if not info.context:
            return self
        if not (self.calendar or info.context.has_calendar):
            if not self.timezone:
                raise ValueError("'timezone' is missing or has no value; only with a calendar may it be left out")
            for key in ("if_closed", "open_day"):
                if key in self.model_fields_set:
                    raise NestedValueError(f"{key} needs a calendar, since without one every day is open", key)
        _check_days(self.rrule, self.first_day, self.last_day)
        return self
