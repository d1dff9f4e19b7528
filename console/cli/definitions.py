from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import click

from .common import command, local_principal, one_of, with_database
from .database import open_database
from .output import counted, harmless, say, show_json, working

if TYPE_CHECKING:
    from console.schemas import DryRunResult

files_argument = click.argument(
    "paths", metavar="FILE...", nargs=-1, required=True, type=click.Path(path_type=Path, allow_dash=True)
)
kind_option = click.option(
    "--kind", type=one_of(["workflow", "restart_rule", "notifications"]), help="Where two kinds share the name."
)


@command()
@files_argument
def validate(paths: list[Path]) -> None:
    """Check definitions, with no database.

    Takes files, folders, or - for stdin. Prints each fault as FILE:LINE: CAUSE, and exits 1 if there is any.

    $ orchmon validate workflows/
    """
    from .files import Files

    files = Files(paths)
    files.check()
    click.echo(f"{counted(len(files.documents), 'definition')}, no faults.")


@command()
@files_argument
@click.option("--dry-run", is_flag=True, help="Show the changes and the next start times, and store nothing.")
def apply(paths: list[Path], dry_run: bool) -> None:
    """Store definitions, all or none.

    Takes files, folders, or - for stdin. Open orders keep the version that they have.

    $ orchmon apply workflows/ --dry-run
    $ orchmon apply nightly-close.yaml rules.yaml
    """
    from .files import Files

    files = Files(paths)
    open_database()
    from console.dry_run import dry_run_result
    from orchestration.operations import definitions
    from orchestration.queries.definitions import workflow_definition

    files.check(partial(workflow_definition, local_principal()))
    with working(f"Applying {counted(len(files.documents), 'definition')}"):
        applied = definitions.apply(files.documents, local_principal(), dry_run)
    for each in applied:
        verdict = "unchanged" if not each.changed else "changed" if each.before else "new"
        click.echo(f"{each.document.kind} {each.document.name}: version {each.version}, {verdict}")
        for note in each.notes:
            say(f"  {note}")
        if dry_run:
            _show_dry_run(dry_run_result(each))
    if dry_run:
        say("This was a dry run: nothing is stored.")


def _show_dry_run(dry_run_result: "DryRunResult") -> None:
    for line in dry_run_result.difference:
        click.secho(f"  {harmless(line)}", fg={"+": "green", "-": "red"}.get(line[:1]))
    for start in dry_run_result.next_starts:
        click.echo(f"  starts {start.at:%a %F %H:%M} {start.timezone}")


@command()
@click.argument("name")
@kind_option
@with_database
def export(name: str, kind: str | None) -> None:
    """Print a stored definition as it was written.

    $ orchmon export finance/nightly-close > nightly-close.yaml
    """
    from orchestration.queries.definitions import newest_version

    click.echo(newest_version(local_principal(), name, kind).source.removesuffix("\n").encode())


@command()
def schema() -> None:
    """Print the JSON Schema of definitions, for editors.

    $ orchmon schema > orchmon.schema.json
    """
    from orchestration.language import json_schema

    show_json(json_schema())
