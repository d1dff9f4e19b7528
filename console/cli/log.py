import re
import sys
import time
from collections.abc import Iterator
from functools import partial

import click

from orchestration.principal import Principal

from .common import Id, command, local_principal, with_database

PAUSE = 0.25
# This matches every control code but colours, tabs and line ends.
# A job's output must not retitle the window or write to the clipboard.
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
    from orchestration.queries.logs import RunLog
    from orchestration.queries.runs import get_run

    who = local_principal()
    run = get_run(who, _newest_run(who, number) if of_order else number)
    last = RunLog(who, run.id).lines_before(tail) if tail else []
    for text in _pieces(who, run.id, last[0].number if last else 1, follow):
        sys.stdout.buffer.write((_UNSAFE.sub("\ufffd", text) if sys.stdout.isatty() else text).encode())
        sys.stdout.buffer.flush()


def _pieces(who: Principal, run_id: int, first_line: int, follow: bool) -> Iterator[str]:
    from orchestration.queries.logs import RunLog
    from orchestration.queries.runs import get_run
    from orchestration.worker.outage import retry_on_outage

    stored = RunLog(who, run_id)
    fetch, place = stored.chunks_from, stored.chunk_holding(first_line)
    while True:
        # This is asked before the log is read, or the last lines could be missed.
        goes_on = follow and not retry_on_outage(partial(get_run, who, run_id)).ended_at
        while some := retry_on_outage(partial(fetch, place)) if follow else fetch(place):
            for chunk in some:
                unwanted = max(0, first_line - chunk.line)
                yield "".join(chunk.text.split("\n", unwanted)[unwanted:])
            place = some[-1].number + 1
        if not goes_on:
            return
        time.sleep(PAUSE)


def _newest_run(who: Principal, order: int) -> int:
    from orchestration.queries.orders import get_order
    from orchestration.queries.runs import newest_runs_of_order

    if runs := newest_runs_of_order(who, get_order(who, order).id, 1):
        return runs[0].id
    raise click.ClickException(f"Order {order} has no run yet.")
