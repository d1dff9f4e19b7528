"""The restart rules, and what each is doing."""

from dataclasses import dataclass

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from orchestration.db import sql
from orchestration.models import Rule

from .. import params

MOST_RULES, MOST_RESTARTS = 200, 8
_LAST_RESTARTS = f"""
    SELECT * FROM (SELECT rule_id, order_id FROM orchestration_rulerestart WHERE rule_id = %s
                   ORDER BY at DESC LIMIT {MOST_RESTARTS}) AS last"""


@dataclass
class Card:
    rule: Rule
    match: dict[str, object]
    restarted: list[int]  # the last orders


def listing(request: HttpRequest) -> HttpResponse:
    wanted = Rule.objects.filter(retired=False, name__icontains=params.text(request, "q"))
    found = list(wanted.select_related("version").order_by("name")[:MOST_RULES])
    last = sql.query(" UNION ALL ".join([_LAST_RESTARTS] * len(found)), *(rule.id for rule in found)) if found else []
    cards = [
        Card(rule, rule.definition.match.written(), [order for id, order in last if id == rule.id]) for rule in found
    ]
    return render(request, "errors/rules.html", {"cards": cards, "cut": len(cards) == MOST_RULES})
