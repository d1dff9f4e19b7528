"""A team: some workflows, the people who work with them, and what their jobs may use."""

from collections.abc import Iterable, Iterator
from typing import Annotated, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from .conditions import EventName
from .faults import NestedValueError, quoted
from .globs import matches
from .model import Model
from .values import Name, PathName, ShellName, Text, UserName, WorkflowName, as_list, name, not_empty

_AS_LIST = BeforeValidator(as_list)
_People = Annotated[tuple[Annotated[str, BeforeValidator(lambda value: name(value, "", 150))], ...], _AS_LIST]


class Team(Model):
    """Gives people rights to some workflows, and says what those workflows may use."""

    name: PathName = Field(validation_alias="team", description="Its name.")
    description: Text = Field(default="", description="Who they are, or how to reach them.")
    workflows: Annotated[tuple[WorkflowName, ...], _AS_LIST, AfterValidator(not_empty)] = Field(
        description="The names of its workflows, or globs such as pay/*."
    )
    viewers: _People = Field(default=(), description="The users and groups who may view its workflows.")
    operators: _People = Field(default=(), description="Those who may also submit and act on their orders.")
    authors: _People = Field(default=(), description="Those who may also apply and remove its workflows and rules.")
    run_as: UserName | None = Field(default=None, description="The account that all its commands run as.")
    workstations: Annotated[tuple[PathName, ...], _AS_LIST] = Field(
        default=(), description="With run_as: the workstations and pools that it may use."
    )
    secrets: Annotated[tuple[ShellName, ...], _AS_LIST] = Field(
        default=(), description="Secrets that are refused to other workflows. With run_as, it may use no others."
    )
    events: Annotated[tuple[EventName, ...], _AS_LIST] = Field(
        default=(), description="The events that its operators may post. With run_as, it may use no others."
    )
    resources: Annotated[tuple[PathName, ...], _AS_LIST] = Field(
        default=(), description="With run_as: the resources that it may need."
    )
    webhooks: Annotated[tuple[Name, ...], _AS_LIST] = Field(
        default=(), description="With run_as: the webhooks that it may have."
    )

    @property
    def is_confined(self) -> bool:
        """Such a team runs everything as `run_as`, and uses only what it lists. Every team with authors is one."""
        return self.run_as is not None

    def has_workflow(self, workflow: str) -> bool:
        return matches(workflow, self.workflows)

    @model_validator(mode="after")
    def _check_is_confined_where_needed(self) -> Self:
        if self.authors and not (self.run_as and self.workstations):
            raise NestedValueError("authors can run code, so their team needs run_as and workstations", "authors")
        if self.run_as == "root":
            raise NestedValueError(
                f"{quoted(self.run_as)} can read all secrets; name a user with fewer rights", "run_as"
            )
        if self.run_as and not self.workstations:
            raise NestedValueError("a team with run_as needs the workstations that have this user", "run_as")
        return self


class Teams:
    """Several teams, such as all those in force."""

    def __init__(self, teams: Iterable[Team]) -> None:
        self._by_name = {team.name: team for team in teams}

    def __iter__(self) -> Iterator[Team]:
        return iter(self._by_name.values())

    def __len__(self) -> int:
        return len(self._by_name)

    def named(self, team: str) -> Team | None:
        return self._by_name.get(team)

    def any_has(self, teams: Iterable[str], workflow: str) -> bool:
        """Returns whether one of the teams with these names has the workflow."""
        return any(team and team.has_workflow(workflow) for team in map(self.named, teams))

    def keep_apart(self, workflow: str, other: str) -> bool:
        """Returns whether a team has the one workflow and not the other."""
        return any(team.has_workflow(workflow) and not team.has_workflow(other) for team in self)

    def sharing_an_account_with(self, team: Team) -> list[str]:
        """Returns the names of the other teams that run as the same user on one of its workstations."""
        same_account = (each for each in self if team.is_confined and each.run_as == team.run_as and each != team)
        return [each.name for each in same_account if set(each.workstations) & set(team.workstations)]

    def owners_of(self, workflow: str) -> list[Team]:
        """Returns the confined teams that have this workflow. Applying makes sure that there is at most one."""
        return [team for team in self if team.is_confined and team.has_workflow(workflow)]

    def owner_of(self, workflow: str) -> Team | None:
        return next(iter(self.owners_of(workflow)), None)

    def why_secret_is_refused(self, secret: str, workflow: str, owner: Team | None) -> str:
        """Returns "" if the workflow may use the secret. `owner` is the confined team that it runs for, if any."""
        if owner and secret not in owner.secrets:
            return f"the team {owner.name} does not list the secret {secret}"
        listing = [team for team in self if secret in team.secrets]
        if listing and not any(team.has_workflow(workflow) for team in listing):
            return f"the secret {secret} belongs to a team that does not have the workflow {workflow}"
        return ""
