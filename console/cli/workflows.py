from datetime import datetime
from functools import partial
from types import SimpleNamespace

import click

from .common import command, json_option, local_principal, with_database
from .output import show_list


@command()
@click.argument("names", metavar="[NAME]...", nargs=-1)
@click.option("--removed", is_flag=True, help="List the removed workflows in place of the others.")
@json_option
@with_database
def workflows(names: tuple[str, ...], removed: bool, as_json: bool) -> None:
    """List workflows, with their next start.

    A name with a * is a glob.

    $ orchmon workflows 'finance/*'
    """
    from console.schemas import WorkflowRecord
    from orchestration.queries.paging import all_items
    from orchestration.queries.workflows import WorkflowFilter, list_workflows

    listed = all_items(partial(list_workflows, local_principal(), WorkflowFilter(names, removed=removed), by_name=True))
    found = [WorkflowRecord.from_orm(each) for each in listed]
    rows = (
        SimpleNamespace(
            **vars(each), next_start=[_in_words(start.at, start.timezone) for start in each.next_starts[:1]]
        )
        for each in found
    )
    columns = "name", "version", "enabled", "next_start", "description"
    none = "No removed workflows." if removed else "No workflows. Store one with 'orchmon apply FILE'."
    show_list(found if as_json else rows, columns, as_json, none)


def _in_words(at: datetime, zone: str) -> str:
    return f"{at:%F %T} {zone}" if at.second else f"{at:%F %H:%M} {zone}"
