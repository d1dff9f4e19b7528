"""Who may do what, for the admins' pages."""

from collections import defaultdict
from dataclasses import dataclass

from console.models import ROLE_PREFIX, User
from orchestration.models.teams import teams_in_force
from orchestration.principal import Principal, Right, Role
from orchestration.queries.teams import right_in


@dataclass(frozen=True)
class UserRights:
    name: str
    role: Role
    groups: list[str]
    teams: dict[str, Right]  # These are the teams that give the user a right, by name.

    @property
    def most(self) -> Right:
        return max([self.role.right, *self.teams.values()])


def active_users(who: Principal) -> list[Principal]:
    """Returns them by name, each with their groups but without their teams."""
    who.require(Role.ADMIN)
    groups = defaultdict(set)
    for user, group in User.groups.through.objects.values_list("user_id", "group__name"):
        if not group.startswith(ROLE_PREFIX):
            groups[user].add(group)
    users = User.objects.filter(is_active=True).order_by("username")
    return [Principal(user.username, Role(user.role), frozenset(groups[user.id])) for user in users]


def list_rights(who: Principal, workflow: str = "") -> list[UserRights]:
    """With a workflow's name, it lists only those who may view that, and only the teams that have it."""
    teams = [team for team in teams_in_force() if not workflow or team.has_workflow(workflow)]
    found = []
    for user in active_users(who):
        rights = {team.name: right for team in teams if (right := right_in(team, user))}
        found.append(UserRights(user.name, user.role, sorted(user.groups), rights))
    return [each for each in found if each.most] if workflow else found
