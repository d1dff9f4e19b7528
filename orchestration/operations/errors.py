"""Restarting orders that are on the error list."""

import re
from collections.abc import Collection
from dataclasses import dataclass

from orchestration.db import LARGEST_ID
from orchestration.engine import history
from orchestration.engine.events import Resume
from orchestration.models import ErrorEntry
from orchestration.principal import Principal, Right, Role
from orchestration.queries.subjects import order_ids_among
from orchestration.refusals import TooLarge, WrongState
from orchestration.store import StoredOrder, UnitOfWork

from .order_audit import OrderAction
from .orders import OrderChange, act_in_chunks
from .receipts import Receipt
from .submit import checked_reason

MOST_LINES = 1_000_000
ANY_ENTRY = LARGEST_ID
_ID = re.compile(r'"?#?([0-9]{1,18})"?')


@dataclass(frozen=True)
class Restarted:
    restarted: list[int]
    ignored: list[str]


def restart(
    ids: Collection[int],
    principal: Principal,
    reason: str = "",
    until_entry: int = ANY_ENTRY,
    entries: Collection[int] | None = None,
) -> Receipt:
    """Resumes those orders that are on the error list, oldest first.

    `until_entry` is the newest entry that the caller saw, and `entries` are the ones that the caller chose. An order
    that has failed again since has a newer entry, and is left alone.
    """
    restarted, chosen = history.Restarted(checked_reason(reason)), set(entries or ())

    def prepare(unit: UnitOfWork) -> OrderChange:
        listed = ErrorEntry.objects.filter(order_id__in=unit.orders, id__lte=until_entry)
        steps: dict[int, list[str]] = {}
        for entry, order_id, step in listed.values_list("id", "order_id", "step"):
            if entries is None or entry in chosen:
                steps.setdefault(order_id, []).append(step)

        def change(unit: UnitOfWork, order: StoredOrder) -> None:
            if order.id not in steps:
                raise WrongState("It is not on the error list, or has been restarted since you looked.")
            unit.apply(order, Resume(only=tuple(steps[order.id])), restarted, principal.name)

        return change

    return act_in_chunks(ids, prepare, OrderAction(principal, "restart", reason), by_person=True)


def restart_lines(text: str, principal: Principal, reason: str = "", until_entry: int = ANY_ENTRY) -> Restarted:
    """Takes lines of order ids. Any other line is ignored, and so is an order that is not on the error list.

    An order of a workflow that the principal may not operate is ignored too.
    """
    principal.require_somewhere(Right.OPERATE)
    entries = list(dict.fromkeys(entry for line in text.splitlines() for entry in _entries_of(line)))
    if len(entries) > MOST_LINES:
        raise TooLarge(f"A list has at most {MOST_LINES:,} ids, and this one has {len(entries):,}.")
    ids = {entry: int(found[1]) for entry in entries if (found := _ID.fullmatch(entry))}
    wanted: Collection[int] = ids.values()
    if not principal.has_role(Role.OPERATOR):
        wanted = order_ids_among(principal.narrowed_to(Right.OPERATE), wanted)
    restarted = restart(wanted, principal, reason, until_entry).changed
    done = set(restarted)
    return Restarted(restarted, [entry for entry in entries if ids.get(entry) not in done])


def _entries_of(line: str) -> list[str]:
    """A line made wholly of ids is a list. Any other stays whole, so that no number in a sentence restarts an order."""
    line = line.strip(" \t\ufeff\xa0")
    words = re.findall(r"[^\s,;]+", line)
    return words if all(map(_ID.fullmatch, words)) else [line]
