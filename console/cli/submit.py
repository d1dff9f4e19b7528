"""`orchmon submit`."""

from datetime import datetime

import click

from console.start_times import parse_start_time
from orchestration.hidden_text import hide_all

from . import caller
from .common import assignments, command, local_principal, reason_option, with_database
from .output import say, working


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
@with_database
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
    from orchestration.operations import submit

    mask, day = caller.mask(), order_date.date() if order_date else None
    variables = {name: mask.hide(value) for name, value in variables.items()}
    key = hide_all(key) if key and mask.find(key) else key
    submission = submit.Submission(workflow, variables, start_at, day, key, at, reason, priority)
    (order_id,) = submit.submit([submission], local_principal())
    click.echo(order_id)
    if wait and not caller.hand_over_waiting(order_id):
        _wait_for(order_id)


def _wait_for(order_id: int) -> None:
    from orchestration.operations.submit_wait import poll, result_of_waiting
    from orchestration.queries.workstations import workers_online
    from orchestration.worker.outage import retry_on_outage

    if not retry_on_outage(lambda: workers_online(local_principal())):
        say("No worker is online, so the order waits. Start one with 'orchmon up' or 'orchmon worker'.")
    with working(f"Waiting for order {order_id}"):
        result = poll(lambda: retry_on_outage(lambda: result_of_waiting(order_id)))
    for line in result.report:
        say(line)
    if not result.successful:
        raise click.exceptions.Exit(1)
