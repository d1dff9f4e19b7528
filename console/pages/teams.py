"""The admins' pages for teams, and for who may do what."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import path

from console.accounts.access import principal_of, requires
from console.accounts.rights import UserRights, active_users, list_rights
from orchestration.principal import Principal, Right, Role
from orchestration.queries.paging import page_by_position
from orchestration.queries.teams import left_with_former_teams, list_teams
from orchestration.queries.workflows import workflow_names

from . import params
from .workflows.versions import versions_context

MOST_WORKFLOWS = 8
VERBS = {Right.VIEW: "View", Right.OPERATE: "View and operate", Right.AUTHOR: "View, operate and edit"}


class Entry(NamedTuple):
    """A name in one of a team's lists, with whom it stands for now."""

    name: str
    is_a_user: bool
    in_group: int


class People:
    def __init__(self, users: Sequence[Principal]) -> None:
        self._names = {user.name.lower() for user in users}
        self._group_sizes = Counter(group for user in users for group in user.groups)

    def entries(self, names: Sequence[str]) -> list[Entry]:
        return [Entry(name, name.lower() in self._names, self._group_sizes[name]) for name in names]


def listing(request: HttpRequest) -> HttpResponse:
    who = principal_of(request)
    people, cards = People(active_users(who)), []
    for team in list_teams(who):
        written = team.definition
        lists = {"Viewers": written.viewers, "Operators": written.operators, "Authors": written.authors}
        uses = {key: getattr(written, key) for key in ("workstations", "secrets", "events", "resources", "webhooks")}
        cards.append(
            {
                "team": team,
                "workflows": team.workflows[:MOST_WORKFLOWS],
                "more_workflows": max(len(team.workflows) - MOST_WORKFLOWS, 0),
                "people": [(title, people.entries(names)) for title, names in lists.items() if names],
                "uses": [(key, names) for key, names in uses.items() if names],
            }
        )
    return render(request, "teams/list.html", {"cards": cards, "left": left_with_former_teams(who)})


@requires(Role.ADMIN)
def versions(request: HttpRequest, name: str) -> HttpResponse:
    return render(request, "teams/versions.html", versions_context(request, "team", name))


def _grants(user: UserRights) -> list[tuple[str, str]]:
    """Returns what the user may do, each with the team that gives it, or with "" if the role does."""
    return [(VERBS[right], team) for team, right in {"": user.role.right, **user.teams}.items() if right]


def rights(request: HttpRequest) -> HttpResponse:
    who, workflow, text = principal_of(request), params.text(request, "workflow"), params.text(request, "q").lower()
    found = [
        (each, _grants(each))
        for each in list_rights(who, workflow)
        if any(text in name.lower() for name in (each.name, *each.groups, *each.teams))
    ]
    names = workflow_names(who)
    context = {"page": page_by_position(found, params.page_request(request)), "workflow": workflow, "names": names}
    return render(request, "teams/rights.html", context | {"is_stored": workflow in names})


urlpatterns = [
    path("teams/", listing, name="teams"),
    path("teams/<path:name>/", versions),
    path("rights/", rights, name="rights"),
]
