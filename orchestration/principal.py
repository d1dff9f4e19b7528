"""Who is asking. Every operation and every query takes one, so that permissions have a single place to go."""

from dataclasses import dataclass
from enum import StrEnum

from .refusals import Forbidden


class Role(StrEnum):
    """Each role may do all that those before it may."""

    VIEWER = "viewer"
    OPERATOR = "operator"
    ADMIN = "admin"


@dataclass(frozen=True)
class Principal:
    """A user, a token's user, a command on this machine, a job, a schedule or a restart rule."""

    name: str  # This is what histories and the audit trail show as the actor.
    role: Role = Role.ADMIN

    @property
    def is_a_job(self) -> bool:
        """A job goes by the name of its order. No user's name has a space."""
        return self.name.startswith("order ") and self.name.removeprefix("order ").isdigit()

    def has_role(self, least: Role) -> bool:
        roles = list(Role)
        return roles.index(self.role) >= roles.index(least)

    def require(self, least: Role) -> None:
        """Raises `Forbidden` unless the principal has at least this role. Every role check ends here."""
        if not self.has_role(least):
            raise Forbidden(f"This needs the role {least}, and {self.name} has the role {self.role}.")


# The workers act as this principal when they do something that nobody asked for.
SYSTEM = Principal("")
