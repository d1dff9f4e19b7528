from datetime import datetime
from functools import lru_cache

from orchestration import language

from .workflows import StoredDefinition, Version


class Team(StoredDefinition):
    """The row stays when a team is removed, because open orders may still run what its authors wrote."""


def teams_in_force() -> language.Teams:
    rows = Team.objects.filter(retired=False).order_by("name").values_list("version_id", "version__created_at")
    return language.Teams(_definition(*row) for row in rows)


def owner_of_version(authors_team: str, workflow: str, teams: language.Teams) -> language.Team | None:
    """Returns the confined team for which an order of a version runs, or None if it has the worker's rights.

    What an author wrote stays confined, even after the workflow has left the team or the team has been removed.
    """
    if not authors_team:
        return teams.owner_of(workflow)
    team = teams.named(authors_team)
    return team if team and team.is_confined else last_confined(authors_team)


def last_confined(team: str) -> language.Team | None:
    """Returns the newest version of the team that has `run_as`, whether or not it is still in force."""
    versions = Version.objects.filter(kind="team", name=team, data__has_key="run_as").order_by("-number")
    found = versions.values_list("id", "created_at").first()
    return _definition(*found) if found else None


@lru_cache(maxsize=1024)
def _definition(version_id: int, created_at: datetime) -> language.Team:
    """The time is part of the key, because a version that a dry run has rolled back can leave its id to another."""
    definition = Version.objects.get(id=version_id).definition
    assert isinstance(definition, language.Team)
    return definition
