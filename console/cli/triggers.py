import click

from . import api
from .common import command, json_option
from .output import show_list


@command()
@click.argument("workflows", metavar="[WORKFLOW]...", nargs=-1)
@json_option
def triggers(workflows: tuple[str, ...], as_json: bool) -> None:
    """List triggers, with what keeps each from working.

    A name with a * is a glob.

    $ orchmon triggers 'edi/*'
    """
    columns = "workflow", "kind", "source", "workstation", "problem"
    show_list(api.items("/triggers", workflow=workflows), columns, as_json, "No workflow has a trigger.")
