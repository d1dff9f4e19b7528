from datetime import datetime

import click

from . import api
from .common import command, json_option
from .output import show_list


@command()
@click.argument("names", metavar="[NAME]...", nargs=-1)
@click.option("--removed", is_flag=True, help="List the removed workflows in place of the others.")
@json_option
def workflows(names: tuple[str, ...], removed: bool, as_json: bool) -> None:
    """List workflows, with their next start.

    A name with a * is a glob.

    $ orchmon workflows 'finance/*'
    """
    found = sorted(api.items("/workflows", workflow=names, removed=removed), key=lambda each: each["name"])
    rows = (each | {"next_start": [_in_words(start) for start in each["next_starts"][:1]]} for each in found)
    columns = "name", "version", "enabled", "next_start", "description"
    none = "No removed workflows." if removed else "No workflows. Store one with 'orchmon apply FILE'."
    show_list(found if as_json else rows, columns, as_json, none)


def _in_words(start: api.Record) -> str:
    at, zone = datetime.fromisoformat(start["at"]), start["timezone"]
    return f"{at:%F %T} {zone}" if at.second else f"{at:%F %H:%M} {zone}"
