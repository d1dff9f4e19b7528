import re
import sys
import time
from collections.abc import Iterator
from functools import partial

import click

from .common import Id, command, with_database

PAUSE, CHUNKS_AT_ONCE = 0.25, 8
# All but colours, tabs and line ends: a job's output must not retitle the window or write to the clipboard.
_UNSAFE = re.compile(r"\x1b(?!\[[0-9;]*m)|[\x00-\x08\x0b\x0c\x0e-\x1a\x1c-\x1f\x7f-\x9f]")


@command()
@click.argument("number", metavar="RUN", type=Id)
@click.option("--order", "of_order", is_flag=True, help="The id is an order's: show its newest run.")
@click.option("-f", "--follow", is_flag=True, help="Go on printing until the run has ended.")
@click.option("-n", "--tail", type=click.IntRange(1, 100_000), metavar="LINES", help="Only the last lines.")
@with_database
def log(number: int, of_order: bool, follow: bool, tail: int | None) -> None:
    """Print a run's output, both streams.

    $ orchmon log 412 --tail 20
    $ orchmon log --order 17 --follow
    """
    from orchestration.queries import logs
    from orchestration.queries.orders import run_numbered

    run = run_numbered(_newest_run(number) if of_order else number)
    last = logs.lines_before(run.id, tail) if tail else []
    for text in _pieces(run.id, last[0].number if last else 1, follow):
        sys.stdout.buffer.write((_UNSAFE.sub("\ufffd", text) if sys.stdout.isatty() else text).encode())
        sys.stdout.buffer.flush()


def _pieces(run_id: int, first_line: int, follow: bool) -> Iterator[str]:
    from orchestration.models import LogChunk, Run
    from orchestration.worker.outage import retry_on_outage

    def fetch(first: int) -> list[LogChunk]:
        return list(chunks.filter(number__gte=first)[:CHUNKS_AT_ONCE])

    chunks = LogChunk.objects.filter(run_id=run_id).order_by("number")
    place = chunks.filter(line__lt=first_line).values_list("number", flat=True).last() or 0
    while True:
        # Asked first, or the end could be missed.
        goes_on = follow and retry_on_outage(Run.objects.filter(id=run_id, ended_at=None).exists)
        while some := retry_on_outage(partial(fetch, place)) if follow else fetch(place):
            for chunk in some:
                unwanted = max(0, first_line - chunk.line)
                yield "".join(chunk.text.split("\n", unwanted)[unwanted:])
            place = some[-1].number + 1
        if not goes_on:
            return
        time.sleep(PAUSE)


def _newest_run(order: int) -> int:
    from orchestration.queries.orders import order_numbered

    if run := order_numbered(order).runs.order_by("id").last():
        return run.id
    raise click.ClickException(f"Order {order} has no run yet.")
