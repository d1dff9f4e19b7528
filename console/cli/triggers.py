from functools import partial

import click

from .common import command, json_option, local_principal, with_database
from .output import show_list


@command()
@click.argument("workflows", metavar="[WORKFLOW]...", nargs=-1)
@json_option
@with_database
def triggers(workflows: tuple[str, ...], as_json: bool) -> None:
    """List triggers, with what keeps each from working.

    A name with a * is a glob.

    $ orchmon triggers 'edi/*'
    """
    from console.api.triggers import TriggerRecord
    from orchestration.queries.paging import all_items
    from orchestration.queries.triggers import list_triggers

    found = [TriggerRecord.from_orm(each) for each in all_items(partial(list_triggers, local_principal(), workflows))]
    columns = "workflow", "kind", "source", "workstation", "problem"
    show_list(found, columns, as_json, "No workflow has a trigger.")
