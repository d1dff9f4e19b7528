import time

import click

from .common import command, json_option, local_principal, with_database
from .output import say, show_list, working


@command()
@json_option
@with_database
def workstations(as_json: bool) -> None:
    """List workstations, their pools and their load.

    $ orchmon workstations --json
    """
    from console.records.workstations import listing

    columns = "name", "state", "draining", "running", "slots", "pools", "host", "seen_at"
    show_list(listing(), columns, as_json, "No workstations. Start one with 'orchmon worker --name NAME'.")


@command()
@click.argument("name")
@click.option("--wait", is_flag=True, help="Return once its running jobs have ended.")
@with_database
def drain(name: str, wait: bool) -> None:
    """Give a workstation no new runs.

    Its running jobs go on. It stays drained across restarts.

    $ orchmon drain etl-2 --wait && ssh etl-2 reboot
    """
    from orchestration.operations import workstations
    from orchestration.worker.outage import retry_on_outage

    workstations.drain(name, local_principal())
    with working("Waiting for its jobs to end"):
        while wait and retry_on_outage(workstations.running().filter(workstation=name).exists):
            time.sleep(0.5)
    say(f"{name} takes no new runs.")


@command()
@click.argument("name")
@with_database
def undrain(name: str) -> None:
    """Let a drained workstation take runs again.

    $ orchmon undrain etl-2
    """
    from orchestration.operations import workstations

    workstations.undrain(name, local_principal())
    say(f"{name} takes runs again.")
