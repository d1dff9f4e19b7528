from datetime import datetime
from pathlib import Path

import click

from orchestration.wording import counted

from . import api, files
from .common import command, one_of
from .output import harmless, say, show_json, working
from .replies import Refused

files_argument = click.argument(
    "paths", metavar="FILE...", nargs=-1, required=True, type=click.Path(path_type=Path, allow_dash=True)
)
kind_option = click.option(
    "--kind",
    type=one_of(["workflow", "restart_rule", "notifications", "calendar", "resource", "team"]),
    help="Where two kinds share the name.",
)


@command()
@files_argument
def validate(paths: list[Path]) -> None:
    """Check definitions, with no database.

    Takes files, folders, or - for stdin. Prints each fault as FILE:LINE: CAUSE, and exits 1 if there is any.

    $ orchmon validate workflows/
    """
    parsed = files.parse(files.read_files(paths))
    click.echo(f"{counted(len(parsed.documents), 'definition')}, no faults.")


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
    texts = files.as_texts(files.read_files(paths))
    body = {"files": texts, "folders": files.folders_among(paths), "prune": prune, "dry_run": dry_run or check}
    try:
        with working(f"Applying {counted(len(texts), 'file')}"):
            deployed = api.post("/definitions/files", body)
    except Refused as refusal:
        if "file" in refusal.errors[0]:
            files.exit_with_faults(refusal.errors)
        raise
    if check:
        _report_differences(deployed["differences"], deployed["overrides"])
        return
    for each in deployed["applied"]:
        _show_applied(each)
    for each in deployed["removed"]:
        click.echo(f"{each['kind']} {each['name']}: removed")
    for left in deployed["left_behind"]:
        name = left["name"]
        say(f"{left['file']} no longer holds the {left['kind']} {name}, which is still in force.")
        say(f"  To rename it, add 'renamed_from: {name}' to its successor. To remove it, add --prune {name}")
    if dry_run:
        say("This was a dry run: nothing is stored.")


def _show_applied(applied: api.Record) -> None:
    verdict = f"renamed from {applied['renamed_from']}" if applied["renamed_from"] else applied["verdict"]
    click.echo(f"{applied['kind']} {applied['name']}: version {applied['version']}, {verdict}")
    for note in applied["notes"]:
        say(f"  {note}")
    for line in applied["difference"]:
        click.secho(f"  {harmless(line)}", fg={"+": "green", "-": "red"}.get(line[:1]))
    for start in applied["next_starts"]:
        click.echo(f"  starts {datetime.fromisoformat(start['at']):%a %F %H:%M} {start['timezone']}")


def _report_differences(differences: list[str], overrides: list[str]) -> None:
    """Overrides are named, but are no difference: applying the files again would leave them as they are."""
    for line in [*differences, *overrides]:
        click.echo(harmless(line))
    if differences:
        say(f"{counted(len(differences), 'difference')}.")
        raise click.exceptions.Exit(1)
    say("The stored definitions match the files.")


@command()
@click.argument("name")
@kind_option
def export(name: str, kind: str | None) -> None:
    """Print a stored definition as it was written.

    $ orchmon export finance/nightly-close > nightly-close.yaml
    """
    source = b"".join(api.stream("/definitions/export", name=name, kind=kind))
    click.echo(source.removesuffix(b"\n"))


@command()
def schema() -> None:
    """Print the JSON Schema of definitions, for editors.

    $ orchmon schema > orchmon.schema.json
    """
    from orchestration.language import json_schema

    show_json(json_schema())
