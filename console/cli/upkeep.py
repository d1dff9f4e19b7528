import math
import sys
from pathlib import Path

import click
from click.shell_completion import get_completion_class

from orchestration.startup import open_database, set_up
from orchestration.wording import counted

from .common import command, local_principal, one_of, with_database
from .output import say, working
from .server import refuse_if_remote


@command()
def migrate() -> None:
    """Make the database's tables, or bring them to this release.

    It is safe to run again, and from several machines at once.

    $ ORCHMON_DATABASE_URL=postgres://orchmon@db/orchmon orchmon migrate
    """
    refuse_if_remote()
    with working("Migrating"):
        open_database(migrate=True)
    from orchestration.db.schema import location

    say(f"{location()} is up to date.")


@command()
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
@click.option("--force", is_flag=True, help="Replace the file if it exists.")
@click.option("--with-credentials", is_flag=True, help="Include the passwords and tokens in channels' URLs.")
@with_database
def backup(file: Path, force: bool, with_credentials: bool) -> None:
    """Write the whole database to a file, while workers run.

    The file can be restored into either kind of database.

    $ orchmon backup "orchmon-$(date +%F).jsonl.gz"
    """
    from console.backups.writing import write
    from notifications.queries.settings import channels_with_credentials

    if file.exists() and not (force and file.is_file()):
        raise click.ClickException(f"{file} exists. Choose another name, or replace a file with --force.")
    with working("Rows written") as advance:
        rows = write(file, advance, with_credentials)
    say(f"Wrote {counted(rows, 'row')} to {file}.")
    if not with_credentials and (left_out := channels_with_credentials(local_principal())):
        say(f"It leaves out the credentials of {counted(len(left_out), 'channel')}. See --with-credentials.")


@command()
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
def restore(file: Path) -> None:
    """Fill an empty database from a backup, all or nothing.

    $ ORCHMON_HOME=/srv/restored orchmon restore orchmon.jsonl.gz
    $ ORCHMON_DATABASE_URL=postgres://orchmon@db/orchmon orchmon restore orchmon.jsonl.gz
    """
    refuse_if_remote()
    set_up()
    from console.backups.restoring import restore

    with working("Rows restored") as advance:
        rows = restore(file, advance)
    say(f"Restored {counted(rows, 'row')}. Stop the old installation's workers before you start these.")


@command()
@click.option("--days", type=click.FloatRange(0, 100_000), required=True, help="How much history to keep.")
@click.option("--yes", is_flag=True, help="Do not ask, even on a terminal.")
def purge(days: float, yes: bool) -> None:
    """Delete orders that ended long ago, with their runs and logs.

    Open orders are never touched. ORCHMON_KEEP_DAYS has the workers do this all the time.

    $ orchmon purge --days 90
    """
    refuse_if_remote()
    set_up()
    from orchestration.db import reserve
    from orchestration.db.transactions import transactional
    from orchestration.operations import audit
    from orchestration.operations.purge import purge

    reserve.release_if_needed()  # SQLite cannot even open its file on a full disk.
    open_database()

    if math.isnan(days):
        raise click.BadParameter("nan is not a number of days.", param_hint="--days")
    if sys.stdin.isatty() and not yes:
        click.confirm(f"Delete every order that ended more than {days:g} days ago?", abort=True, err=True)
    # It is recorded first, so that a purge which is cut short has its row too.
    transactional(audit.record)(local_principal(), "purge", "history", "", changes={"days": (None, days)})
    with working("Orders deleted") as advance:
        done = f"Purged {counted(purge(days, advance), 'order')} that ended more than {days:g} days ago."
    say(done)


@command()
@click.argument("shell", type=one_of(["bash", "zsh", "fish"]))
@click.pass_context
def completion(ctx: click.Context, shell: str) -> None:
    """Print the script that completes commands in a shell.

    $ eval "$(orchmon completion bash)"
    $ orchmon completion fish > ~/.config/fish/completions/orchmon.fish
    """
    script = get_completion_class(shell)
    assert script is not None
    click.echo(script(ctx.find_root().command, {}, "orchmon", "_ORCHMON_COMPLETE").source())
