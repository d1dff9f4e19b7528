"""What operators do to orders and runs. Each takes several ids, and exits 1 if any was refused."""

import sys
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

import click

from orchestration.refusals import Refusal

from .common import Id, assignments, command, local_principal, read_id_list, reason_option, with_database
from .output import counted, harmless, say, working

if TYPE_CHECKING:
    from orchestration.operations.orders import Receipt, ResumeOptions

REFUSALS_SHOWN = 20


def _ids(ctx: click.Context, param: click.Parameter, words: tuple[str, ...]) -> list[int]:
    given = read_id_list(sys.stdin.buffer).split() if words == ("-",) else words
    return list(dict.fromkeys(Id.convert(word, param, ctx) for word in given))


orders_argument = click.argument("ids", metavar="ORDER...", nargs=-1, required=True, callback=_ids)
runs_argument = click.argument("ids", metavar="RUN...", nargs=-1, required=True, callback=_ids)


@command()
@orders_argument
@click.option("--at", default="", metavar="LABEL", help="Go on at this step, earlier or later.")
@click.option("--skip", is_flag=True, help="Pass over the step that the order stands at.")
@click.option(
    "--set", "variables", metavar="NAME=VALUE", multiple=True, callback=assignments, help="Change a variable."
)
@click.option("--fresh", is_flag=True, help="Run the step anew, not as a restart from its checkpoint.")
@click.option("--latest", is_flag=True, help="Go on with the workflow's newest version.")
@click.option("--dry-run", is_flag=True, help="Show what would run, and change nothing.")
@reason_option
@with_database
def resume(ids: list[int], dry_run: bool, reason: str, **given: Any) -> None:
    """Let failed or suspended orders go on.

    With - the ids come from stdin, as for every action.

    $ orchmon resume 17 --reason "disk freed"
    $ orchmon resume 17 --at extract --set region=apac --dry-run
    $ orchmon orders --state suspended --ids | orchmon resume -
    """
    from orchestration.operations import orders

    options = orders.ResumeOptions(**given)
    if dry_run:
        _one_by_one("Previewed", "order", ids, lambda number: _preview(number, options))
    else:
        _together("Resumed", lambda: orders.resume(ids, local_principal(), reason, options))


def _preview(number: int, options: "ResumeOptions") -> None:
    from orchestration.operations.orders import preview_resume

    seen = preview_resume(number, options)
    steps = ", ".join(seen.steps) + (", and more" if seen.cut else "")
    since = f", from the checkpoint {seen.checkpoint!r}" if seen.checkpoint is not None else ""
    ending = f", and then fail: {seen.failure}" if seen.failure else "."
    click.echo(harmless(f"Order {number} would run {steps or 'nothing'}{since}{ending}"))


@command()
@orders_argument
@click.option("--kill", is_flag=True, help="Stop a running job; resume runs it again.")
@reason_option
@with_database
def suspend(ids: list[int], kill: bool, reason: str) -> None:
    """Hold orders where they stand, once their running job has ended.

    $ orchmon suspend 17 18 --reason "wait for the fix"
    """
    from orchestration.operations import orders

    _together("Suspended", lambda: orders.suspend(ids, local_principal(), reason, kill))


@command()
@orders_argument
@click.option("--kill/--no-kill", default=True, show_default=True, help="Stop a running job, or let it end.")
@reason_option
@with_database
def cancel(ids: list[int], kill: bool, reason: str) -> None:
    """End orders for good, with a failed outcome.

    $ orchmon cancel 17 --reason "not needed today"
    $ orchmon errors list --workflow 'test/*' --ids | orchmon cancel -
    """
    from orchestration.operations import orders

    _together("Cancelled", lambda: orders.cancel(ids, local_principal(), reason, kill))


@command()
@orders_argument
@click.option("--at", default="", metavar="LABEL", help="Start at this step.")
@reason_option
@with_database
def resubmit(ids: list[int], at: str, reason: str) -> None:
    """Submit final orders again, and print the new ids.

    A new order has the old one's variables and date, and the workflow's newest version.

    $ orchmon resubmit 17 --at load
    """
    from orchestration.operations import submit

    _one_by_one(
        "Resubmitted", "order", ids, lambda number: click.echo(submit.resubmit(number, local_principal(), reason, at))
    )


@command()
@runs_argument
@reason_option
@with_database
def confirm(ids: list[int], reason: str) -> None:
    """Count failed runs as succeeded, so that their successors start.

    $ orchmon confirm 412 --reason "loaded by hand"
    """
    from orchestration.operations import runs

    _one_by_one("Confirmed", "run", ids, lambda number: runs.confirm(number, local_principal(), reason))


@command()
@runs_argument
@reason_option
@with_database
def rerun(ids: list[int], reason: str) -> None:
    """Run the jobs of failed runs again.

    $ orchmon rerun 412
    """
    from orchestration.operations import runs

    _one_by_one("Asked for a rerun of", "run", ids, lambda number: runs.rerun(number, local_principal(), reason))


def _together(done: str, action: Callable[[], "Receipt"]) -> None:
    with working("Working"):
        receipt = action()
    _report(done, "order", len(receipt.changed), receipt.skipped)


def _one_by_one(done: str, noun: str, ids: list[int], action: Callable[[int], object]) -> None:
    skipped = {}
    for number in ids:
        try:
            action(number)
        except Refusal as refusal:
            skipped[number] = refusal
    _report(done, noun, len(ids) - len(skipped), skipped)


def _report(done: str, noun: str, count: int, skipped: Mapping[int, Refusal]) -> None:
    for number in sorted(skipped)[:REFUSALS_SHOWN]:
        say(str(skipped[number]))
    if count or len(skipped) != 1:
        say(f"{done} {counted(count, noun)}{f', and skipped {len(skipped):,}' if skipped else ''}.")
    if skipped:
        raise click.exceptions.Exit(1)
