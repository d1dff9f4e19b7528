from datetime import date, datetime
from typing import Any

import click

from . import api
from .common import Day, command, json_option
from .output import show_list

TIMES = ("planned_start", "expected_end", "deadline", "resume_by")


@command()
@click.argument("workflows", metavar="[WORKFLOW]...", nargs=-1)
@click.option("--date", "day", type=Day(), help="The business day.  [default: the current one]")
@json_option
def plan(workflows: tuple[str, ...], day: date | None, as_json: bool) -> None:
    """Show a day's plan, with what is expected and what is at risk.

    A name with a * is a glob.

    $ orchmon plan
    $ orchmon plan 'pay/*' --date 2027-03-01
    """
    found = api.items("/plan", workflow=workflows, date=day)
    rows = found if as_json else sorted(map(_for_people, found), key=_soonest_first)
    columns = "workflow", "order", "state", "planned_start", "expected_end", "deadline", "risk", "resume_by"
    show_list(rows, columns, as_json, "Nothing is planned for that day.")


def _for_people(row: dict[str, Any]) -> dict[str, Any]:
    times = {name: row[name] and datetime.fromisoformat(row[name]) for name in TIMES}
    return row | times | {"state": "missed" if row["missed"] else row["state"]}


def _soonest_first(row: dict[str, Any]) -> float:
    start: datetime | None = row["planned_start"] or row["expected_end"]
    return start.timestamp() if start else float("inf")
