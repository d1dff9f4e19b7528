"""Looking at orders and runs."""

import sys
from collections.abc import Callable, Iterator
from functools import partial
from types import SimpleNamespace
from typing import Any

import click

from orchestration.engine.states import OrderState, RunState

from .common import (
    Day,
    Id,
    command,
    job_option,
    json_option,
    local_principal,
    moment,
    one_of,
    with_database,
    workflows_option,
)
from .output import cell, say, show_ids, show_json, show_list

USUAL_LIMIT = 50
RUN_COLUMNS = "job", "state", "return_code", "workstation", "started_at", "text"
ids_option = click.option("--ids", is_flag=True, help="Print only the ids, one a line.")
limit_option = click.option(
    "--limit", type=click.IntRange(0), help=f"At most so many; 0 for all.  [default: {USUAL_LIMIT}; with --ids, all]"
)


def _newest(fetch: Callable[..., Any], limit: int | None, ids: bool) -> Iterator[Any]:
    """Yields a list's items up to the limit, and says so if the usual limit left some out."""
    from orchestration.queries.paging import all_items

    most = (0 if ids else USUAL_LIMIT) if limit is None else limit
    for number, record in enumerate(all_items(fetch, most + 1 if most else None)):
        if not most or number < most:
            yield record
        elif limit is None:
            click.get_current_context().call_on_close(lambda: say(f"These are the newest {most}; --limit shows more."))


@command()
@workflows_option
@click.option("--state", "states", type=one_of(OrderState), multiple=True, help="Repeatable.")
@click.option("--parent", "parents", type=Id, multiple=True, help="Only this order's children. Repeatable.")
@click.option("--order-date", "order_dates", type=Day(), multiple=True, help="The business day. Repeatable.")
@limit_option
@ids_option
@json_option
@with_database
def orders(limit: int | None, ids: bool, as_json: bool, **given: Any) -> None:
    """List orders, newest first.

    $ orchmon orders --state failed
    $ orchmon orders --workflow 'edi/*' --limit 500 --json
    """
    from console.schemas import OrderSummary
    from orchestration.queries.order_list import OrderFilter, OrderList, list_orders

    who, wanted = local_principal(), OrderFilter(**given)
    if ids:
        show_ids(_newest(lambda request: OrderList(who, wanted).page(request), limit, ids))
    else:
        found = map(OrderSummary.from_orm, _newest(partial(list_orders, who, wanted), limit, ids))
        columns = "id", "workflow", "state", "outcome", "changed_at", "submitted_by", "order_date"
        show_list(found, columns, as_json, "No such orders.")


@command()
@click.option("--order", "orders", type=Id, multiple=True, help="Repeatable.")
@workflows_option
@job_option
@click.option("--state", "states", type=one_of(RunState), multiple=True, help="Repeatable.")
@click.option("--workstation", "workstations", multiple=True, metavar="NAME", help="A name or a glob. Repeatable.")
@click.option("--since", metavar="TIME", callback=moment, help="Made at or after this time, as in 2027-01-31T02:30.")
@click.option("--until", metavar="TIME", callback=moment, help="Made before this time.")
@limit_option
@ids_option
@json_option
@with_database
def runs(limit: int | None, ids: bool, as_json: bool, **given: Any) -> None:
    """List runs, newest first, recovery jobs too.

    $ orchmon runs --order 17
    $ orchmon runs --job load --state abend --since 2027-01-01
    """
    from console.schemas import RunRecord
    from orchestration.queries.runs import RunFilter, list_run_ids, list_runs

    who, wanted = local_principal(), RunFilter(**given)
    if ids:
        show_ids(_newest(partial(list_run_ids, who, wanted), limit, ids))
    else:
        found = map(RunRecord.from_orm, _newest(partial(list_runs, who, wanted), limit, ids))
        show_list(found, ("id", "order", *RUN_COLUMNS), as_json, "No such runs.")


@command()
@click.argument("number", metavar="ORDER", type=Id)
@json_option
@with_database
def show(number: int, as_json: bool) -> None:
    """Show an order with its variables, runs and history.

    $ orchmon show 17
    """
    from console.pages.orders.conditions import all_missing
    from console.schemas import Event, MissingCondition, OrderDetail, RunRecord
    from orchestration.queries.orders import order_details, order_history
    from orchestration.queries.paging import all_items
    from orchestration.queries.runs import list_runs_of_order

    who = local_principal()
    details = order_details(who, number)
    order = OrderDetail.from_orm(details)
    events = [Event.from_orm(line) for line in order_history(who, details.order)]
    its_runs = [RunRecord.from_orm(run) for run in all_items(partial(list_runs_of_order, who, number))]
    waits = [MissingCondition.from_orm(each) for each in all_missing(who, details.order)]
    if as_json:
        show_json(order.model_dump() | {"runs": its_runs, "events": events, "waits": waits})
        return
    click.secho(f"Order {order.id} of {order.workflow}, version {order.version}, is {order.state}.", bold=True)
    for name in ("outcome", "order_date", "parent", "branch", "children", "actions"):
        if value := getattr(order, name):
            click.echo(f"{name.replace('_', ' ').capitalize()}: {cell(value)}")
    variables = [SimpleNamespace(variable=name, value=value[:200]) for name, value in order.variables.items()]
    for records, columns in (
        (variables, ("variable", "value")),
        (waits, ("step", "awaited", "standing")),
        (its_runs, ("id", *RUN_COLUMNS)),
        (events, ("at", "actor", "message")),
    ):
        if records:
            sys.stdout.write("\n")
            show_list(records, columns)
