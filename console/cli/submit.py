import time
from datetime import datetime

import click

from .common import assignments, command, local_principal, moment, reason_option, with_database
from .output import say, working

LONGEST_PAUSE = 0.5


@command()
@click.argument("workflow")
@click.argument("variables", metavar="[NAME=VALUE]...", nargs=-1, callback=assignments)
@click.option("--wait", is_flag=True, help="Return once it is final or failed; exit 0 only if it was successful.")
@click.option("--start-at", metavar="TIME", callback=moment, help="Start later, as in 2027-01-31T02:30.")
@click.option("--order-date", type=click.DateTime(["%Y-%m-%d"]), metavar="DATE", help="The day that it is for.")
@click.option("--key", help="A key that the workflow has seen before gives that order again.")
@click.option("--at", default="", metavar="LABEL", help="Start at this step.")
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
    reason: str,
) -> None:
    """Submit an order, and print its id.

    A variable that is given several times becomes a list.

    $ orchmon submit finance/nightly-close region=apac --wait
    $ orchmon submit finance/nightly-close --order-date 2026-12-31
    $ orchmon submit shops/sync shops=oslo shops=rome --key sync-42
    """
    from orchestration.operations import submit

    day = order_date.date() if order_date else None
    (number,) = submit.submit(
        [submit.Submission(workflow, variables, start_at, day, key, at, reason)], local_principal()
    )
    click.echo(number)
    if wait:
        _await(number)


def _await(number: int) -> None:
    from console.health import workers_online
    from orchestration.engine.states import OrderState, Outcome
    from orchestration.queries.orders import order_numbered
    from orchestration.worker.outage import retry_on_outage

    if not retry_on_outage(workers_online):
        say("No worker is online, so the order waits. Start one with 'orchmon up' or 'orchmon worker'.")
    pause = 0.02
    with working(f"Waiting for order {number}"):
        while (
            not (order := retry_on_outage(lambda: order_numbered(number))).ended_at and order.state != OrderState.FAILED
        ):
            time.sleep(pause)
            pause = min(pause * 1.3, LONGEST_PAUSE)
    if order.outcome == Outcome.SUCCESSFUL:
        return
    say(f"Order {number} is {order.state}{', with a failed outcome' if order.outcome else ''}.")
    for entry in order.errors.order_by("id")[:5]:
        say(f"{entry.job or entry.step}: {entry.text}" + (f" (orchmon log {entry.run_id})" if entry.run_id else ""))
    raise click.exceptions.Exit(1)
