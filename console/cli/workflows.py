from functools import partial
from types import SimpleNamespace

import click

from .common import command, json_option, local_principal, reason_option, with_database
from .output import say, show_list

names_argument = click.argument("names", metavar="WORKFLOW...", nargs=-1, required=True)


@command()
@click.argument("pattern", metavar="[GLOB]", default="")
@json_option
@with_database
def workflows(pattern: str, as_json: bool) -> None:
    """List workflows, with their next start.

    $ orchmon workflows 'finance/*'
    """
    from console.records.paging import every
    from console.records.workflows import listing

    found = sorted(every(partial(listing, pattern)), key=lambda each: each.name)
    rows = (
        SimpleNamespace(**vars(each), next_start=[f"{s.at:%F %H:%M} {s.timezone}" for s in each.next_starts[:1]])
        for each in found
    )
    columns = "name", "version", "enabled", "next_start", "description"
    show_list(found if as_json else rows, columns, as_json, "No workflows. Store one with 'orchmon apply FILE'.")


@command()
@names_argument
@reason_option
@with_database
def enable(names: list[str], reason: str) -> None:
    """Let workflows take orders again, and release those held.

    $ orchmon enable edi/send
    """
    _switch(names, reason, enabled=True)


@command()
@names_argument
@reason_option
@with_database
def disable(names: list[str], reason: str) -> None:
    """Refuse new orders, and hold those that have not started.

    $ orchmon disable edi/send --reason "ERP upgrade"
    """
    _switch(names, reason, enabled=False)


def _switch(names: list[str], reason: str, enabled: bool) -> None:
    from orchestration.operations import workflows
    from orchestration.queries.definitions import workflow_named

    for workflow in [workflow_named(name, retired_too=True) for name in names]:  # so that a typo changes nothing
        (workflows.enable if enabled else workflows.disable)(workflow.name, local_principal(), reason)
        say(f"{'Enabled' if enabled else 'Disabled'} {workflow.name}.")
