"""What calls take."""

from datetime import UTC, datetime
from typing import Annotated, Any

from pydantic import AfterValidator, AwareDatetime, BaseModel, ConfigDict, Field, PlainValidator, model_validator

from orchestration.queries.paging import LARGEST_PAGE, PageRequest
from orchestration.refusals import hint

Id = Annotated[int, Field(ge=1, lt=10**18)]
Scalar = str | bool | int | float


def _as_text(name: str, value: object) -> str:
    items = value if isinstance(value, list) else [value]
    if not all(isinstance(each, Scalar) for each in items):
        raise ValueError(f"'{name[:100]}' must be text, a number, true or false, or a list of those")
    if isinstance(value, list) and any("\n" in each for each in items if isinstance(each, str)):
        raise ValueError(f"'{name[:100]}' is held as lines, so its items cannot hold a line break")
    return "\n".join(str(each).lower() if isinstance(each, bool) else str(each) for each in items)


def _as_variables(given: object) -> dict[str, str]:
    if not isinstance(given, dict):
        raise ValueError("must be a JSON object")
    return {name: _as_text(name, value) for name, value in given.items()}


def _within_reach(moment: datetime) -> datetime:
    if not 1 < moment.year < 9999:
        raise ValueError("the year is out of range")
    return moment.astimezone(UTC)


Variables = Annotated[dict[str, str], PlainValidator(_as_variables, dict[str, Scalar | list[Scalar]])]
Moment = Annotated[AwareDatetime, AfterValidator(_within_reach)]


class Body(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    @model_validator(mode="before")
    @classmethod
    def _knows_every_key(cls, given: object) -> object:
        """Names only the first unknown key, since a fault for each of a million keys would fill the memory."""
        known = [str(field.validation_alias or name) for name, field in cls.model_fields.items()]
        for key in given if isinstance(given, dict) else ():
            if key not in known:
                raise ValueError(f"unknown key '{key[:100]}'.{hint(key, known)}")
        return given


class Reasoned(Body):
    reason: str = Field("", description="Why; it goes into the history.")


NO_REASON = Reasoned()


class Paging(BaseModel):
    limit: int = Field(100, ge=1, le=LARGEST_PAGE)
    cursor: int | None = Field(None, ge=0, lt=10**18, description="The `next` of the page before.")

    def page_request(self) -> PageRequest:
        return PageRequest(self.limit, self.cursor)


def any_of(description: str = "") -> Any:
    """Marks a filter that may be given several times."""
    return Field(default_factory=list, description=f"{description} Repeat it to select several.".strip())


NAME_OR_GLOB = "A name, or a glob with a * such as edi/*."
