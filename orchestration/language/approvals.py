"""The keys of an approval, which the `approve` step shares with a stream's job."""

from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field, ValidationInfo

from .clock_times import PeriodOrClockTime
from .model import Model
from .scope import BUILT_IN
from .templates import names_in
from .values import Flag, NonEmptyText, as_list, name, not_empty

LONGEST_QUESTION, MOST_APPROVERS = 1000, 100
QUESTION_DESCRIPTION = "The question that a second person must say yes to. It may hold $name."


def _question(text: str, info: ValidationInfo) -> str:
    if len(text) > LONGEST_QUESTION:
        raise ValueError(f"a question has at most {LONGEST_QUESTION:,} characters")
    if scope := info.context:
        scope.check_variables(names_in(text), BUILT_IN, scope.enclosing_loops, advice=", or write $$ for a dollar")
    return text


def _approvers(value: Any) -> list[str]:
    names = not_empty(as_list(value))
    if len(names) > MOST_APPROVERS:
        raise ValueError(f"by has at most {MOST_APPROVERS} names; name a group instead")
    return [name(each, without=",", longest=150) for each in names]


QuestionText = Annotated[NonEmptyText, AfterValidator(_question)]


class Approving(Model):
    question: QuestionText = Field(default="", validation_alias="approve", description=QUESTION_DESCRIPTION)
    by: Annotated[tuple[str, ...], BeforeValidator(_approvers)] = Field(
        default=(), description="The users or groups who may answer. Without it, any operator of the workflow may."
    )
    self_approval: Flag = Field(default=False, description="Let whoever submitted or changed the order approve it.")
    timeout: PeriodOrClockTime | None = Field(default=None, description="If it still waits then, the step fails.")
