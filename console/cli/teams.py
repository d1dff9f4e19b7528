import click

from . import api
from .common import command, json_option
from .output import show_list


@command()
@json_option
def teams(as_json: bool) -> None:
    """List the teams, with their workflows and people.

    $ orchmon teams
    """
    columns = "name", "workflows", "viewers", "operators", "authors", "run_as"
    show_list(api.items("/teams"), columns, as_json, "There is no team.")


@command()
@click.option("--workflow", metavar="NAME", help="List only those who may view this workflow.")
@json_option
def rights(workflow: str | None, as_json: bool) -> None:
    """List who may do what, by role and through teams.

    $ orchmon rights --workflow pay/send
    """
    found = api.items("/teams/rights", workflow=workflow)
    in_words = (each | {"teams": [f"{team}: {right}" for team, right in each["teams"].items()]} for each in found)
    show_list(found if as_json else in_words, ("user", "role", "teams", "groups"), as_json, "Nobody.")
