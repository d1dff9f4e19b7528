"""Which restart rule, if any, will deal with a failure."""

from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase

from orchestration.engine.states import Phase
from orchestration.models import ErrorEntry, Rule, RuleRestart, Run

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
    """One for each entry, which comes with its workflow. At most three queries, however many rules there are."""
    rules = _rules.get(fresh) if entries else []
    pairs = [(entry, rule) for entry in entries for rule in rules if _fits_but_for_stack(rule, entry)]
    runs = {entry.run_id for entry, rule in pairs if entry.run_id and rule.definition.match.stack}
    stacks: dict[int | None, str] = dict(Run.objects.filter(id__in=runs).values_list("id", "stack"))
    restarts = RuleRestart.objects.filter(order_id__in={entry.order_id for entry, _ in pairs})
    counts = {(order, rule): count for order, rule, count in restarts.values_list("order_id", "rule_id", "count")}
    found: dict[int, list[Watcher]] = {entry.id: [] for entry in entries}
    for entry, rule in pairs:
        if _within(rule.definition.match.stack, stacks.get(entry.run_id, "")):
            found[entry.id].append(Watcher(rule, counts.get((entry.order_id, rule.id), 0) >= rule.definition.limit))
    return [max(found[entry.id], key=lambda each: each.active, default=None) for entry in entries]


def _fits_but_for_stack(rule: Rule, entry: ErrorEntry) -> bool:
    """What `queries.errors.matching` asks of the database, asked of an entry that is already read."""
    match = rule.definition.match
    return (
        match.return_code in (None, entry.return_code)
        and (not match.signature or match.signature == entry.signature)
        and (entry.phase == match.phase if match.phase else entry.phase != Phase.MACHINE)
        and (not match.workflow or fnmatchcase(entry.workflow.name, match.workflow))
        and (not match.job or (bool(entry.job) and fnmatchcase(entry.job, match.job)))
        and _within(match.text, entry.text)
    )


def _within(part: str | None, text: str) -> bool:
    return not part or part.lower() in text.lower()
