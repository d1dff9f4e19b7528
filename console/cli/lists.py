"""Looking at orders and runs."""

import sys
from collections.abc import Iterator
from datetime import datetime
from typing import Any

import click

from orchestration.states import OrderState, RunState

from . import api
from .common import (
    Day,
    Id,
    command,
    job_option,
    json_option,
    moment,
    one_of,
    workflows_option,
)
from .output import cell, say, show_ids, show_json, show_list

USUAL_LIMIT = 50
RUN_COLUMNS = "job", "state", "return_code", "workstation", "started_at", "text"
ids_option = click.option("--ids", is_flag=True, help="Print only the ids, one a line.")
limit_option = click.option(
    "--limit", type=click.IntRange(0), help=f"At most so many; 0 for all.  [default: {USUAL_LIMIT}; with --ids, all]"
)


def _newest(path: str, limit: int | None, ids: bool, filters: dict[str, Any]) -> Iterator[Any]:
    """Yields a list's items or their ids up to the limit, and says so if the usual limit left some out."""
    most = (0 if ids else USUAL_LIMIT) if limit is None else limit
    for number, record in enumerate(api.items(f"{path}/ids" if ids else path, most + 1 if most else None, **filters)):
        if not most or number < most:
            yield record
        elif limit is None:
            click.get_current_context().call_on_close(lambda: say(f"These are the newest {most}; --limit shows more."))


@command()
@workflows_option
@click.option("--state", type=one_of(OrderState), multiple=True, help="Repeatable.")
@click.option("--parent", type=Id, multiple=True, help="Only this order's children. Repeatable.")
@click.option("--order-date", type=Day(), multiple=True, help="The business day. Repeatable.")
@limit_option
@ids_option
@json_option
def orders(limit: int | None, ids: bool, as_json: bool, **filters: Any) -> None:
    """List orders, newest first.

    $ orchmon orders --state failed
    $ orchmon orders --workflow 'edi/*' --limit 500 --json
    """
    found = _newest("/orders", limit, ids, filters)
    if ids:
        show_ids(found)
    else:
        columns = "id", "workflow", "state", "outcome", "changed_at", "submitted_by", "order_date"
        show_list(found, columns, as_json, "No such orders.")


@command()
@click.option("--order", type=Id, multiple=True, help="Repeatable.")
@workflows_option
@job_option
@click.option("--state", type=one_of(RunState), multiple=True, help="Repeatable.")
@click.option("--workstation", multiple=True, metavar="NAME", help="A name or a glob. Repeatable.")
@click.option("--since", metavar="TIME", callback=moment, help="Made at or after this time, as in 2027-01-31T02:30.")
@click.option("--until", metavar="TIME", callback=moment, help="Made before this time.")
@limit_option
@ids_option
@json_option
def runs(limit: int | None, ids: bool, as_json: bool, **filters: Any) -> None:
    """List runs, newest first, recovery jobs too.

    $ orchmon runs --order 17
    $ orchmon runs --job load --state abend --since 2027-01-01
    """
    found = _newest("/runs", limit, ids, filters)
    if ids:
        show_ids(found)
    else:
        show_list(found, ("id", "order", *RUN_COLUMNS), as_json, "No such runs.")


@command()
@click.argument("number", metavar="ORDER", type=Id)
@json_option
def show(number: int, as_json: bool) -> None:
    """Show an order with its variables, runs and history.

    $ orchmon show 17
    """
    order = api.get(f"/orders/{number}")
    its_runs, events, waits = (list(api.items(f"/orders/{number}/{part}")) for part in ("runs", "events", "waits"))
    notes = list(api.items(f"/orders/{number}/notes"))
    if as_json:
        show_json(order | {"runs": its_runs, "events": events, "waits": waits, "notes": notes})
        return
    click.secho(f"Order {number} of {order['workflow']}, version {order['version']}, is {order['state']}.", bold=True)
    facts = order | {"resume_by": order["resume_by"] and datetime.fromisoformat(order["resume_by"])}
    for name in (
        "outcome",
        "order_date",
        "parent",
        "branch",
        "children",
        "actions",
        "runbook",
        "resume_by",
        "holds_up",
    ):
        if value := facts[name]:
            click.echo(f"{name.replace('_', ' ').capitalize()}: {cell(value)}")
    variables = [{"variable": name, "value": value[:200]} for name, value in order["variables"].items()]
    for records, columns in (
        (notes, ("at", "author", "text")),
        (variables, ("variable", "value")),
        (waits, ("step", "awaited", "standing")),
        (its_runs, ("id", *RUN_COLUMNS)),
        (events, ("at", "actor", "message")),
    ):
        if records:
            sys.stdout.write("\n")
            show_list(records, columns)
