"""The steps of a workflow."""

from collections.abc import Iterator, Sequence
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    PlainValidator,
    ValidationInfo,
    ValidatorFunctionWrapHandler,
    WrapValidator,
    field_validator,
    model_validator,
)

from . import templates
from .approvals import QUESTION_DESCRIPTION, Approving, QuestionText
from .conditions import CONDITIONS_DESCRIPTION, Conditions, EventName, Waiting
from .expressions import names_in
from .faults import Unknown, either
from .limits import MAX_LEVELS, MAX_STEPS
from .model import Model, lookup
from .needs import Needs
from .scope import BUILT_IN, Scope
from .streams import StreamJob, check_acyclic
from .values import (
    Count,
    Duration,
    Flag,
    Name,
    NonEmptyText,
    Text,
    TextOrLines,
    VariableName,
    WorkflowName,
    as_list,
    as_ordered_mapping,
    check_declared,
    choice,
    not_empty,
    text,
    whole_number,
)


def _step(value: Any, info: ValidationInfo) -> Any:
    if isinstance(value, BaseStep):
        return value
    if isinstance(value, str):
        return JobStep.model_validate(value, context=info.context)
    if not isinstance(value, dict) or not value:
        raise ValueError(f"a step is a job's name, or has one of the keys {either(STEP_KINDS)}")
    return _kind_of(value).model_validate(value, context=info.context)


def _kind_of(step: dict[str, Any]) -> "type[BaseStep]":
    kinds = list(dict.fromkeys(key.lower() for key in step if key.lower() in STEP_KINDS))
    if len(kinds) == 1:
        return STEP_KINDS[kinds[0]]
    if kinds:
        raise ValueError(f"one step cannot be both {kinds[0]} and {kinds[1]}; begin each step with its own -")
    for key in step:
        owners = [word for word, kind in STEP_KINDS.items() if key.lower() in kind.file_keys().values()]
        if not owners:
            raise Unknown("kind of step", key, STEP_KINDS)
    raise ValueError(f"{key} belongs in the same step as {either(owners)}, with no - of its own")


def _count_steps(scope: Scope, more: int) -> None:
    scope.steps += more
    if scope.steps > MAX_STEPS >= scope.steps - more:
        raise ValueError(f"a workflow has at most {MAX_STEPS:,} steps")


def _block(value: Any, validate: ValidatorFunctionWrapHandler, info: ValidationInfo) -> Any:
    steps = [] if value is None else as_list(value)
    if not (scope := info.context):
        return validate(steps)
    _count_steps(scope, len(steps))
    if steps and scope.level == MAX_LEVELS:
        raise ValueError(f"this is nested too deeply: steps may have {MAX_LEVELS} levels")
    scope.level += 1
    try:
        return validate(steps)
    finally:
        scope.level -= 1


def _count_use(job: str, info: ValidationInfo) -> str:
    if info.context:
        info.context.check_job(job)
        info.context.uses[job] += 1
    return job


def _tries(value: Any) -> int | None:
    if value is None or text(value).strip().lower() == "unlimited":
        return None
    try:
        return whole_number(1, 1_000_000)(value)
    except ValueError as error:
        raise ValueError(f"{error}; it may also be `unlimited`") from None


def _template(template: str, info: ValidationInfo) -> str:
    if scope := info.context:
        advice = ", or write $$ for a dollar"
        scope.check_variables(templates.names_in(template), BUILT_IN, scope.enclosing_loops, advice=advice)
    return template


OptionalBlock = Annotated[tuple[Annotated["Step", PlainValidator(_step)], ...], WrapValidator(_block)]
Block = Annotated[OptionalBlock, AfterValidator(not_empty)]
_UsedJob = Annotated[Name, AfterValidator(_count_use)]
_Returns = Annotated[tuple[Annotated[NonEmptyText, AfterValidator(check_declared)], ...], BeforeValidator(as_list)]
_RETURNS_DESCRIPTION = "Variables to copy back from the children that set them, as lines in the children's sequence."
_JOIN_DESCRIPTION = "Let a failed child leave at once, instead of waiting for an operator."


class BaseStep(Model):
    label: Name | None = Field(default=None, description="A name for the step, to resume an order at.")

    @field_validator("label")
    @classmethod
    def _check_label_is_unique(cls, label: str | None, info: ValidationInfo) -> str | None:
        if info.context and label:
            info.context.add_label(label)
        return label


class JobStep(BaseStep):
    """Run a job."""

    shorthand_key = "job"

    job: _UsedJob = Field(description="The job to run.")

    @model_validator(mode="after")
    def _note_own_label(self, info: ValidationInfo) -> Self:
        if info.context and self.label == self.job:
            info.context.labelled_as_their_job.add(self.job)
        return self

    def written(self) -> Any:
        return self.job if self.label is None else super().written()


class Retry(BaseStep):
    """After a failure, begin a block again."""

    steps: Block = Field(validation_alias="retry", description="The steps to begin again after a failure.")
    tries: Annotated[int | None, BeforeValidator(_tries)] = Field(
        description="How many tries in all, the first too, or `unlimited`."
    )
    delays: Annotated[tuple[Duration, ...], BeforeValidator(as_list)] = Field(
        default=(), description="The waits between tries. The last one repeats."
    )

    def written(self) -> dict[str, Any]:
        return {**super().written(), "tries": self.tries or "unlimited"}


class Try(BaseStep):
    """Handle a failure, and go on."""

    steps: Block = Field(validation_alias="try", description="The steps whose failure is caught.")
    catch: OptionalBlock = Field(default=(), description="The steps that run after a failure. May be empty.")


class If(BaseStep):
    """Choose between two blocks."""

    condition: NonEmptyText = Field(validation_alias="if", description="A condition, such as try_count > 1.")
    then: Block = Field(description="The steps for when it holds.")
    otherwise: OptionalBlock = Field(default=(), validation_alias="else", description="The steps for when it does not.")

    @field_validator("condition")
    @classmethod
    def _check_condition(cls, condition: str, info: ValidationInfo) -> str:
        if scope := info.context:
            scope.check_variables(
                names_in(condition), BUILT_IN, scope.enclosing_loops, advice=", or put text in quotes"
            )
        return condition


class Finish(BaseStep):
    """Leave the workflow, or the branch."""

    outcome: Annotated[Literal["successful", "failed"], BeforeValidator(choice("successful", "failed"))] = Field(
        validation_alias="finish", description="The outcome to leave with."
    )
    message: Text = Field(default="", description="Why, for the order's history.")


class Fail(BaseStep):
    """Fail here, as a job would."""

    message: NonEmptyText = Field(validation_alias="fail", description="The error's text.")


class Fork(BaseStep):
    """Run branches side by side, each as a child order."""

    ordered_keys = ("fork",)

    branches: Annotated[dict[Name, Block], BeforeValidator(as_ordered_mapping), AfterValidator(not_empty)] = Field(
        validation_alias="fork", description="Each branch's name and steps."
    )
    join_if_failed: Flag = Field(default=False, description=_JOIN_DESCRIPTION)
    returns: _Returns = Field(default=(), description=_RETURNS_DESCRIPTION)


class ForEach(BaseStep):
    """Run the same steps for each line of a variable, each as a child order."""

    name: VariableName = Field(validation_alias="for_each", description="The variable that holds a child's line.")
    variable: NonEmptyText = Field(validation_alias="in", description="The variable that holds the list.")
    steps: Block = Field(description="The steps of each child.")
    join_if_failed: Flag = Field(default=False, description=_JOIN_DESCRIPTION)
    max_parallel: Count | None = Field(default=None, description="How many children may run at once.")
    returns: _Returns = Field(default=(), description=_RETURNS_DESCRIPTION)

    @field_validator("variable")
    @classmethod
    def _check_variable(cls, variable: str, info: ValidationInfo) -> str:
        if scope := info.context:
            scope.check_variables([variable], scope.enclosing_loops[:-1])
        return variable

    @model_validator(mode="wrap")
    @classmethod
    def _track_enclosing_loops(cls, value: Any, validate: ValidatorFunctionWrapHandler, info: ValidationInfo) -> Any:
        loops = info.context.enclosing_loops if info.context else []
        loops.append(str(lookup(value, "for_each")))
        try:
            return validate(value)
        finally:
            loops.pop()


class Call(BaseStep):
    """Run another workflow, as a child order."""

    workflow: WorkflowName = Field(validation_alias="call", description="The workflow to run.")
    variables: dict[VariableName, Annotated[TextOrLines, AfterValidator(_template)]] = Field(
        default_factory=dict, description="The callee's variables. Each is a text that may hold $name."
    )
    returns: _Returns = Field(default=(), description="Variables to copy back, if the callee sets them.")
    join_if_failed: Flag = Field(default=False, description=_JOIN_DESCRIPTION)


class NeedsBlock(BaseStep):
    """Hold resources while some steps run."""

    needs: Needs = Field(description="A resource's name, or names with a number of units or `all`.")
    steps: Block = Field(description="The steps that run while the order holds them.")
    keep_on_failure: Flag = Field(default=False, description="Keep them while the order is failed or suspended.")


class Stream(BaseStep):
    """Run jobs as their dependencies allow."""

    jobs: dict[_UsedJob, StreamJob] = Field(
        validation_alias="stream", description="Each job, with the jobs that it follows and what it waits for."
    )
    max_parallel: Count | None = Field(default=None, description="How many of its jobs may run at once.")

    @field_validator("jobs", mode="wrap")
    @classmethod
    def _check_dependencies(cls, value: Any, validate: ValidatorFunctionWrapHandler, info: ValidationInfo) -> Any:
        entries = as_ordered_mapping(value)
        if not info.context or not isinstance(entries, dict):
            return validate(entries)
        _count_steps(info.context, len(not_empty(entries)) - 1)
        info.context.stream = entries
        jobs = validate(entries)
        check_acyclic(jobs)
        return jobs

    def written(self) -> dict[str, Any]:
        entries = [{name: job.written()} for name, job in self.jobs.items()]
        return {**super().written(), "stream": entries}


class WaitStep(BaseStep, Waiting):
    """Wait for other workflows, files, events, times or commands."""

    conditions: Conditions = Field(validation_alias="wait", description=CONDITIONS_DESCRIPTION)


class Approve(BaseStep, Approving):
    """Wait until a second person approves."""

    question: QuestionText = Field(validation_alias="approve", description=QUESTION_DESCRIPTION)


class Post(BaseStep):
    """Post an event for the order's date."""

    event: EventName = Field(validation_alias="post", description="The event's name.")


Step = (
    JobStep | NeedsBlock | Retry | Try | If | Finish | Fail | Fork | ForEach | Call | Stream | WaitStep | Approve | Post
)

STEP_KINDS: dict[str, type[BaseStep]] = {
    "job": JobStep,
    "retry": Retry,
    "try": Try,
    "if": If,
    "finish": Finish,
    "fail": Fail,
    "fork": Fork,
    "for_each": ForEach,
    "call": Call,
    "stream": Stream,
    "needs": NeedsBlock,
    "wait": WaitStep,
    "approve": Approve,
    "post": Post,
}

Path = tuple[str | int, ...]  # These keys lead to a part of a document.


def every_step(steps: Sequence[Step], path: Path = ()) -> Iterator[tuple[Path, Step]]:
    """Yields the steps and all that are nested in them, each with its place in the document."""
    for index, step in enumerate(steps):
        yield (*path, index), step
        for name, key in step.file_keys().items():
            if name in ("steps", "catch", "then", "otherwise"):
                yield from every_step(getattr(step, name), (*path, index, key))
        for branch, block in step.branches.items() if isinstance(step, Fork) else ():
            yield from every_step(block, (*path, index, "fork", branch))
