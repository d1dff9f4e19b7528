import click

from orchestration.startup import set_up

from .common import command
from .output import harmless
from .server import refuse_if_remote

COLOURS = {"ok": "green", "note": "yellow", "FAULT": "red"}


@command()
def doctor() -> None:
    """Check the database, broker, mail and workers, and say how to mend each.

    Exits 1 if anything is at fault.

    $ orchmon doctor
    """
    refuse_if_remote()
    set_up()
    from console.checkup import findings

    sound = True
    for finding in findings():
        verdict = click.style(f"{finding.verdict:6}", fg=COLOURS[finding.verdict])
        click.echo(f"{verdict}{finding.subject:12}{harmless(finding.text)}")
        if finding.advice:
            click.echo(f"{'':18}{finding.advice}")
        sound &= finding.verdict != "FAULT"
    raise click.exceptions.Exit(0 if sound else 1)
