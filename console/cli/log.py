import re
import sys
import time
from collections.abc import Iterator
from functools import partial

import click

from . import api
from .common import Id, command

PAUSE = 0.25
# This matches every control code but colours, tabs and line ends.
# A job's output must not retitle the window or write to the clipboard.
_UNSAFE = re.compile(r"\x1b(?!\[[0-9;]*m)|[\x00-\x08\x0b\x0c\x0e-\x1a\x1c-\x1f\x7f-\x9f]")


@command()
@click.argument("number", metavar="RUN", type=Id)
@click.option("--order", "of_order", is_flag=True, help="The id is an order's: show its newest run.")
@click.option("-f", "--follow", is_flag=True, help="Go on printing until the run has ended.")
@click.option("-n", "--tail", type=click.IntRange(1, 100_000), metavar="LINES", help="Only the last lines.")
def log(number: int, of_order: bool, follow: bool, tail: int | None) -> None:
    """Print a run's output, both streams.

    $ orchmon log 412 --tail 20
    $ orchmon log --order 17 --follow
    """
    for text in _pieces(_newest_run(number) if of_order else number, tail, follow):
        sys.stdout.buffer.write((_UNSAFE.sub("\ufffd", text) if sys.stdout.isatty() else text).encode())
        sys.stdout.buffer.flush()


def _pieces(run_id: int, tail: int | None, follow: bool) -> Iterator[str]:
    read = partial(api.get, f"/runs/{run_id}/log/piece")
    piece = read(tail=tail)
    while piece["text"] or (follow and not piece["run_ended"]):
        if piece["text"]:
            yield piece["text"]
        else:
            time.sleep(PAUSE)
        read_on = partial(read, cursor=piece["next"])
        piece = api.through_outages(read_on) if follow else read_on()


def _newest_run(order: int) -> int:
    for run_id in api.items("/runs/ids", 1, order=order):
        return int(run_id)
    api.get(f"/orders/{order}")  # This says so if there is no such order.
    raise click.ClickException(f"Order {order} has no run yet.")
