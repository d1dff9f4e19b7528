"""`orchmon submit`."""

from datetime import datetime

import click

from console.start_times import parse_start_time
from orchestration.hidden_text import hide_all
from orchestration.polling import poll

from . import api, caller
from .common import assignments, command, reason_option
from .output import say, working
from .replies import Refused


def start_time(ctx: click.Context, param: click.Parameter, text: str | None) -> datetime | None:
    """A time without an offset is in the zone of whoever typed it."""
    try:
        return parse_start_time(text).astimezone() if text else None
    except (ValueError, OverflowError) as error:
        raise click.BadParameter(str(error)) from None


@command()
@click.argument("workflow")
@click.argument("variables", metavar="[NAME=VALUE]...", nargs=-1, callback=assignments)
@click.option("--wait", is_flag=True, help="Return once it has ended or a failure blocks it; exit 0 only on success.")
@click.option("--start-at", metavar="TIME", callback=start_time, help="Start later, as in 2027-01-31T02:30.")
@click.option(
    "--order-date",
    type=click.DateTime(["%Y-%m-%d"]),
    metavar="DATE",
    envvar="ORCHMON_CALLER_DATE",
    help="The day that it is for. In a job, the default is the date of the job's order.",
)
@click.option("--key", help="A key that the workflow has seen, with the same variables, gives that order again.")
@click.option("--at", default="", metavar="LABEL", help="Start at this step.")
@click.option("--priority", type=click.IntRange(0, 99), help="In place of the workflow's. Higher goes first.")
@reason_option
def submit(
    workflow: str,
    variables: dict[str, str],
    wait: bool,
    start_at: datetime | None,
    order_date: datetime | None,
    key: str | None,
    at: str,
    priority: int | None,
    reason: str,
) -> None:
    """Submit an order, and print its id.

    A variable that is given several times becomes a list.

    $ orchmon submit finance/nightly-close region=apac --wait
    $ orchmon submit finance/nightly-close --order-date 2026-12-31
    $ orchmon submit shops/sync shops=oslo shops=rome --key sync-42
    """
    mask, day = caller.mask(), order_date.date() if order_date else None
    variables = {name: mask.hide(value) for name, value in variables.items()}
    key = hide_all(key) if key and mask.find(key) else key
    body = {"workflow": workflow, "variables": variables, "start_at": start_at, "order_date": day, "key": key}
    order_id = api.post("/orders", body | {"at": at, "reason": reason, "priority": priority})["id"]
    click.echo(order_id)
    if wait and not caller.hand_over_waiting(order_id):
        _wait_for(order_id)


def _wait_for(order_id: int) -> None:
    if not api.through_outages(lambda: any(each["online"] for each in api.items("/workstations"))):
        say("No worker is online, so the order waits. Start one with 'orchmon up' or 'orchmon worker'.")
    with working(f"Waiting for order {order_id}"):
        result = poll(lambda: _result_if_settled(order_id))
    for line in result["report"]:
        say(line)
    if not result["successful"]:
        raise click.exceptions.Exit(1)


def _result_if_settled(order_id: int) -> api.Record | None:
    try:
        result: api.Record = api.through_outages(lambda: api.get(f"/orders/{order_id}/result"))
    except Refused as refusal:
        if refusal.status != 404:
            raise
        raise click.ClickException(f"Order {order_id} has been purged, so its outcome is unknown.") from None
    return result if result["settled"] else None
