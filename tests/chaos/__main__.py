"""`make chaos ARGS="--seed 2"`"""

import shutil
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import click

from . import faults
from .driver import run_with_faults, verdict
from .installation import UNGUARDED, Embedded, Production


@click.command(context_settings={"show_default": True})
@click.option("--orders", type=click.IntRange(1), default=10_000)
@click.option("--faults", "number", type=click.IntRange(1), default=120)
@click.option("--workers", type=click.IntRange(2), default=3)
@click.option("--seed", default=1)
@click.option("--sqlite", is_flag=True, help="Kill `up` and fill its disk instead.")
@click.option("--unguarded", is_flag=True, help="Switch a guard off, to see the test fail.")
def main(orders, number, workers, seed, sqlite, unguarded):
    """Run orders while machines fail, and judge from the jobs' own records."""
    if orders < number:
        raise click.UsageError("Each fault needs at least one order.")
    folder, began = Path(tempfile.mkdtemp(prefix="chaos-")), time.monotonic()
    click.echo(f"The records and the output are in {folder}")
    installation = Embedded(folder) if sqlite else Production(folder, workers, **(UNGUARDED if unguarded else {}))
    with installation:
        injected = run_with_faults(
            installation, faults.EMBEDDED if sqlite else faults.PRODUCTION, orders, number, seed, say=click.echo
        )
        findings = verdict(installation, seconds=600)  # Many orders may still wait for the resource.
        figures = installation.evidence().figures()
    click.echo()
    for name, count in (injected | Counter(faults=number)).most_common() + list(figures.items()):
        click.echo(f"{count:8,}  {name}")
    click.echo(f"{time.monotonic() - began:8,.0f}  seconds\n")
    if findings:
        click.echo("\n".join(findings[:20]))
        sys.exit(f"Promises were broken: {dict(Counter(each.partition(':')[0] for each in findings))}. See {folder}")
    click.echo(
        "Every order ended as planned, no job overlapped or ran again without cause, every failure was notified."
    )
    shutil.rmtree(folder)


main()
