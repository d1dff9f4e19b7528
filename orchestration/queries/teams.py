"""Teams, and the rights that they give."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

from orchestration import language
from orchestration.models import Workflow
from orchestration.models.teams import teams_in_force
from orchestration.principal import Membership, Principal, Right, Role


def right_in(team: language.Team, who: Principal) -> Right:
    """Returns the highest right that the team's lists give to this user or to one of their groups."""
    lists = {Right.AUTHOR: team.authors, Right.OPERATE: team.operators, Right.VIEW: team.viewers}
    return next((right for right, names in lists.items() if who.is_among(names)), Right.NONE)


def with_memberships(who: Principal) -> Principal:
    """Adds the rights that the teams in force give to this user."""
    rights = {team: right for team in teams_in_force() if (right := right_in(team, who))}
    return replace(who, memberships=_memberships(rights))


def principal_within(name: str, teams: Iterable[language.Team], right: Right = Right.OPERATE) -> Principal:
    """Returns a principal, such as a team's job or rule, that has this right in these teams and no other right."""
    return Principal(name, Role.MEMBER, memberships=_memberships(dict.fromkeys(teams, right)))


def _memberships(rights: Mapping[language.Team, Right]) -> tuple[Membership, ...]:
    workflows = list(Workflow.objects.values_list("id", "name")) if rights else []
    return tuple(
        Membership(team, right, frozenset(number for number, name in workflows if team.has_workflow(name)))
        for team, right in rights.items()
    )
