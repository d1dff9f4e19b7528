"""The failures that a restart rule may deal with."""

from collections.abc import Collection

from django.db.models import Exists, OuterRef, QuerySet, Subquery
from django.db.models.functions import Coalesce

from orchestration.engine.states import Phase
from orchestration.models import ErrorEntry, Rule, RuleRestart
from orchestration.queries.rules import matching


def matches(rule: Rule, new_jobs: Collection[str] = ()) -> QuerySet[ErrorEntry]:
    """Returns the entries of the error list that the rule may restart.

    A lost run may still be working. So only a rule for lost runs touches its order, even if another job fits.
    """
    found = matching(rule.definition, rule.matches_last_line, new_jobs, rule.version.team)
    if rule.definition.match.phase == Phase.MACHINE.value:
        return found
    return found.filter(~Exists(ErrorEntry.objects.filter(order=OuterRef("order_id"), phase=Phase.MACHINE.value)))


def below_limit(rule: Rule, new_jobs: Collection[str] = ()) -> QuerySet[ErrorEntry]:
    """Returns the matches whose orders the rule may restart again. They can be sorted by `restarts`."""
    count = RuleRestart.objects.filter(rule=rule, order=OuterRef("order_id")).values("count")
    counted = matches(rule, new_jobs).alias(restarts=Coalesce(Subquery(count), 0))
    return counted.filter(restarts__lt=rule.definition.limit)
