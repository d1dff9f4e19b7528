"""`orchmon planned`."""

from datetime import datetime

import click

from . import api
from .common import Family, reason_option
from .output import cell, say
from .submit import start_time

# For each subcommand, this has its help and the sentence that reports success.
VERBS = {
    "skip": ("Give a start no order.", "Skipped {}."),
    "unskip": ("Undo a skip.", "Planned {} again."),
    "hold": ("Make a start's order now, suspended, and print its id.", "Held {}. 'orchmon resume' lets it go."),
    "start": ("Start a start's order now, and print its id.", "Brought forward {}."),
}


@click.group(cls=Family)
def planned() -> None:
    """Skip or hold one planned start, or start it now.

    The scheduler then makes no order for it. TIME is a start as 'orchmon starts' lists it, by default the next one.

    $ orchmon planned skip core/close --reason "bank holiday in Hesse"
    $ orchmon planned hold pay/salaries 2027-03-31T02:00
    $ orchmon planned start risk/report
    """


def _add_command(verb: str, help: str, done: str) -> None:
    @planned.command(verb, help=f"{help}\n\nWithout TIME, it is the workflow's next start.")
    @click.argument("workflow")
    @click.argument("moment", metavar="[TIME]", required=False, callback=start_time)
    @reason_option
    def decide(workflow: str, moment: datetime | None, reason: str) -> None:
        decided = api.post(f"/plan/{verb}", {"workflow": workflow, "planned_start": moment, "reason": reason})
        for number in decided["orders"]:
            click.echo(number)
        at = cell(datetime.fromisoformat(decided["planned_start"]))
        say(done.format(f"the start of {workflow} at {at}, for {decided['order_date']}"))


for verb, texts in VERBS.items():
    _add_command(verb, *texts)
