"""The error list, and the rules that restart from it."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import IO, Any

import click

from orchestration.states import Phase
from orchestration.wording import counted

from . import api
from .actions import RULE_COMMANDS
from .common import (
    Family,
    job_option,
    json_option,
    one_of,
    read_id_list,
    reason_option,
    workflows_option,
)
from .output import say, show_ids, show_json, show_list, working

IGNORED_SHOWN = 10
NOTHING = "No such failure waits for a person."


class _CallersFile(click.File):
    """A path relative to the calling job's folder. The command itself runs in the worker's, as its settings need."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> IO[Any]:
        if os.environ.get("ORCHMON_CALLER_USER") and value != "-":  # It would be read with the worker's rights.
            self.fail("In a job that runs as another user, give the file on stdin, as in: < ids.txt", param, ctx)
        folder = os.environ.get("ORCHMON_CALLER_FOLDER")
        return super().convert(Path(folder, value) if folder and value != "-" else value, param, ctx)


def filter_options(work: Callable[..., None]) -> Callable[..., None]:
    one_cause = "One cause, as 'errors groups' names it. Repeatable."
    work = click.option("--signature", multiple=True, help=one_cause)(work)
    work = click.option("--phase", type=one_of(Phase), multiple=True, help="Repeatable.")(work)
    return workflows_option(job_option(work))


@click.group(cls=Family)
def errors() -> None:
    """List and restart the failures that wait for a person.

    $ orchmon errors groups
    $ orchmon errors list --workflow 'edi/*' --ids | orchmon errors restart
    """


@errors.command("list")
@filter_options
@click.option("--ids", is_flag=True, help="Print only the order ids, one a line.")
@json_option
def list_errors(ids: bool, as_json: bool, **filters: Any) -> None:
    """List them, oldest first.

    $ orchmon errors list --workflow edi/send --phase run --json
    """
    if ids:
        show_ids(dict.fromkeys(api.items("/errors/ids", **filters)))
    else:
        columns = "order", "run", "workflow", "job", "phase", "return_code", "text"
        show_list(api.items("/errors", **filters), columns, as_json, NOTHING)


@errors.command()
@filter_options
@json_option
def groups(as_json: bool, **filters: Any) -> None:
    """Count them by cause, the largest first.

    $ orchmon errors groups --workflow 'edi/*'
    """
    columns = "count", "signature", "workflow", "job", "text"
    show_list(api.items("/errors/groups", **filters), columns, as_json, NOTHING)


@errors.command()
@click.argument("file", type=_CallersFile("rb"), default="-")
@reason_option
@json_option
def restart(file: IO[bytes], reason: str, as_json: bool) -> None:
    """Restart the orders whose ids are on stdin or in a file, one a line.

    Those that are not on the error list are ignored, so the same list can be given twice.

    $ orchmon errors list --signature 5d41402abc4b2a76 --ids | orchmon errors restart
    $ orchmon errors restart ids.txt --reason "ERP is back"
    """
    text = read_id_list(file)
    with working("Restarting"):
        done = api.post("/errors/restart", text.encode(), reason=reason)
    if as_json:
        show_json(done)
        return
    click.echo(f"Restarted {counted(len(done['restarted']), 'order')}.")
    if ignored := done["ignored"]:
        shown = ", ".join(line[:40] for line in ignored[:IGNORED_SHOWN])
        more = ", ..." if len(ignored) > IGNORED_SHOWN else ""
        say(f"Ignored {counted(len(ignored), 'line')}, as not on the error list: {shown}{more}")


@click.group(cls=Family, commands=dict(RULE_COMMANDS))
def rules() -> None:
    """List and pause restart rules.

    $ orchmon rules list
    $ orchmon rules pause erp-is-back
    """


@rules.command("list")
@json_option
def list_rules(as_json: bool) -> None:
    """List them, each with its last probe."""
    columns = "name", "paused", "stage", "problem", "waiting", "restarted", "probe_at", "probe_passed", "probe_output"
    show_list(api.items("/rules"), columns, as_json, "No restart rules.")
