from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import click

from orchestration.startup import open_database

from .common import command, local_principal, one_of, with_database
from .output import counted, harmless, say, show_json, working

if TYPE_CHECKING:
    from console.schemas import DryRunResult
    from orchestration.operations.definitions import Applied
    from orchestration.operations.deploying import Deployed

files_argument = click.argument(
    "paths", metavar="FILE...", nargs=-1, required=True, type=click.Path(path_type=Path, allow_dash=True)
)
kind_option = click.option(
    "--kind",
    type=one_of(["workflow", "restart_rule", "notifications", "calendar", "resource"]),
    help="Where two kinds share the name.",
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
@click.option("--prune", multiple=True, metavar="GLOB", help="Remove what matches and is not in the files. Repeatable.")
@click.option("--check", is_flag=True, help="Store nothing, and exit 1 if what is stored differs from the files.")
def apply(paths: list[Path], dry_run: bool, prune: tuple[str, ...], check: bool) -> None:
    """Store definitions, all or none.

    Takes files, folders, or - for stdin. Open orders keep the version that they have.

    $ orchmon apply workflows/ --dry-run
    $ orchmon apply nightly-close.yaml rules.yaml
    $ orchmon apply workflows/ --prune 'pay/*'
    $ orchmon apply workflows/ --prune 'pay/*' --check
    """
    from .files import Files

    files = Files(paths)
    open_database()
    from console.dry_run import calendars_among, dry_run_result
    from orchestration.operations.deploying import deploy, overrides
    from orchestration.queries.calendars import calendars_in_force
    from orchestration.queries.definitions import workflow_definition
    from orchestration.queries.resources import workflows_and_resources

    who = local_principal()
    files.check(partial(workflow_definition, who), calendars_in_force(who), partial(workflows_and_resources, who))
    with working(f"Applying {counted(len(files.documents), 'definition')}"):
        deployed = deploy(
            files.documents,
            local_principal(),
            prune=prune,
            files=files.file_of_each(),
            folders=files.folders,
            dry_run=dry_run or check,
        )
    if check:
        _report_differences(deployed, overrides(files.documents))
        return
    calendars = calendars_among(deployed.applied)
    for each in deployed.applied:
        verdict = "unchanged" if not each.changed else "changed" if each.before else "new"
        verdict = f"renamed from {each.renamed_from}" if each.renamed_from else verdict
        click.echo(f"{each.document.kind} {each.document.name}: version {each.version}, {verdict}")
        for note in each.notes:
            say(f"  {note}")
        if dry_run:
            _show_dry_run(dry_run_result(each, calendars))
    for kind, name in deployed.removed:
        click.echo(f"{kind} {name}: removed")
    for left in deployed.left_behind:
        say(f"{left.file} no longer holds the {left.kind} {left.name}, which is still in force.")
        say(f"  To rename it, add 'renamed_from: {left.name}' to its successor. To remove it, add --prune {left.name}")
    if dry_run:
        say("This was a dry run: nothing is stored.")


def _report_differences(deployed: "Deployed", overrides: list[str]) -> None:
    """Overrides are named, but are no difference: applying the files again would leave them as they are."""
    differences = [
        f"{each.document.kind} {each.document.name}: {_difference(each)}" for each in deployed.applied if each.changed
    ]
    dropped = [*deployed.removed, *((each.kind, each.name) for each in deployed.left_behind)]
    differences += [f"{kind} {name}: stored, but not in the files" for kind, name in dropped]
    for line in [*differences, *overrides]:
        click.echo(harmless(line))
    if differences:
        say(f"{counted(len(differences), 'difference')}.")
        raise click.exceptions.Exit(1)
    say("The stored definitions match the files.")


def _difference(applied: "Applied") -> str:
    stored = applied.replaced
    if stored is None:
        return "not stored"
    if applied.renamed_from:
        return f"still stored as {applied.renamed_from}"
    if stored.number == applied.version:
        return "removed, but in the files"
    how = "edited in the console" if stored.from_console else "applied"
    return f"differs from version {stored.number}, {how} by {stored.created_by} on {stored.created_at:%F %H:%M %Z}"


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
