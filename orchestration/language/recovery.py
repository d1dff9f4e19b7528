"""What a job does about its own failure."""

from typing import Annotated, Any, Literal, Self, get_args

from pydantic import BeforeValidator, Field, ValidationInfo, field_validator, model_validator

from .clause import parse_clause
from .model import Model
from .scope import Scope
from .values import Codes, Duration, Flag, Name, PathName, WorkflowName, choice, whole_number

Action = Literal["stop", "continue", "restart", "failover", "disable"]
_Action = Annotated[Action, BeforeValidator(choice(*get_args(Action)))]


class RecoveryJob(Model):
    """JOB or WORKFLOW/JOB, optionally with WORKSTATION# in front."""

    workstation: PathName | None = Field(default=None, description="Where it runs, in place of the job's own choice.")
    workflow: WorkflowName | None = Field(default=None, description="The workflow that defines it, if not this one.")
    job: Name = Field(description="The job's name.")

    @classmethod
    def expand(cls, value: Any, scope: Scope | None) -> Any:
        if isinstance(value, str):
            workstation, _, path = value.rpartition("#")
            workflow, _, job = path.removeprefix("/").rpartition("/")
            return {"workstation": workstation.removeprefix("/") or None, "workflow": workflow or None, "job": job}
        return value

    @field_validator("workflow")
    @classmethod
    def _drop_own_workflow(cls, workflow: str | None, info: ValidationInfo) -> str | None:
        return None if info.context and workflow == info.context.workflow else workflow

    @model_validator(mode="after")
    def _check_job_exists(self, info: ValidationInfo) -> Self:
        if info.context and self.workflow is None:
            info.context.check_job(self.job)
        return self

    def __str__(self) -> str:
        path = f"{self.workflow}/{self.job}" if self.workflow else self.job
        return f"{self.workstation}#{path}" if self.workstation else path

    def written(self) -> str:
        return str(self)


class Recovery(Model):
    """What follows a failure, as keys or as a clause such as `rerun for 3 attempts after clean-up`."""

    on_failure: _Action = Field(default="stop", description="What follows a run that ends badly.")
    on_machine_failure: _Action = Field(default="stop", description="What follows when its workstation is lost.")
    attempts: Annotated[int, BeforeValidator(whole_number(1, 10_000))] = Field(
        default=1, description="How many more runs a restart or failover may make."
    )
    every: Duration = Field(default=0.0, description="The wait before each of those runs.")
    after: RecoveryJob | None = Field(default=None, description="A job that runs after the failure, to mend it.")
    only_codes: Codes | None = Field(default=None, description="The return codes that are worth recovering from.")
    reset_variables: Flag = Field(default=False, description="Take active variables anew for each restart.")

    @property
    def is_fenced(self) -> bool:
        """Whether the order moves on without a silent workstation. The job is then killed before it counts as lost."""
        return self.on_machine_failure in ("failover", "continue")

    @classmethod
    def expand(cls, value: Any, scope: Scope | None) -> Any:
        return parse_clause(value) if isinstance(value, str) else value
