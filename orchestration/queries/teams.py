"""Teams, and the rights that they give."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

from orchestration import language
from orchestration.models import Rule, Team, Workflow
from orchestration.models.teams import teams_in_force
from orchestration.principal import Membership, Principal, Right, Role


@dataclass(frozen=True)
class ListedTeam:
    id: int
    name: str
    version: int
    definition: language.Team
    workflows: list[str]  # These are the names of its workflows that are in force.
    rules: list[str]


def list_teams(who: Principal) -> list[ListedTeam]:
    """Lists the teams in force by name. They say who may do what, so they are for admins."""
    who.require(Role.ADMIN)
    workflows = list(Workflow.objects.filter(retired=False).order_by("name").values_list("name", flat=True))
    rules = list(Rule.objects.filter(retired=False).order_by("name").values_list("name", "version__team"))
    found = []
    for row in Team.objects.filter(retired=False).select_related("version").order_by("name"):
        team = row.version.definition
        assert isinstance(team, language.Team)
        own_rules = [name for name, its_team in rules if its_team == row.name]
        own_workflows = list(filter(team.has_workflow, workflows))
        found.append(ListedTeam(row.id, row.name, row.version.number, team, own_workflows, own_rules))
    return found


def left_with_former_teams(who: Principal) -> list[tuple[str, str]]:
    """Returns each workflow that still runs for the team whose author wrote it, though it is no longer in that team."""
    who.require(Role.ADMIN)
    teams, authored = teams_in_force(), Workflow.objects.filter(retired=False).exclude(version__team="")
    return [
        (name, team)
        for name, team in authored.order_by("name").values_list("name", "version__team")
        if team not in (owner.name for owner in teams.owners_of(name))
    ]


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
