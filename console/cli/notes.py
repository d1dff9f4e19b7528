"""`orchmon note`."""

import re

import click

from . import api, caller
from .common import Id, command
from .output import say


@command()
@click.argument("subject", metavar="ORDER")
@click.argument("text")
@click.option("--cause", is_flag=True, help="In place of ORDER, give a signature from 'orchmon errors groups'.")
@click.pass_context
def note(ctx: click.Context, subject: str, text: str, cause: bool) -> None:
    """Leave a note on an order or a cause, for the next person.

    $ orchmon note 17 "The card processor is resending the file"
    $ orchmon note --cause 9f3c1a7e5b2d4c60 "The DBA is on it. Do not restart yet."
    """
    if cause and not re.fullmatch("[0-9a-f]{16}", subject):
        raise click.BadParameter(f"{subject[:40]!r} is not the signature of a cause.")
    path = f"/errors/groups/{subject}" if cause else f"/orders/{Id.convert(subject, None, ctx)}"
    api.post(f"{path}/notes", {"text": caller.mask()(text)})
    say(f"Added a note to {'the cause' if cause else 'order'} {subject}.")
