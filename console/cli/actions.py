"""The commands that carry out actions, made from the registry. Each exits 1 if anything was refused."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from types import SimpleNamespace
from typing import Any

import click

from orchestration.operations.actions import ACTIONS, Action, Option, OptionType, Target
from orchestration.operations.receipts import Receipt
from orchestration.refusals import Refusal
from orchestration.wording import counted

from . import api
from .common import Examples, Id, assignments, one_of, read_id_list
from .output import harmless, say, working
from .replies import Refused, Unavailable

MOST_IDS_IN_A_CALL = 10_000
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


@contextmanager
def _noted_in(receipt: Receipt, number: int) -> Iterator[None]:
    """A refusal skips this id, and the command goes on with the next. An outage ends the command."""
    try:
        yield
    except Unavailable:
        raise
    except Refused as refusal:
        receipt.skipped[number] = refusal
    else:
        receipt.changed.append(number)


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
        self.report(self.perform(keys, options), self.action.done)

    def perform(self, keys: list[Any], options: dict[str, Any]) -> Receipt:
        with working("Working"):
            if not self.action.target.has_ids:
                return self._by_names(keys, options)
            return self._in_bulk(keys, options) if self.action.bulk else self._one_by_one(keys, options)

    def _by_names(self, names: list[str], options: dict[str, Any]) -> Receipt:
        target = self.action.target
        reply = api.post(f"/{target.noun}s/{self.action.name}", {target.name_key: names} | options)
        return Receipt(reply["changed"], {each["name"]: Refusal(each["message"]) for each in reply["skipped"]})

    def _in_bulk(self, ids: list[int], options: dict[str, Any]) -> Receipt:
        receipt, oldest_first = Receipt(), sorted(ids)
        for start in range(0, len(ids), MOST_IDS_IN_A_CALL):
            some = oldest_first[start : start + MOST_IDS_IN_A_CALL]
            reply = api.post(f"/orders/{self.action.name}", {"ids": some} | options)
            receipt.changed += reply["changed"]
            receipt.skipped |= {each["id"]: Refusal(each["message"]) for each in reply["skipped"]}
        return receipt

    def _one_by_one(self, ids: list[int], options: dict[str, Any]) -> Receipt:
        receipt = Receipt()
        for number in ids:
            with _noted_in(receipt, number):
                record = api.post(f"/{self.action.target.noun}s/{number}/{self.action.name}", options)
                if record["id"] != number:  # The reply is the order that the action has made.
                    receipt.new_orders.append(record["id"])
        return receipt

    def report(self, receipt: Receipt, done: str) -> None:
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
        receipt = Receipt()
        for number in keys:
            with _noted_in(receipt, number):
                _print_preview(number, options)
        self.report(receipt, "Previewed {}")


def _print_preview(number: int, options: dict[str, Any]) -> None:
    preview = SimpleNamespace(**api.post(f"/orders/{number}/resume/preview", options))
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

    def perform(self, keys: list[Any], options: dict[str, Any]) -> Receipt:
        wait = options.pop("wait")
        receipt = super().perform(keys, options)
        with working("Waiting for its jobs to end"):
            while wait and api.through_outages(lambda: _any_is_busy(receipt.changed)):
                time.sleep(0.5)
        return receipt


def _any_is_busy(names: list[str]) -> bool:
    return any(each["running"] for each in api.items("/workstations") if each["name"] in names)


_WITH_EXTRA_OPTIONS = {"resume": ResumeCommand, "drain": DrainCommand}


def _commands(*targets: Target) -> dict[str, ActionCommand]:
    chosen = (action for action in ACTIONS if action.target in targets)
    return {action.name: _WITH_EXTRA_OPTIONS.get(action.name, ActionCommand)(action) for action in chosen}


# Actions on rules and holds are subcommands of `orchmon rules` and `orchmon holds`.
# `orchmon errors restart` reads a file, and is in `errors.py`.
RULE_COMMANDS = _commands(Target.RULE)
HOLD_COMMANDS = _commands(Target.HOLD)
COMMANDS = _commands(*(set(Target) - {Target.RULE, Target.HOLD, Target.FAILED_ORDER}))
