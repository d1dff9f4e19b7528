"""Turns the address that opens a dialog into the things that it will show."""

from dataclasses import dataclass, field
from typing import Any

from django.http import HttpRequest

from console.accounts.access import principal_of
from orchestration.engine.states import OrderState
from orchestration.operations.actions import Action, Target
from orchestration.queries.errors import ErrorFilter, find_cause, orders_by_entry

from .. import params
from ..orders.selection import Selection

MOST_AT_ONCE = 100_000


@dataclass
class Choice:
    keys: list[Any]
    cut: bool = False  # More orders match than one action takes.
    cause: Any = None  # This is the cause on the error list that all the orders failed for, if one was chosen.
    hidden_fields: dict[str, str] = field(default_factory=dict)


def chosen_by(request: HttpRequest, action: Action) -> Choice:
    if action.target is Target.FAILED_ORDER:
        return _failures(request)
    if not action.target.has_ids:
        return Choice([params.text(request, "name")])
    if not action.bulk:
        return Choice([params.number(request, "id") or 0])
    if "all" in request.GET:
        return _all_that_match(request, action)
    return Choice(params.numbers(request.GET.getlist("id")))


def _all_that_match(request: HttpRequest, action: Action) -> Choice:
    """Takes every order that the monitor's filters select, except the rows that the viewer has unticked."""
    page = Selection(request).ids_for_action(action.states or list(OrderState), MOST_AT_ONCE)
    unticked = set(params.numbers(request.GET.getlist("except")))
    return Choice([number for number in page.items if number not in unticked], cut=bool(page.next))


def _failures(request: HttpRequest) -> Choice:
    """Takes the ticked entries of the error list, or the entries of whole causes that match the page's search."""
    who = principal_of(request)
    if signatures := params.texts(request, "signature"):
        wanted = ErrorFilter(signatures=signatures, search=params.text(request, "q"))
    else:
        wanted = ErrorFilter(entries=params.numbers(request.GET.getlist("entry")))
    orders = orders_by_entry(who, wanted, MOST_AT_ONCE)
    cause = find_cause(who, signatures[0]) if len(signatures) == 1 else None
    return Choice(list(orders.values()), len(orders) == MOST_AT_ONCE, cause, {"entries": " ".join(map(str, orders))})
