from django.http import HttpRequest
from ninja import Query, Router, Schema
from pydantic import Field

from console.accounts.access import principal_of
from console.accounts.rights import UserRights, list_rights
from console.schemas import Page, read_from
from orchestration.queries import paging, teams

from .access import ADMIN
from .inputs import Paging

router = Router(tags=["Teams"])


class TeamRecord(Schema):
    name: str
    version: int
    workflows: list[str] = read_from("definition.workflows")
    viewers: list[str] = read_from("definition.viewers")
    operators: list[str] = read_from("definition.operators")
    authors: list[str] = read_from("definition.authors")
    run_as: str | None = read_from("definition.run_as")


class RightsRecord(Schema):
    user: str = read_from("name")
    role: str
    groups: list[str]
    teams: dict[str, str] = Field(description="For each team that gives the user a right: view, operate or author.")

    @staticmethod
    def resolve_teams(rights: UserRights) -> dict[str, str]:
        return {team: right.name.lower() for team, right in rights.teams.items()}


class RightsQuery(Paging):
    workflow: str = Field("", description="Lists only those who may view the workflow with this name.")


@router.get("/teams", auth=ADMIN, response=Page[TeamRecord])
def list_teams(request: HttpRequest, query: Query[Paging]) -> paging.Page[teams.ListedTeam]:
    """By name. A team is stored, exported and removed like any other definition."""
    return paging.page_by_position(teams.list_teams(principal_of(request)), query.page_request())


@router.get("/teams/rights", auth=ADMIN, response=Page[RightsRecord])
def list_users_rights(request: HttpRequest, query: Query[RightsQuery]) -> paging.Page[UserRights]:
    """Who may do what: each active user, with their role and their teams."""
    return paging.page_by_position(list_rights(principal_of(request), query.workflow), query.page_request())
