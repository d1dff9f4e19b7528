"""What calls take."""

from datetime import UTC, datetime
from typing import Annotated

from pydantic import AfterValidator, AwareDatetime, BaseModel, ConfigDict, Field, PlainValidator

from console.records.paging import LARGEST_PAGE

Id = Annotated[int, Field(ge=1, lt=10**18)]
Scalar = str | bool | int | float


def _as_text(value: object) -> str:
    items = value if isinstance(value, list) else [value]
    if not all(isinstance(each, Scalar) for each in items):
        raise ValueError("a variable is text, a number, true or false, or a list of those")
    if isinstance(value, list) and any("\n" in each for each in items if isinstance(each, str)):
        raise ValueError("a list is held as lines, so its items cannot hold a line break")
    return "\n".join(str(each).lower() if isinstance(each, bool) else str(each) for each in items)


def _within_reach(moment: datetime) -> datetime:
    if not 1 < moment.year < 9999:
        raise ValueError("the year is out of range")
    return moment.astimezone(UTC)


Variables = dict[str, Annotated[str, PlainValidator(_as_text, json_schema_input_type=Scalar | list[Scalar])]]
Moment = Annotated[AwareDatetime, AfterValidator(_within_reach)]


class Body(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class Reasoned(Body):
    reason: str = Field("", description="Why; it goes into the history.")


NO_REASON = Reasoned()


class Paging(BaseModel):
    limit: int = Field(100, ge=1, le=LARGEST_PAGE)
    cursor: int | None = Field(None, ge=0, lt=10**18, description="The `next` of the page before.")
