"""Takes the ids of other teams' orders out of what a member reads about their own.

An order can have been called, submitted or triggered by one of those, or have waited for one.
"""

import re
from collections.abc import Iterable

from msgspec.structs import replace

from orchestration.engine import history
from orchestration.models import HistoryLine, Order
from orchestration.principal import Principal
from orchestration.store.triggers import SUBMITTED_BY as BY_A_TRIGGER

from .visibility import sees_everything, visible

# The product words these itself: a job as an actor, a trigger's reason, and the problem of a wait.
_NAMES_AN_ORDER = re.compile(r"(?:^|(?<=^after ))order ([0-9]{1,18})\b")
ANOTHER_ORDER = "an order"


def without_order_id(words: str) -> str:
    return _NAMES_AN_ORDER.sub(ANOTHER_ORDER, words)


def _id_in(words: str) -> int | None:
    return int(found[1]) if (found := _NAMES_AN_ORDER.search(words)) else None


def _hidden_among(who: Principal, ids: Iterable[int | None]) -> set[int]:
    """An order that has been purged counts as hidden, because nobody can tell whose it was."""
    wanted = set(filter(None, ids))
    seen = visible(who, Order.objects.filter(id__in=wanted)).values_list("id", flat=True)
    return wanted.difference(seen)


def with_origins_marked(who: Principal, orders: list[Order]) -> list[Order]:
    """Notes on each order whether its caller or its submitter is an order that `who` may not view."""
    if sees_everything(who):
        return orders
    # A branch has the workflow of its parent, so only a callee's parent can be hidden.
    callers = {order.id: order.parent_id for order in orders if not order.branch}
    hidden = _hidden_among(who, [*callers.values(), *(_id_in(order.submitted_by) for order in orders)])
    for order in orders:
        order.parent_is_hidden = callers.get(order.id) in hidden
        order.submitter_is_hidden = _id_in(order.submitted_by) in hidden
    return orders


def as_seen_by(who: Principal, lines: list[HistoryLine]) -> list[HistoryLine]:
    if sees_everything(who):
        return lines
    hidden = _hidden_among(who, (number for line in lines for number in (_id_in(line.actor), _order_in(line))))
    for line in lines:
        if _order_in(line) in hidden:
            line.entry = _without_its_order(line.entry)
        if _id_in(line.actor) in hidden:
            line.actor = ANOTHER_ORDER
    return lines


def _order_in(line: HistoryLine) -> int | None:
    match line.entry:
        case history.ConditionMet(by_order=number):
            return number
        case history.WaitStuck(problem=problem):
            return _id_in(problem)
        case history.Submitted(parent=parent, reason=reason):
            return _id_in(reason) if line.actor == BY_A_TRIGGER else parent
    return None


def _without_its_order(entry: history.Entry) -> history.Entry:
    match entry:
        case history.ConditionMet():
            return replace(entry, by_order=None)
        case history.WaitStuck():
            return replace(entry, problem=without_order_id(entry.problem))
        case history.Submitted(parent=None):
            return replace(entry, reason=without_order_id(entry.reason))
    return history.Submitted("called by an order of another team")
