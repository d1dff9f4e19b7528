"""`orchmon backfill` and `orchmon backfills`."""

from collections import Counter
from datetime import date
from typing import Any

import click

from orchestration.wording import counted

from . import api
from .common import Day, Family, Id, command, json_option, one_of, reason_option
from .output import harmless, say, show_json, show_list


@command()
@click.argument("workflow")
@click.option("--from", "first", type=Day(), required=True, help="The first order date.")
@click.option("--until", "last", type=Day(), help="The last order date.  [default: the first]")
@click.option(
    "--redo",
    type=one_of(["none", "failed", "all"]),
    default="none",
    show_default=True,
    help="Which of the dates that have had an order get another.",
)
@click.option("--parallel", type=int, default=1, show_default=True, help="How many dates may be under way at once.")
@click.option("--downstream", is_flag=True, help="Also backfill the workflows that wait for it on the same date.")
@click.option("--dry-run", is_flag=True, help="Print the dates, and change nothing.")
@reason_option
@json_option
def backfill(first: date, last: date | None, as_json: bool, **given: Any) -> None:
    """Make the orders of past dates, and print the backfill's id.

    Each date that the schedules or the calendar yield gets an order, oldest first and at low priority. A date with
    an open order is never doubled.

    $ orchmon backfill sales/load --from 2027-01-04 --until 2027-01-29 --dry-run
    $ orchmon backfill sales/load --from 2027-01-04 --until 2027-01-29 --redo failed --parallel 3
    """
    plan = api.post("/backfills", given | {"from": first, "until": last or first})
    if as_json:
        show_json(plan)
        return
    for line in plan["dates"] if given["dry_run"] else filter(None, [plan["id"]]):
        click.echo(line)
    left_out = Counter((each["workflow"], each["why"], bool(each["order_date"])) for each in plan["left_out"])
    for (workflow, why, has_date), count in left_out.items():
        say(f"Left out {counted(count, 'date') + ' of ' if has_date else ''}{workflow}: {why}.")
    if not plan["dates"]:
        say("No date needs an order.")
        return
    verb = "It would take" if given["dry_run"] else f"Backfill {plan['id']} takes"
    say(f"{verb} on {counted(len(plan['dates']), 'date')} of {', '.join(plan['workflows'])}.")
    if plan["triggered"]:
        say(f"Each success also triggers {', '.join(plan['triggered'])}.")


@click.group(cls=Family)
def backfills() -> None:
    """List, show and cancel backfills.

    $ orchmon backfills list --open
    $ orchmon backfills cancel 7
    """


@backfills.command("list")
@click.option("--open", "only_open", is_flag=True, help="Only those that have not ended.")
@json_option
def list_backfills(only_open: bool, as_json: bool) -> None:
    """List them, newest first."""
    columns = "id", "workflow", "state", "from", "until", "done", "total", "created_by"
    show_list(api.items("/backfills", open=only_open), columns, as_json, "No backfills.")


@backfills.command()
@click.argument("number", metavar="BACKFILL", type=Id)
@json_option
def show(number: int, as_json: bool) -> None:
    """Show one, with each of its dates."""
    found, orders = api.get(f"/backfills/{number}"), list(api.items(f"/backfills/{number}/orders"))
    if as_json:
        show_json(found | {"orders": orders})
        return
    progress = f"{found['done']:,} of {counted(found['total'], 'order')} done"
    click.secho(harmless(f"Backfill {number} of {found['workflow']} is {found['state']}, with {progress}."), bold=True)
    for order in found["stuck_orders"]:
        click.echo(f"It waits until someone resumes or cancels order {order}.")
    show_list(orders, ("order_date", "workflow", "state", "order", "why_left_out"))


@backfills.command()
@click.argument("number", metavar="BACKFILL", type=Id)
@reason_option
def cancel(number: int, reason: str) -> None:
    """Make no further order, and cancel those that are open."""
    api.post(f"/backfills/{number}/cancel", {"reason": reason})
    say(f"Cancelled backfill {number}.")
