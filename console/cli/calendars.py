"""Looking at calendars, and at the starts that schedules yield."""

from datetime import date
from functools import partial
from types import SimpleNamespace

import click

from .common import Day, command, json_option, local_principal, with_database
from .output import say, show_list

USUAL_LIMIT = 50


@command()
@click.argument("workflows", metavar="[WORKFLOW]...", nargs=-1)
@click.option("--from", "first", type=Day(), help="The first order date. By default, the starts still to come.")
@click.option("--until", "last", type=Day(), help="The last order date.")
@click.option("--limit", type=click.IntRange(1), help=f"At most so many.  [default: {USUAL_LIMIT}; with --until, all]")
@json_option
@with_database
def starts(workflows: tuple[str, ...], first: date | None, last: date | None, limit: int | None, as_json: bool) -> None:
    """List the starts of schedules, past or future.

    A name with a * is a glob.

    $ orchmon starts core/close
    $ orchmon starts 'pay/*' --from 2027-03-01 --until 2027-03-31
    """
    from console.schemas import StartRecord
    from orchestration.queries.paging import all_items
    from orchestration.queries.starts import StartFilter, list_starts

    fetch = partial(list_starts, local_principal(), StartFilter(workflows, first, last))
    found = all_items(fetch, limit or (None if last else USUAL_LIMIT))
    rows = (SimpleNamespace(**vars(each) | {"at": f"{each.at:%a %F %H:%M:%S} {each.timezone}"}) for each in found)
    columns = "at", "order_date", "workflow"
    show_list(map(StartRecord.from_orm, found) if as_json else rows, columns, as_json, "No starts.")


@command()
@click.argument("name", required=False)
@click.option("--year", type=int, help="The year of the calendar that is named.  [default: this one]")
@json_option
@with_database
def calendars(name: str | None, year: int | None, as_json: bool) -> None:
    """List calendars, or the closed days of one.

    $ orchmon calendars
    $ orchmon calendars bank --year 2028
    """
    from console.schemas import CalendarRecord, DayRecord
    from orchestration.queries.calendars import get_calendar, list_calendars, year_of
    from orchestration.queries.paging import all_items

    who = local_principal()
    if name is None:
        if year is not None:
            raise click.UsageError("--year needs the name of a calendar.")
        found = map(CalendarRecord.from_orm, all_items(partial(list_calendars, who)))
        columns = "name", "version", "timezone", "day_starts", "description"
        show_list(found, columns, as_json, "No calendars. Store one with 'orchmon apply FILE'.")
        return
    days = year_of(get_calendar(who, name).definition, year)
    closed = [day for day in days if not day.open]
    rows = (SimpleNamespace(date=day.date, reasons="; ".join(day.reasons)) for day in closed)
    show_list(map(DayRecord.from_orm, closed) if as_json else rows, ("date", "reasons"), as_json, "No day is closed.")
    say(f"{len(days) - len(closed)} days of {days[0].date.year} are open.")
