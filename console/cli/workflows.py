from functools import partial
from types import SimpleNamespace

import click

from .common import command, json_option, with_database
from .output import show_list


@command()
@click.argument("pattern", metavar="[GLOB]", default="")
@json_option
@with_database
def workflows(pattern: str, as_json: bool) -> None:
    """List workflows, with their next start.

    $ orchmon workflows 'finance/*'
    """
    from console.records.paging import every
    from console.records.workflows import listing

    found = sorted(every(partial(listing, pattern)), key=lambda each: each.name)
    rows = (
        SimpleNamespace(**vars(each), next_start=[f"{s.at:%F %H:%M} {s.timezone}" for s in each.next_starts[:1]])
        for each in found
    )
    columns = "name", "version", "enabled", "next_start", "description"
    show_list(found if as_json else rows, columns, as_json, "No workflows. Store one with 'orchmon apply FILE'.")
