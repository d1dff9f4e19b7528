"""Tells a worker for which team, if any, it runs something."""

from dataclasses import replace
from typing import NamedTuple

from orchestration.language import Team, Teams
from orchestration.models import Order, Rule, Version
from orchestration.models.teams import last_confined, owner_of_version
from orchestration.models.teams import teams_in_force as teams_in_force
from orchestration.principal import Principal, Way
from orchestration.queries.teams import principal_within
from orchestration.store.owners import Authorship, authorship_of


class Owner(NamedTuple):
    teams: Teams  # These are all that are in force.
    workflow: str = ""  # This is its present name. It is empty for a rule.
    confined_by: tuple[Team, ...] = ()  # With none, it has the worker's rights. With two, it cannot run at all.


def owner_of_order(authorship: Authorship, teams: Teams) -> Owner:
    team = owner_of_version(authorship.authors_team, authorship.workflow, teams)
    return Owner(teams, authorship.workflow, (team,) if team else ())


def owner_of_borrowed_job(order_id: int, lenders_version_id: int) -> Owner:
    """The script is the lender's and the variables are the order's, so the team of either one confines the run."""
    teams, lenders_version = teams_in_force(), Version.objects.only("name", "team").get(id=lenders_version_id)
    workflow_id, version_id = Order.objects.values_list("workflow_id", "version_id").get(id=order_id)
    owner = owner_of_order(authorship_of(workflow_id, version_id), teams)
    lender = owner_of_version(lenders_version.team, lenders_version.name, teams)
    return owner._replace(confined_by=tuple(dict.fromkeys(filter(None, (*owner.confined_by, lender)))))


def owner_of_rule(rule: Rule) -> Owner:
    team = last_confined(rule.version.team) if rule.version.team else None
    return Owner(teams_in_force(), "", (team,) if team else ())


def principal_of_teams_job(name: str, team: str) -> Principal:
    """The job's commands have the rights of the team's operators, and none once the team has been removed."""
    return replace(principal_within(name, filter(None, [teams_in_force().named(team)])), way=Way.JOB)
