"""`orchmon hold` and `orchmon holds`."""

from datetime import datetime

import click

from orchestration.wording import counted

from . import api
from .actions import HOLD_COMMANDS
from .common import Family, command, json_option, reason_option
from .output import cell, say, show_list
from .submit import start_time

NAMES_SHOWN = 5


def _duration(ctx: click.Context, param: click.Parameter, text: str | None) -> float | None:
    from orchestration.language.durations import parse_duration

    try:
        return None if text is None else parse_duration(text)
    except ValueError as error:
        raise click.BadParameter(str(error)) from None


@command()
@click.option("--workflow", default="", metavar="GLOB", help="Hold the jobs of these workflows.")
@click.option("--resource", default="", metavar="GLOB", help="Hold the jobs that run under these resources.")
@click.option("--from", "starts_at", metavar="TIME", callback=start_time, help="Begin later, as in 2027-01-31T02:30.")
@click.option("--until", "ends_at", metavar="TIME", callback=start_time, help="End by itself at this time.")
@click.option("--for", "length", metavar="DURATION", callback=_duration, help="End by itself after so long, as in 2h.")
@reason_option
def hold(
    workflow: str,
    resource: str,
    starts_at: datetime | None,
    ends_at: datetime | None,
    length: float | None,
    reason: str,
) -> None:
    """Keep jobs from starting for a time, and print the hold's id.

    Running jobs end. Schedules and triggers still make their orders, which wait. With neither --until nor --for, it
    lasts until 'orchmon holds end'.

    $ orchmon hold --workflow 'erp/*' --for 2h --reason "ERP upgrade"
    $ orchmon hold --resource core-db --from 2027-01-31T02:00 --until 2027-01-31T04:00
    """
    if length is not None and ends_at:
        raise click.UsageError("Give --until or --for, but not both.")
    times = {"from": starts_at, "until": ends_at, "seconds": length}
    made = api.post("/holds", {"workflow": workflow, "resource": resource, "reason": reason} | times)
    click.echo(made["id"])
    names = made["covers"]
    shown = ", ".join(names[:NAMES_SHOWN]) + (", ..." if len(names) > NAMES_SHOWN else "")
    until = cell(datetime.fromisoformat(made["until"])) if made["until"] else f"'orchmon holds end {made['id']}'"
    what = counted(len(names), "workflow" if workflow else "resource")
    say(f"It holds {what} ({shown}) from {cell(datetime.fromisoformat(made['from']))} until {until}.")


@click.group(cls=Family, commands=dict(HOLD_COMMANDS))
def holds() -> None:
    """List and end holds.

    $ orchmon holds list
    $ orchmon holds end 3
    """


@holds.command("list")
@click.option("--ended", "ended_too", is_flag=True, help="Also those that have ended.")
@json_option
def list_holds(ended_too: bool, as_json: bool) -> None:
    """List those that are active or planned."""
    columns = "id", "state", "workflow", "resource", "from", "until", "waiting", "reason"
    show_list(api.items("/holds", ended=ended_too), columns, as_json, "No holds.")
