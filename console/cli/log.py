import re
import sys
import time

import click

from .common import Id, command, with_database

PAUSE = 0.25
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
    from orchestration.models import LogChunk
    from orchestration.queries import logs
    from orchestration.queries.orders import run_numbered

    run = run_numbered(_newest_run(number) if of_order else number)
    last = logs.lines_before(run.id, tail) if tail else []
    first_line, after = last[0].number if last else 1, -1
    if last:  # begin with the chunk that the first line starts in
        earlier = LogChunk.objects.filter(run=run, line__lt=first_line).order_by("-number")
        after = (earlier.values_list("number", flat=True).first() or 0) - 1
    while True:
        ended = not follow or run_numbered(run.id).ended_at  # asked first, so that the last output is not missed
        for chunk in logs._chunks(LogChunk.objects.filter(run=run, number__gt=after)):
            unwanted = max(0, first_line - chunk.line)
            _print("".join(chunk.text.split("\n", unwanted)[unwanted:]))
            after = chunk.number
        if ended:
            return
        time.sleep(PAUSE)


def _newest_run(order: int) -> int:
    from orchestration.queries.orders import order_numbered

    if run := order_numbered(order).runs.order_by("id").last():
        return run.id
    raise click.ClickException(f"Order {order} has no run yet.")


def _print(text: str) -> None:
    sys.stdout.buffer.write((_UNSAFE.sub("\ufffd", text) if sys.stdout.isatty() else text).encode())
    sys.stdout.buffer.flush()
