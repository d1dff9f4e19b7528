"""Restarting orders that are on the error list."""

import re
from collections.abc import Collection
from dataclasses import dataclass

from orchestration.db import LARGEST_ID
from orchestration.engine.events import Resume
from orchestration.principal import Principal, Role
from orchestration.refusals import TooLarge, WrongState
from orchestration.store import StoredOrder, UnitOfWork
from orchestration.store.error_list import listed_among

from .orders import Action, Receipt, act_in_chunks
from .submit import with_reason

MOST_LINES = 1_000_000
ANY_ENTRY = LARGEST_ID


@dataclass(frozen=True)
class Restarted:
    restarted: list[int]
    ignored: list[str]


def restart(ids: Collection[int], principal: Principal, reason: str = "", until_entry: int = ANY_ENTRY) -> Receipt:
    """Resumes those on the list, oldest first.

    `until_entry` is the newest entry that the caller saw. An order that has failed again since has a newer one and
    is left alone, so pressing a button twice restarts each order once.
    """
    principal.require(Role.OPERATOR)
    says = with_reason("Restarted from the error list", reason)

    def prepare(unit: UnitOfWork) -> Action:
        listed = listed_among(unit.orders, until_entry)

        def action(unit: UnitOfWork, order: StoredOrder) -> None:
            if order.id not in listed:
                raise WrongState("It is not on the error list, or has been restarted since you looked.")
            unit.apply(order, Resume(), principal.name, says)

        return action

    return act_in_chunks(ids, prepare, by_person=True)


def restart_lines(text: str, principal: Principal, reason: str = "", until_entry: int = ANY_ENTRY) -> Restarted:
    """Takes an order id a line. Spaces and blank lines are passed over; whatever is not on the list is ignored."""
    lines = list(dict.fromkeys(filter(None, (line.strip(" \t\ufeff\xa0") for line in text.splitlines()))))
    if len(lines) > MOST_LINES:
        raise TooLarge(f"A list has at most {MOST_LINES:,} ids, and this one has {len(lines):,} lines.")
    ids = {line: int(found[1]) for line in lines if (found := re.fullmatch(r'"?#?([0-9]{1,18})"?[,;]*', line))}
    restarted = restart(ids.values(), principal, reason, until_entry).changed
    done = set(restarted)
    return Restarted(restarted, [line for line in lines if ids.get(line) not in done])
