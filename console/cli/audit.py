"""`orchmon audit`."""

import sys
from datetime import datetime
from typing import Any

import click

from . import api
from .common import Id, command, json_option, moment, workflows_option
from .output import show_list

USUAL_LIMIT = 50


@command()
@click.option(
    "--since", metavar="TIME", callback=moment, help="From this time on, as in 2027-01-01 or 2027-01-01T08:00."
)
@click.option("--until", metavar="TIME", callback=moment, help="Before this time.")
@click.option("--actor", multiple=True, metavar="NAME", help="A name or a glob. Repeatable.")
@click.option("--action", multiple=True, metavar="VERB", help="Such as resume, approve or apply. Repeatable.")
@workflows_option
@click.option("--order", multiple=True, type=Id, help="An order's id. Repeatable.")
@click.option("--limit", type=click.IntRange(1), help=f"At most so many. On a terminal the default is {USUAL_LIMIT}.")
@click.option("--csv", "as_csv", is_flag=True, help="Print all that match as CSV, with every field.")
@json_option
def audit(limit: int | None, as_csv: bool, as_json: bool, **filters: tuple[object, ...] | datetime | None) -> None:
    """List who did what, newest first.

    $ orchmon audit --workflow 'pay/*' --action approve --action reject
    $ orchmon audit --since 2027-01-01 --until 2027-02-01 --csv > january.csv
    """
    if as_csv and (as_json or limit):
        raise click.UsageError("--csv prints all rows that match, so it takes neither --json nor --limit.")
    if as_csv:
        sys.stdout.buffer.writelines(api.stream("/audit", format="csv", **filters))
        return
    rows = api.items("/audit", limit or (USUAL_LIMIT if sys.stdout.isatty() else None), **filters)
    columns = "at", "actor", "action", "object", "workflow", "text"
    show_list(rows if as_json else map(_for_people, rows), columns, as_json, "Nothing matches.")


def _for_people(row: api.Record) -> api.Record:
    words = [f"“{row['reason']}”" if row["reason"] and not row["note"] else "", row["note"]]
    words += [_change(name, **values) for name, values in row["changes"].items()]
    return row | {"object": f"{row['kind']} {row['name']}".strip(), "text": "; ".join(filter(None, words))}


def _change(name: str, old: Any, new: Any) -> str:
    return f"{name}: {new}" if old is None else f"{name}: {old} -> {'nothing' if new is None else new}"
