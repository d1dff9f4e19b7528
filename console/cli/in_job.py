"""Help for the commands that jobs call. Inside a job, `console.main` runs them without loading click."""

import click

from .common import command


def _only_in_a_job() -> None:
    raise click.ClickException(f"'{click.get_current_context().command_path}' works only inside a job.")


@command()
@click.argument("value")
def checkpoint(value: str) -> None:
    """Store how far the job has come, for its restart.

    Returns once the value is durable. A restart finds it in ORCHMON_CHECKPOINT.

    $ orchmon checkpoint "$last_id"
    """
    _only_in_a_job()


@command()
@click.argument("percent")
@click.argument("text", required=False)
def progress(percent: str, text: str | None) -> None:
    """Show the job's progress on the monitor.

    $ orchmon progress 40 "rows read"
    """
    _only_in_a_job()


@command("set")
@click.argument("name")
@click.argument("value")
def set_variable(name: str, value: str) -> None:
    """Set a declared variable, if the job succeeds.

    With - the value comes from stdin.

    $ ls inbox | orchmon set files -
    """
    _only_in_a_job()
