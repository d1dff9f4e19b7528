"""Finds each command's module when it is needed, and turns every failure into one line."""

import os
import sys
from collections.abc import Mapping
from importlib import import_module
from typing import Any

import click

from orchestration.refusals import Refusal, hint

from .common import Examples

# For each heading of the help, this lists the modules of this package and their commands.
SECTIONS = {
    "Serve": {"serve": "up web worker"},
    "Define": {
        "definitions": "validate apply export schema",
        "importing": "import",
        "workflows": "workflows",
        "calendars": "calendars starts",
    },
    "Watch": {
        "plan": "plan",
        "lists": "orders show runs",
        "approvals": "approvals",
        "log": "log",
        "errors": "errors rules",
        "notifications": "notifications",
        "workstations": "workstations",
        "resources": "resources",
        "triggers": "triggers",
    },
    "Act": {
        "submit": "submit",
        "post": "post",
        "holds": "hold holds",
        "planned_starts": "planned",
        "backfills": "backfill backfills",
        "notes": "note",
        "actions": "",  # Its commands are made from the registry of actions.
    },
    "Administer": {
        "accounts": "user token",
        "teams": "teams rights",
        "audit": "audit",
        "doctor": "doctor",
        "upkeep": "migrate backup restore purge completion",
    },
    "Inside a job": {"in_job": "checkpoint progress set"},
}
MODULES = {name: module for part in SECTIONS.values() for module, names in part.items() for name in names.split()}
INTERRUPTED = 130


def _action_commands() -> Mapping[str, click.Command]:
    """The registry loads the engine and the language, which takes longer than all the rest of a command over HTTP."""
    from . import actions

    return actions.COMMANDS


class Commands(Examples, click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return [*MODULES, *_action_commands()]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in MODULES:
            return _action_commands().get(cmd_name)
        found = vars(import_module(f"{__package__}.{MODULES[cmd_name]}")).values()
        return next(each for each in found if isinstance(each, click.Command) and each.name == cmd_name)

    def resolve_command(self, ctx: click.Context, args: list[str]) -> Any:
        if not self.get_command(ctx, args[0]) and not args[0].startswith("-") and not ctx.resilient_parsing:
            ctx.fail(f"There is no command '{args[0]}'.{hint(args[0], self.list_commands(ctx))}")
        return super().resolve_command(ctx, args)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for heading, part in SECTIONS.items():
            names = [*" ".join(part.values()).split(), *(_action_commands() if "actions" in part else ())]
            commands = {name: self.get_command(ctx, name) for name in names}
            with formatter.section(heading):
                formatter.write_dl(
                    [(f"{name:13}", each.get_short_help_str(99)) for name, each in commands.items() if each]
                )

    def invoke(self, ctx: click.Context) -> Any:
        try:
            try:
                return super().invoke(ctx)
            finally:
                sys.stdout.flush()  # It is done here, while click still silences a broken pipe.
        except (click.ClickException, click.exceptions.Exit, BrokenPipeError):
            raise
        except (KeyboardInterrupt, click.Abort) as stop:
            if not isinstance(stop.__context__, KeyboardInterrupt) and isinstance(stop, click.Abort):
                raise  # A prompt was answered with no, and not with Ctrl-C.
            click.echo("\nInterrupted.", err=True)
            raise click.exceptions.Exit(INTERRUPTED) from None
        except Exception as error:
            if os.environ.get("ORCHMON_TRACEBACK"):
                raise
            raise click.ClickException(_explained(error)) from None


def _explained(error: Exception) -> str:
    if isinstance(error, Refusal):
        return str(error)
    # A command over HTTP has not loaded Django, and gets here only for a rare failure.
    from django.core.exceptions import ImproperlyConfigured
    from django.db import Error

    if isinstance(error, ImproperlyConfigured):
        return str(error)
    if isinstance(error, Error):
        from orchestration.db.schema import outage

        return outage(error)
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}." if error.filename else f"{error.strerror}."
    if isinstance(error, UnicodeError):
        return "An argument or the input is not UTF-8 text."
    return f"{type(error).__name__}: {error}. This is a fault in orchmon; ORCHMON_TRACEBACK=1 shows where."


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name="orchestration-monitor")
def cli() -> None:
    """Orchestration Monitor runs jobs, and recovers them when they fail.

    $ orchmon up --demo
    $ orchmon apply workflows/
    $ orchmon submit finance/nightly-close region=apac --wait
    $ orchmon resume --help
    """
