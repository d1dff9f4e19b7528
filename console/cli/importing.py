"""`orchmon import`, with a command for each kind of source."""

import os
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from .common import Family
from .output import progress_bar, say

if TYPE_CHECKING:
    from importers import Conversion, Source

MOST_MESSAGES_SHOWN = 20


def _checked_zone(ctx: click.Context, param: click.Parameter, name: str | None) -> str | None:
    from orchestration.language.zones import find_zone

    try:
        return None if name is None else find_zone(name)
    except ValueError as error:
        raise click.BadParameter(str(error)) from None


def _checked_encoding(ctx: click.Context, param: click.Parameter, name: str) -> str:
    try:
        "".encode(name)
    except (LookupError, UnicodeError):
        raise click.BadParameter(f"{name!r} is not an encoding such as latin-1 or utf-16.") from None
    return name


files_argument = click.argument(
    "paths",
    metavar="FILE...",
    nargs=-1,
    required=True,
    type=click.Path(path_type=Path, exists=True, dir_okay=False, allow_dash=True),
)
timezone_option = click.option(
    "--timezone", required=True, metavar="ZONE", callback=_checked_zone, help="The zone that the source's times are in."
)


def shared_options(command: Callable[..., None]) -> Callable[..., None]:
    """Adds the options that `run_import` takes."""
    out = click.Path(path_type=Path, file_okay=False)
    for option in (
        click.option("--encoding", default="UTF-8", callback=_checked_encoding, help="The source's, if not UTF-8."),
        click.option("--overwrite", is_flag=True, help="Replace files that are in the way."),
        click.option("--folder", default="", metavar="NAME", help="Put this in front of the definitions' names."),
        click.option("--out", required=True, metavar="DIR", type=out, help="Where the files and REPORT.md go."),
    ):
        command = option(command)
    return command


def contents(paths: Sequence[Path]) -> Iterator[tuple[str, bytes]]:
    """Yields each file's name and bytes."""
    from importers.sources import MAX_SOURCE_BYTES

    for path in dict.fromkeys(paths):
        with click.open_file(str(path), "rb") as file:
            yield "stdin" if str(path) == "-" else _as_text(path), file.read(MAX_SOURCE_BYTES + 1)


def _as_text(path: Path) -> str:
    return os.fsencode(path).decode(errors="replace")


def run_import(
    read: "Callable[[list[Source], Conversion], None]",
    files: Iterator[tuple[str, bytes]],
    *,
    encoding: str,
    **options: Any,
) -> None:
    _convert(lambda conversion: read(conversion.decoded(files, encoding), conversion), **options)


def _convert(read: "Callable[[Conversion], None]", *, out: Path, folder: str, overwrite: bool) -> None:
    from importers import Conversion, finish, report, saving

    with progress_bar() as progress:
        conversion = Conversion(folder, progress)
        read(conversion)
        imported = finish(conversion)
        if imported.files:
            saving.save(imported, out, overwrite)
    unread = imported.report.unread
    for remark in unread[:MOST_MESSAGES_SHOWN] if imported.files else unread:
        say(f"{remark.place}: {remark.message}")
    if not imported.files:
        raise click.ClickException("Nothing was imported." if unread else "The source defines nothing to import.")
    click.echo(imported.report.summary)
    say(f"Read {out / report.FILE_NAME}, and then run: orchmon apply {out}")
    if imported.report.needs_a_person:
        raise click.exceptions.Exit(1)


@click.group("import", cls=Family)
def import_() -> None:
    """Turn another scheduler's files into definitions.

    Needs no database, and runs nothing. REPORT.md lists all that was not carried over exactly. Where that could change
    what runs or when, the workflow is disabled and has a TODO, and the exit code is 1.

    $ crontab -l | orchmon import crontab - --timezone Europe/Berlin --out flows/
    $ orchmon import js7 export.zip --out flows/
    """


@import_.command()
@files_argument
@timezone_option
@click.option("--system", is_flag=True, help="The lines name a user, as in /etc/crontab and /etc/cron.d.")
@shared_options
def crontab(paths: list[Path], timezone: str, system: bool, **options: Any) -> None:
    """Make a workflow of each line of a crontab.

    $ crontab -l | orchmon import crontab - --timezone Europe/Berlin --out flows/
    $ orchmon import crontab /etc/cron.d/* --system --timezone UTC --folder web1 --out flows/
    """
    from importers.crontab import read

    run_import(partial(read, timezone=timezone, system=system), contents(paths), **options)


@import_.command()
@click.argument("paths", metavar="PATH...", nargs=-1, required=True, type=click.Path(path_type=Path, exists=True))
@shared_options
def js7(paths: list[Path], encoding: str, **options: Any) -> None:
    """Turn JS7's inventory into definitions.

    Takes an export as .zip or .tar.gz, a folder with its files, or single files such as load.workflow.json.

    $ orchmon import js7 export.zip --out flows/
    """
    from importers.js7 import File, is_entry, read

    paths_in_export: dict[Path, str] = {}
    for path in paths:
        if path.is_dir():
            found = {each: _as_text(each.relative_to(path)) for each in sorted(path.rglob("*")) if each.is_file()}
            paths_in_export |= {each: within for each, within in found.items() if is_entry(within)}
        else:
            paths_in_export[path] = _as_text(Path(path.name))
    files = zip(contents(list(paths_in_export)), paths_in_export.values(), strict=True)
    _convert(partial(read, (File(name, within, data) for (name, data), within in files), encoding=encoding), **options)


def _checked_start_of_day(ctx: click.Context, param: click.Parameter, hhmm: str) -> str:
    from importers.hcl import minutes_of_day

    try:
        minutes_of_day(hhmm)
    except ValueError as error:
        raise click.BadParameter(str(error)) from None
    return hhmm


@import_.command()
@files_argument
@timezone_option
@click.option(
    "--start-of-day",
    default="0600",
    show_default=True,
    metavar="HHMM",
    callback=_checked_start_of_day,
    help="When HCL's production day begins. `optman show sd` tells.",
)
@click.option(
    "--matching",
    type=click.Choice(["sameday", "previous"], case_sensitive=False),
    default="sameday",
    show_default=True,
    help="Which instance a FOLLOWS means if it does not say.",
)
@click.option(
    "--date-format",
    type=click.Choice(["mdy", "dmy", "ymd"], case_sensitive=False),
    default="mdy",
    show_default=True,
    help="How to read a date like 01/02/27.",
)
@shared_options
def hcl(paths: list[Path], timezone: str, start_of_day: str, matching: str, date_format: str, **options: Any) -> None:
    """Make a workflow of each job stream that HCL's composer has extracted.

    Give the streams together with their jobs, calendars, resources, prompts and variable tables.

    $ orchmon import hcl streams.txt jobs.txt calendars.txt --timezone Europe/Berlin --start-of-day 0500 --out flows/
    """
    from importers.hcl import read

    reader = partial(read, timezone=timezone, start_of_day=start_of_day, matching=matching, date_format=date_format)
    run_import(reader, contents(paths), **options)
