"""Looking at orders and runs."""

import sys
from collections.abc import Callable, Iterator
from functools import partial
from types import SimpleNamespace
from typing import Any

import click

from orchestration.engine.states import OrderState, RunState

from .common import Id, command, json_option, moment, one_of, with_database, workflow_option
from .output import cell, say, show_ids, show_json, show_list

USUAL_LIMIT = 50
RUN_COLUMNS = "job", "state", "return_code", "workstation", "started_at", "text"
ids_option = click.option("--ids", is_flag=True, help="Print only the ids, one a line.")
limit_option = click.option(
    "--limit", type=click.IntRange(0), help=f"At most so many; 0 for all.  [default: {USUAL_LIMIT}; with --ids, all]"
)


def _newest(pages: Callable[[int, int | None], Any], limit: int | None, ids: bool) -> Iterator[Any]:
    from console.records.paging import every

    most = (0 if ids else USUAL_LIMIT) if limit is None else limit
    for number, record in enumerate(every(pages, most + 1 if most else None)):
        if not most or number < most:
            yield record
        elif limit is None:
            click.get_current_context().call_on_close(lambda: say(f"These are the newest {most}; --limit shows more."))


@command()
@workflow_option
@click.option("--state", type=one_of(OrderState))
@click.option("--parent", type=Id, help="Only this order's children.")
@limit_option
@ids_option
@json_option
@with_database
def orders(workflow: str, state: str | None, parent: int | None, limit: int | None, ids: bool, as_json: bool) -> None:
    """List orders, newest first.

    $ orchmon orders --state failed
    $ orchmon orders --workflow 'edi/*' --limit 500 --json
    """
    from console.records.orders import listing

    found = _newest(partial(listing, workflow, state, parent), limit, ids)
    if ids:
        show_ids(each.id for each in found)
    else:
        show_list(
            found, ("id", "workflow", "state", "outcome", "changed_at", "submitted_by"), as_json, "No such orders."
        )


@command()
@click.option("--order", type=Id)
@workflow_option
@click.option("--job", default="")
@click.option("--state", type=one_of(RunState))
@click.option("--workstation", default="")
@click.option("--since", metavar="TIME", callback=moment, help="Made at or after this time, as in 2027-01-31T02:30.")
@click.option("--until", metavar="TIME", callback=moment, help="Made before this time.")
@limit_option
@ids_option
@json_option
@with_database
def runs(state: str | None, limit: int | None, ids: bool, as_json: bool, **given: Any) -> None:
    """List runs, newest first, recovery jobs too.

    $ orchmon runs --order 17
    $ orchmon runs --job load --state abend --since 2027-01-01
    """
    from console.records.runs import RunFilter, listing

    found = _newest(partial(listing, RunFilter(state=RunState(state) if state else None, **given)), limit, ids)
    if ids:
        show_ids(each.id for each in found)
    else:
        show_list(found, ("id", "order", *RUN_COLUMNS), as_json, "No such runs.")


@command()
@click.argument("number", metavar="ORDER", type=Id)
@json_option
@with_database
def show(number: int, as_json: bool) -> None:
    """Show an order with its variables, runs and history.

    $ orchmon show 17
    """
    from console.records import orders, runs
    from console.records.paging import every

    order, events = orders.detail(number), orders.events(number)
    its_runs = list(every(partial(runs.listing, runs.RunFilter(number), newest_first=False)))
    if as_json:
        show_json(vars(order) | {"runs": its_runs, "events": events})
        return
    click.secho(f"Order {order.id} of {order.workflow}, version {order.version}, is {order.state}.", bold=True)
    for name in ("outcome", "order_date", "parent", "branch", "children", "actions"):
        if value := getattr(order, name):
            click.echo(f"{name.replace('_', ' ').capitalize()}: {cell(value)}")
    variables = [SimpleNamespace(variable=name, value=value[:200]) for name, value in order.variables.items()]
    for records, columns in (
        (variables, ("variable", "value")),
        (its_runs, ("id", *RUN_COLUMNS)),
        (events, ("at", "actor", "message")),
    ):
        if records:
            sys.stdout.write("\n")
            show_list(records, columns)
