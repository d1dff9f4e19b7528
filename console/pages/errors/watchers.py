"""Which restart rule, if any, will deal with a failure."""

from collections.abc import Sequence
from dataclasses import dataclass

from orchestration.models import ErrorEntry, Rule, RuleRestart
from orchestration.queries.errors import rules_matching

from ..sharing import Shared

_rules = Shared(lambda: list(Rule.objects.filter(retired=False).select_related("version").order_by("name")))


@dataclass
class Watcher:
    rule: Rule
    spent: bool  # it has restarted this order as often as it may

    @property
    def active(self) -> bool:
        return not (self.spent or self.rule.paused)


def watchers(entries: Sequence[ErrorEntry], fresh: bool) -> list[Watcher | None]:
    """One for each entry, which comes with its workflow. At most three queries for up to a thousand rules."""
    pairs = rules_matching(entries, _rules.get(fresh) if entries else [])
    orders = {entry.id: entry.order_id for entry in entries}
    restarts = RuleRestart.objects.filter(order_id__in={orders[entry] for entry, _ in pairs})
    counts = {(order, rule): count for order, rule, count in restarts.values_list("order_id", "rule_id", "count")}
    found: dict[int, list[Watcher]] = {entry: [] for entry in orders}
    for entry, rule in pairs:
        found[entry].append(Watcher(rule, counts.get((orders[entry], rule.id), 0) >= rule.definition.limit))
    return [max(found[entry.id], key=lambda each: each.active, default=None) for entry in entries]
