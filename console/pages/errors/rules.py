"""The restart rules, and what each is doing."""

from dataclasses import dataclass

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from console.accounts.access import principal_of
from orchestration.models import Rule
from orchestration.queries.holds import OpenBreaker, open_breakers
from orchestration.queries.paging import PageRequest
from orchestration.queries.rules import last_restarted_orders, list_rules

from .. import params

MOST_RULES, MOST_RESTARTS = 200, 8


@dataclass
class Card:
    rule: Rule
    match: dict[str, object]
    restarted: list[int]  # These are the last orders that it restarted.
    breaker: OpenBreaker | None


def listing(request: HttpRequest) -> HttpResponse:
    who = principal_of(request)
    page = list_rules(who, PageRequest(MOST_RULES), params.text(request, "q"), by_name=True)
    restarted = last_restarted_orders(who, page.items, MOST_RESTARTS)
    breakers = open_breakers(who)
    cards = [
        Card(rule, rule.definition.match.written(), restarted[rule.id], breakers.get(rule.id)) for rule in page.items
    ]
    return render(request, "errors/rules.html", {"cards": cards, "cut": page.next is not None})
