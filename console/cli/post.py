"""`orchmon post`."""

from datetime import datetime

import click

from . import api, caller
from .common import command
from .output import say


@command()
@click.argument("name")
@click.option(
    "--order-date",
    type=click.DateTime(["%Y-%m-%d"]),
    metavar="DATE",
    envvar="ORCHMON_CALLER_DATE",
    help="The day that it is for. The default is today's business day or, in a job, the date of the job's order.",
)
def post(name: str, order_date: datetime | None) -> None:
    """Post an event, for the orders that wait for it.

    It also counts for the orders of that date which come to their wait later. Posting it again changes nothing.

    $ orchmon post rates-fixed
    $ orchmon post rates-fixed --order-date 2026-12-31
    """
    if caller.mask().find(name):
        raise click.ClickException("The event's name holds a secret, and everybody could read it.")
    posted = api.post("/events", {"name": name, "order_date": order_date.date() if order_date else None})
    say(f"Posted {posted['name']} for {posted['order_date']}.")
