"""Finds the restart rule that is going to deal with an error, so that a message can say so."""

from collections import defaultdict
from collections.abc import Sequence

from orchestration.models import ErrorEntry, Rule, RuleRestart
from orchestration.principal import SYSTEM
from orchestration.queries.rules import watchers

from .models import Notification


def note_watching_rules(batch: Sequence[Notification]) -> None:
    """Sets and stores `restart_rule` in the final errors that a rule is watching, or has restarted already."""
    errors = [each for each in batch if each.type == "error" and each.final and each.order and each.signature]
    if not errors or not Rule.objects.filter(retired=False).exists():
        return
    orders = {each.order for each in errors}
    entries = list(ErrorEntry.objects.filter(order__in=orders).select_related("workflow"))
    watching = {
        (entry.order_id, entry.signature): watcher.rule.name
        for entry, watcher in zip(entries, watchers(SYSTEM, entries, fresh=True), strict=True)
        if watcher and watcher.active
    }
    # Restarts are read last. A rule that restarts an order meanwhile is then found in one of the two places.
    restarts = RuleRestart.objects.filter(order__in=orders).select_related("rule")
    last_restart = {each.order_id: each for each in restarts.order_by("at")}

    by_rule = defaultdict(list)
    for error in errors:
        assert error.order
        restart = last_restart.get(error.order)
        restarted_since = restart.rule.name if restart and restart.at >= error.at else None
        if name := restarted_since or watching.get((error.order, error.signature)):
            error.restart_rule = name
            by_rule[name].append(error.id)
    for name, ids in by_rule.items():
        Notification.objects.filter(id__in=ids).update(restart_rule=name)
