"""What many commands share."""

import getpass
import inspect
import os
from collections.abc import Callable, Iterable
from datetime import date, datetime
from functools import wraps
from typing import IO, Any, ParamSpec, TypeVar

import click

from console import id_lists
from orchestration.principal import Principal, Role, Way
from orchestration.startup import open_database

from . import caller
from .server import refuse_if_remote

P = ParamSpec("P")
T = TypeVar("T")


class Examples(click.Command):
    """Shows the lines of a docstring that start with `$ ` as examples, below the options."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        lines = inspect.cleandoc(self.help or "").splitlines()
        self.examples = [line.removeprefix("$ ") for line in lines if line.startswith("$ ")]
        self.help = "\n".join(line for line in lines if not line.startswith("$ "))

    def format_epilog(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        if self.examples:
            with formatter.section("Examples"):
                formatter.write("".join(f"  {line}\n" for line in self.examples))


class Family(Examples, click.Group):
    command_class = Examples


class _Id(click.ParamType):  # type: ignore[type-arg, unused-ignore]
    name = "id"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> int:
        digits = str(value).strip().removeprefix("#")
        if not digits.isdecimal() or len(digits) > 18:
            self.fail(f"{str(value)[:40]!r} is not an id.", param, ctx)
        return int(digits)


Id = _Id()
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON, with every field.")
reason_option = click.option(
    "--reason",
    default="",
    callback=lambda _ctx, _param, text: caller.mask()(text),
    help="Why; it goes into the history.",
)
# Filters are named like the API's parameters, so that a command can pass them on as they are.
workflows_option = click.option(
    "--workflow", multiple=True, metavar="NAME", help="A name, or a glob such as 'edi/*'. Repeatable."
)
job_option = click.option("--job", multiple=True, metavar="NAME", help="A name or a glob. Repeatable.")


class Day(click.ParamType[date]):
    name = "date"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> date:
        try:
            return date.fromisoformat(str(value))
        except ValueError:
            self.fail(f"{value!r} is not a date such as 2027-01-31.", param, ctx)


def command(name: str | None = None) -> Callable[[Callable[..., Any]], Examples]:
    return click.command(name, cls=Examples)


def one_of(words: Iterable[str]) -> "click.Choice[str]":
    return click.Choice([str(word) for word in words], case_sensitive=False)


def with_database(work: Callable[P, T]) -> Callable[P, T]:
    """For a command that has no API call. Any other uses `api`, and so works over HTTP too."""

    @wraps(work)
    def run(*args: P.args, **kwargs: P.kwargs) -> T:
        refuse_if_remote()
        open_database()
        return work(*args, **kwargs)

    return run


def local_principal() -> Principal:
    """Returns who runs this command. Whoever can reach the database has every right, and a job at most its team's."""
    way = Way.JOB if os.environ.get("ORCHMON_CALLER") else Way.COMMAND
    if not (team := os.environ.get("ORCHMON_CALLER_TEAM")):
        return Principal(_caller_name(), Role.ADMIN, way=way)
    from orchestration.operations.owners import principal_of_teams_job

    return principal_of_teams_job(_caller_name(), team)


def _caller_name() -> str:
    """Names the order whose job runs this command, or else the person, also behind sudo."""
    if order := os.environ.get("ORCHMON_CALLER"):
        return order
    try:
        return f"{os.environ.get('SUDO_USER') or getpass.getuser()} (command line)"
    except (KeyError, OSError):  # A container's user may have no name.
        return f"user {os.getuid()} (command line)"


def assignments(ctx: click.Context, param: click.Parameter, pairs: Iterable[str]) -> dict[str, str]:
    """Reads NAME=VALUE pairs. A name that is repeated makes a list."""
    values: dict[str, list[str]] = {}
    for pair in pairs:
        name, equals, value = pair.partition("=")
        if not name or not equals:
            raise click.BadParameter(f"{pair!r} is not NAME=VALUE.")
        values.setdefault(name, []).append(value)
    return {name: "\n".join(items) for name, items in values.items()}


def moment(ctx: click.Context, param: click.Parameter, text: str | None) -> datetime | None:
    """Reads an ISO 8601 time. One without an offset is in the zone of whoever typed it."""
    try:
        return datetime.fromisoformat(text).astimezone() if text else None
    except (ValueError, OverflowError):
        raise click.BadParameter(
            f"{text!r} is not a time such as 2027-01-31T02:30 or 2027-01-31T02:30+01:00."
        ) from None


def read_id_list(file: IO[bytes]) -> str:
    if file.isatty():
        click.echo("Type an id a line, and end with Ctrl-D.", err=True)
    return id_lists.decode(file.read(id_lists.MAX_BYTES + 1))
