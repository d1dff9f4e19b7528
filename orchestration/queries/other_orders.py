"""Takes the ids of other teams' orders, and the names of their people, out of what a member reads about their own.

An order can have been called, submitted or triggered by one of those, or have waited for one.
"""

import re
from collections.abc import Iterable

from msgspec.structs import replace

from orchestration.engine import history
from orchestration.models import AuditRecord, HistoryLine, Order
from orchestration.models.teams import teams_in_force
from orchestration.principal import Principal, Right
from orchestration.store.triggers import SUBMITTED_BY as BY_A_TRIGGER

from .teams import principal_within
from .visibility import sees_everything, visible

# The product words these itself: a job as an actor, a trigger's reason, and the problem of a wait.
_NAMES_AN_ORDER = re.compile(r"(?:^|(?<=^after ))order ([0-9]{1,18})\b")
ANOTHER_ORDER, SOMEONE_ELSE = "an order", "someone of another team"
_NOT_PEOPLE = {ANOTHER_ORDER, SOMEONE_ELSE, BY_A_TRIGGER, "schedule"}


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


def submitters_seen_by(who: Principal, order: Order) -> list[str]:
    """An order inherits its submitters, also from the orders of other teams."""
    return _with_strangers_hidden(who, order, order.submitters)


def submitters_seen_by_all(order: Order) -> list[str]:
    """Returns them as every team of the workflow may see them, for a text that is stored."""
    names = order.submitters
    for team in teams_in_force():
        if team.has_workflow(order.workflow.name):
            names = _with_strangers_hidden(principal_within("", [team], Right.VIEW), order, names)
    return names


def _with_strangers_hidden(who: Principal, order: Order, names: list[str]) -> list[str]:
    """A person is named if `who` can read in the audit record of something that this person did."""
    if sees_everything(who):
        return names
    hidden = _hidden_among(who, map(_id_in, names))

    def shown(name: str) -> str:
        if number := _id_in(name):
            return ANOTHER_ORDER if number in hidden else name
        is_known = name in _NOT_PEOPLE or name == order.submitted_by
        return name if is_known or visible(who, AuditRecord.objects.filter(actor=name)).exists() else SOMEONE_ELSE

    return list(dict.fromkeys(map(shown, names)))


def reason_seen_by(who: Principal, order: Order) -> str:
    """A workflow trigger gives the order that has succeeded as its reason."""
    names_an_order = order.submitted_by == BY_A_TRIGGER and not sees_everything(who)
    is_hidden = names_an_order and _hidden_among(who, [_id_in(order.reason)])
    return without_order_id(order.reason) if is_hidden else order.reason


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
