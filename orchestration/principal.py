"""Who is asking. Every operation and every query takes one, so that permissions have a single place to go."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from enum import IntEnum, StrEnum
from typing import TYPE_CHECKING

from .refusals import Forbidden

if TYPE_CHECKING:
    from .language import Team


class Right(IntEnum):
    """What one may do with a workflow. Each right includes those before it."""

    NONE = 0
    VIEW = 1
    OPERATE = 2
    AUTHOR = 3  # An author may apply and remove it.

    @property
    def holder(self) -> str:
        return ("nobody", "a viewer", "an operator", "an author")[self]


class Role(StrEnum):
    """A role holds for all workflows. Each role may do all that those before it may."""

    MEMBER = "member"  # A member has only what their teams give them.
    VIEWER = "viewer"
    OPERATOR = "operator"
    ADMIN = "admin"

    @property
    def right(self) -> Right:
        """Returns the right that the role gives to every workflow."""
        return _RIGHT_OF_ROLE[self]


_RIGHT_OF_ROLE = {
    Role.MEMBER: Right.NONE,
    Role.VIEWER: Right.VIEW,
    Role.OPERATOR: Right.OPERATE,
    Role.ADMIN: Right.AUTHOR,
}


class Way(StrEnum):
    """How a principal has reached the product."""

    CONSOLE = "console"
    API = "api"
    COMMAND = "command"  # Such a command uses the database directly.
    JOB = "job"
    RULE = "rule"
    SYSTEM = "system"


@dataclass(frozen=True)
class Membership:
    """The right that a team gives to one principal."""

    team: "Team"
    right: Right
    workflow_ids: frozenset[int]  # These were the team's stored workflows when the principal was made.

    def covers(self, workflow: str | int) -> bool:
        return workflow in self.workflow_ids if isinstance(workflow, int) else self.team.has_workflow(workflow)


@dataclass(frozen=True)
class Principal:
    """A user, a token's user, a command on this machine, a job, a schedule or a restart rule.

    It holds the rights of the moment at which it was made, so make a new one for each request.
    """

    name: str  # This is what histories and the audit trail show as the actor.
    role: Role = Role.ADMIN
    groups: frozenset[str] = frozenset()
    memberships: tuple[Membership, ...] = ()
    way: Way = Way.SYSTEM
    token: str = ""  # This is the id and the name of the token that an API call carries, as in "3 (ci)".

    @property
    def is_a_job(self) -> bool:
        """A job goes by the name of its order. No user's name has a space."""
        return self.name.startswith("order ") and self.name.removeprefix("order ").isdigit()

    @property
    def is_a_person(self) -> bool:
        """A token counts as its user."""
        return self.way in (Way.CONSOLE, Way.API, Way.COMMAND)

    def is_among(self, users_and_groups: Iterable[str]) -> bool:
        """Returns whether the list names this user or one of their groups. Letter case counts only in a group."""
        return any(each in self.groups or each.lower() == self.name.lower() for each in users_and_groups)

    def has_role(self, least: Role) -> bool:
        return self.role.right >= least.right

    def require(self, least: Role) -> None:
        """Raises `Forbidden` unless the principal has at least this role. No team makes up for a lower one."""
        if not self.has_role(least):
            raise Forbidden(f"This needs the role {least}, and {self.name} has the role {self.role}.")

    def teams_with(self, right: Right) -> list["Team"]:
        """Returns the teams that give the principal at least this right."""
        return [each.team for each in self.memberships if each.right >= right]

    def may(self, right: Right, workflow: str | int) -> bool:
        """Returns whether the role or a team gives this right to the workflow with this name or id."""
        return self.role.right >= right or any(
            each.right >= right and each.covers(workflow) for each in self.memberships
        )

    def may_somewhere(self, right: Right) -> bool:
        """Returns whether the role or any team gives this right. It says nothing about a particular workflow."""
        return self.role.right >= right or bool(self.teams_with(right))

    def may_in_team(self, right: Right, team: str) -> bool:
        """Returns whether the role or the team with this name gives the right to what belongs to that team."""
        return self.role.right >= right or any(each.name == team for each in self.teams_with(right))

    def may_author(self, kind: str, name: str, team: str) -> bool:
        """Returns whether they may edit and remove this stored definition. `team` is that of its newest version."""
        if kind == "workflow":
            return self.may(Right.AUTHOR, name)
        return self.may_in_team(Right.AUTHOR, team) if kind == "restart_rule" else self.has_role(Role.ADMIN)

    def narrowed_to(self, right: Right) -> "Principal":
        """Returns this principal as one who sees only the workflows to which they have this right.

        An action on "all that match" chooses through it, so that it passes over what they may only view.
        """
        if self.role.right >= right:
            return self
        memberships = tuple(each for each in self.memberships if each.right >= right)
        return replace(self, role=Role.MEMBER, memberships=memberships)

    def require_right(self, right: Right, workflow: str) -> None:
        """The refusal names the workflow, so find it first through a query, which hides what may not be viewed."""
        if not self.may(right, workflow):
            self.require_somewhere(right)
            raise Forbidden(f"This needs {right.holder} of {workflow}, which {self.name} is not.")

    def require_somewhere(self, right: Right) -> None:
        """Turns away those who have this right to no workflow at all."""
        if not self.may_somewhere(right):
            self.require(next(role for role in Role if role.right >= right))


# The workers act as this principal when they do something that nobody asked for.
SYSTEM = Principal("")
