"""Whether a principal may do an action to one thing. A role that is high enough always may, and so may a team."""

from typing import Any

from orchestration.principal import Principal, Right, Role
from orchestration.refusals import Forbidden

from .declaration import Action, Target


def least_for(action: Action) -> Role | Right:
    """Returns what a principal needs to be let in at all. A workstation belongs to no team, so it takes the role."""
    return action.role if action.target is Target.WORKSTATION else action.role.right


def is_open_to(principal: Principal, action: Action) -> bool:
    """Returns whether there can be anything that the principal may do it to."""
    least = least_for(action)
    return principal.may_somewhere(least) if isinstance(least, Right) else principal.has_role(least)


def require_open_to(principal: Principal, action: Action) -> None:
    if not is_open_to(principal, action):
        principal.require(action.role)


def permits(principal: Principal, action: Action, row: Any) -> bool:
    return _has_the_right(principal, action, row) and not (action.forbids and action.forbids(principal, row))


def _has_the_right(principal: Principal, action: Action, row: Any) -> bool:
    if principal.has_role(action.role):
        return True
    right = action.role.right
    match action.target:
        case Target.WORKSTATION:
            return False
        case Target.RULE:
            return principal.may_in_team(right, row.version.team)
        case Target.DEFINITION:
            version = getattr(row, "version", row)  # A dialog has the newest version, and a page the row that names it.
            return principal.may_author(version.kind, version.name, version.team)
        case Target.HOLD:
            return bool(row.reaches_only(principal.teams_with(right)))
        case Target.WORKFLOW:
            return principal.may(right, row.id)
        case _:  # Everything else belongs to one workflow.
            return principal.may(right, row.workflow_id)


def refusal_for(principal: Principal, action: Action, row: Any) -> Forbidden:
    if action.forbids and (cause := action.forbids(principal, row)):
        return Forbidden(cause)
    return Forbidden(f"{principal.name} may view it, but only {action.role.right.holder} of it may {action.name} it.")
