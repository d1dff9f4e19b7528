"""Looking at calendars, and at the starts that schedules yield."""

from datetime import date, datetime
from typing import Any

import click

from . import api
from .common import Day, command, json_option
from .output import say, show_list

USUAL_LIMIT = 50


@command()
@click.argument("workflows", metavar="[WORKFLOW]...", nargs=-1)
@click.option("--from", "first", type=Day(), help="The first order date. By default, the starts still to come.")
@click.option("--until", "last", type=Day(), help="The last order date.")
@click.option("--limit", type=click.IntRange(1), help=f"At most so many.  [default: {USUAL_LIMIT}; with --until, all]")
@json_option
def starts(workflows: tuple[str, ...], first: date | None, last: date | None, limit: int | None, as_json: bool) -> None:
    """List the starts of schedules, past or future.

    A name with a * is a glob.

    $ orchmon starts core/close
    $ orchmon starts 'pay/*' --from 2027-03-01 --until 2027-03-31
    """
    filters: dict[str, Any] = {"workflow": workflows, "from": first, "until": last}
    found = api.items("/starts", limit or (None if last else USUAL_LIMIT), **filters)
    rows = (each | {"at": f"{datetime.fromisoformat(each['at']):%a %F %H:%M:%S} {each['timezone']}"} for each in found)
    show_list(found if as_json else rows, ("at", "order_date", "workflow"), as_json, "No starts.")


@command()
@click.argument("name", required=False)
@click.option("--year", type=int, help="The year of the calendar that is named.  [default: this one]")
@json_option
def calendars(name: str | None, year: int | None, as_json: bool) -> None:
    """List calendars, or the closed days of one.

    $ orchmon calendars
    $ orchmon calendars bank --year 2028
    """
    if name is None:
        if year is not None:
            raise click.UsageError("--year needs the name of a calendar.")
        columns = "name", "version", "timezone", "day_starts", "description"
        show_list(api.items("/calendars"), columns, as_json, "No calendars. Store one with 'orchmon apply FILE'.")
        return
    days = list(api.items("/calendars/days", name=name, year=year))
    closed = [day for day in days if not day["open"]]
    rows = (day | {"reasons": "; ".join(day["reasons"])} for day in closed)
    show_list(closed if as_json else rows, ("date", "reasons"), as_json, "No day is closed.")
    say(f"{len(days) - len(closed)} days of {date.fromisoformat(days[0]['date']).year} are open.")
