"""`orchmon approvals`."""

import click

from . import api
from .common import command, json_option
from .output import show_list


@command()
@click.option("--mine", is_flag=True, help="Only those that you may approve.")
@json_option
def approvals(mine: bool, as_json: bool) -> None:
    """List the questions that wait for an approval.

    $ orchmon approvals --mine
    """
    columns = "order", "workflow", "step", "by", "times_out_at", "question"
    show_list(api.items("/approvals", mine=mine), columns, as_json, "Nothing waits for an approval.")
