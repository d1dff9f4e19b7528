"""The commands that carry out actions, made from the registry. Each exits 1 if anything was refused."""

import sys
import time
from typing import TYPE_CHECKING, Any

import click

from orchestration.operations.actions import ACTIONS, Action, Option, OptionType, Target
from orchestration.refusals import Refusal
from orchestration.startup import open_database

from .common import Examples, Id, assignments, local_principal, one_of, read_id_list
from .output import counted, harmless, say, working

if TYPE_CHECKING:
    from orchestration.operations.receipts import Receipt

REFUSALS_SHOWN = 20


def _ids(ctx: click.Context, param: click.Parameter, words: tuple[str, ...]) -> list[int]:
    given = read_id_list(sys.stdin.buffer).split() if words == ("-",) else words
    return list(dict.fromkeys(Id.convert(word, param, ctx) for word in given))


def _click_option(option: Option) -> click.Option:
    flag, common = f"--{option.name.replace('_', '-')}", dict[str, Any](help=option.help)
    common |= {"required": True} if option.required else {"default": option.default}
    match option.type:
        case OptionType.FLAG if option.default:
            return click.Option([f"{flag}/--no-{flag[2:]}"], show_default=True, **common)
        case OptionType.FLAG:
            return click.Option([flag], is_flag=True, **common)
        case OptionType.TEXT:
            return click.Option([flag], **common)
        case OptionType.NUMBER:
            return click.Option([flag], type=int, **common)
        case OptionType.CHOICE:
            return click.Option([flag], type=one_of(option.choices), **common)
        case OptionType.STEP:
            return click.Option([flag], metavar="LABEL", **common)
        case OptionType.ORDERS:
            return click.Option([flag], type=Id, metavar="ORDER", multiple=True, help=f"{option.help} Repeatable.")
        case OptionType.VARIABLES:
            names = ["--set", option.name]
            return click.Option(names, metavar="NAME=VALUE", multiple=True, callback=assignments, help=option.help)


class ActionCommand(Examples):
    """Takes one or more ids or names, and the action's options."""

    extra_options: tuple[click.Option, ...] = ()

    def __init__(self, action: Action) -> None:
        self.action, target = action, action.target
        keys = click.Argument(
            ["keys"],
            metavar=f"{target.noun.upper()}...",
            nargs=-1,
            required=True,
            callback=_ids if target.has_ids else None,
        )
        paragraphs = [action.summary, action.explanation]
        paragraphs += ["With - the ids come from stdin."] if target.has_ids else []
        help = "\n\n".join(paragraphs) + "".join(f"\n$ {line}" for line in action.examples)
        params = [keys, *map(_click_option, action.options), *self.extra_options]
        super().__init__(action.name, params=params, help=help, callback=self.run)

    def run(self, keys: list[Any], **options: Any) -> None:
        open_database()
        self.report(self.perform(keys, options), self.action.done)

    def perform(self, keys: list[Any], options: dict[str, Any]) -> "Receipt":
        from orchestration.operations.actions.perform import find_subjects, perform

        if not self.action.target.has_ids:
            # All names are looked up first, so that a typo in one of them changes nothing.
            find_subjects(self.action, local_principal(), keys, options)
        with working("Working"):
            return perform(self.action, local_principal(), keys, options)

    def report(self, receipt: "Receipt", done: str) -> None:
        for number in receipt.new_orders:
            click.echo(number)
        for key in sorted(receipt.skipped)[:REFUSALS_SHOWN]:
            say(str(receipt.skipped[key]))
        if not self.action.target.has_ids:
            for name in receipt.changed:
                say(f"{done.format(name)}.")
        elif receipt.changed or len(receipt.skipped) != 1:
            skipped = f", and skipped {len(receipt.skipped):,}" if receipt.skipped else ""
            say(f"{done.format(counted(len(receipt.changed), self.action.target.noun))}{skipped}.")
        if receipt.skipped:
            raise click.exceptions.Exit(1)


class ResumeCommand(ActionCommand):
    extra_options = (click.Option(["--dry-run"], is_flag=True, help="Show what would run, and change nothing."),)

    def run(self, keys: list[Any], **options: Any) -> None:
        if not options.pop("dry_run"):
            super().run(keys, **options)
            return
        open_database()
        from orchestration.operations.receipts import Receipt

        del options["reason"]
        receipt = Receipt()
        for number in keys:
            try:
                _print_preview(number, options)
                receipt.changed.append(number)
            except Refusal as refusal:
                receipt.skipped[number] = refusal
        self.report(receipt, "Previewed {}")


def _print_preview(number: int, options: dict[str, Any]) -> None:
    from orchestration.operations.orders import ResumeOptions, preview_resume

    preview = preview_resume(number, local_principal(), ResumeOptions(**options))
    steps = ", ".join(preview.steps) + (", and more" if preview.cut else "")
    since = f", from the checkpoint {preview.checkpoint!r}" if preview.checkpoint is not None else ""
    ending = "."
    if preview.failure:
        ending = f", and then fail: {preview.failure}"
    elif preview.outcome == "failed":
        ending = ", and then end with a failed outcome."
    lines = [f"Order {number} would run {steps or 'nothing'}{since}{ending}"]
    if preview.waits:
        lines.append(f"It would first wait: {', '.join(kind.replace('_', ' ') for kind in preview.waits)}.")
    lines += [f"At {step} it would wait for {missing}." for step, missing in preview.conditions.items()]
    if preview.undecided:
        possible = f", so {', '.join(preview.possible)} may run too" if preview.possible else ""
        lines.append(f"An earlier job can still decide {', '.join(preview.undecided)}{possible}.")
    if preview.kept_values:
        lines.append(f"Without --fresh, these keep their earlier values: {', '.join(preview.kept_values)}.")
    for line in lines:
        click.echo(harmless(line))


class DrainCommand(ActionCommand):
    extra_options = (click.Option(["--wait"], is_flag=True, help="Return once its running jobs have ended."),)

    def perform(self, keys: list[Any], options: dict[str, Any]) -> "Receipt":
        from orchestration.operations.workstations import running_on
        from orchestration.worker.outage import retry_on_outage

        wait = options.pop("wait")
        receipt = super().perform(keys, options)
        with working("Waiting for its jobs to end"):
            while wait and retry_on_outage(lambda: any(map(running_on, receipt.changed))):
                time.sleep(0.5)
        return receipt


_WITH_EXTRA_OPTIONS = {"resume": ResumeCommand, "drain": DrainCommand}


def _commands(*targets: Target) -> dict[str, ActionCommand]:
    chosen = (action for action in ACTIONS if action.target in targets)
    return {action.name: _WITH_EXTRA_OPTIONS.get(action.name, ActionCommand)(action) for action in chosen}


# Actions on rules and holds are subcommands of `orchmon rules` and `orchmon holds`.
# `orchmon errors restart` reads a file, and is in `errors.py`.
RULE_COMMANDS = _commands(Target.RULE)
HOLD_COMMANDS = _commands(Target.HOLD)
COMMANDS = _commands(*(set(Target) - {Target.RULE, Target.HOLD, Target.FAILED_ORDER}))
