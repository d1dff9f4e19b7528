"""Restart rules, and the failures that they match."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from itertools import chain, compress

from django.db.models import Q, QuerySet

from orchestration.engine.states import Phase
from orchestration.language import RestartRule, Teams
from orchestration.models import CauseCount, ErrorEntry, Order, Rule, RuleRestart, Workflow, Workstation
from orchestration.models.teams import teams_in_force
from orchestration.principal import SYSTEM, Principal, Right
from orchestration.store import reports

from .filters import containing, containing_glob
from .holds import open_breakers
from .paging import Page, PageRequest, page_by_position, page_oldest_first
from .sharing import SharedRead
from .visibility import sees_everything, visible, visible_rules

# One query asks about this many rules, since PostgreSQL allows 1,664 columns.
MOST_COLUMNS = 1000


def _rules(who: Principal) -> QuerySet[Rule]:
    return visible_rules(who).filter(retired=False).select_related("version").order_by("name")


def _add_problems(rules: list[Rule]) -> list[Rule]:
    """Sets `problem` on the rules whose probe no workstation can run."""
    with_probe = [rule for rule in rules if rule.definition.probe]
    workstations = list(Workstation.objects.all()) if with_probe else []
    known = {target for each in workstations for target in (each.name, *each.pools)}
    online = {target for each in workstations if each.online for target in (each.name, *each.pools)}
    for rule in with_probe:
        target = rule.definition.workstation
        if target not in known:
            rule.problem = f"there is no workstation or pool '{target}'"
        elif target not in online:
            rule.problem = f"'{target}' is offline"
    return rules


_all_rules = SharedRead(lambda: _add_problems(list(_rules(SYSTEM))))


def list_rules(who: Principal, request: PageRequest, search: str = "", by_name: bool = False) -> Page[Rule]:
    """Lists the rules with their definitions, oldest first or by name."""
    rules = _rules(who).filter(containing_glob("name", search)) if search else _rules(who)
    page = page_by_position(rules, request) if by_name else page_oldest_first(rules.order_by("id"), request)
    _add_problems(page.items)
    breakers = open_breakers(who) if any(rule.definition.hold_after for rule in page.items) else {}
    for rule in page.items:
        if breaker := breakers.get(rule.id):
            rule.breaker_open, rule.waiting = True, breaker.waiting
    return page


def blocked_rules(who: Principal) -> list[Rule]:
    """Returns the rules that are not paused, but whose probe no workstation can run."""
    return [rule for rule in _add_problems(list(_rules(who).filter(paused=False))) if rule.problem]


def rules_by_id(who: Principal, ids: Collection[int]) -> dict[int, Rule]:
    """Includes removed rules. Whoever sees an order that a rule holds back may learn that rule's name and stage."""
    return {rule.id: rule for rule in _add_problems(list(Rule.objects.filter(id__in=ids).select_related("version")))}


def rule_exists(who: Principal, name: str) -> bool:
    return _rules(who).filter(name=name).exists()


def last_restarted_orders(who: Principal, rules: Sequence[Rule], count: int) -> dict[int, list[int]]:
    """Returns, by the rule's id, the last orders that it restarted, newest first."""
    restarts = reports.last_restarts([rule.id for rule in rules], count)
    if not sees_everything(who):
        orders = visible(who, Order.objects.filter(id__in=[order for _, order in restarts]))
        seen = set(orders.values_list("id", flat=True))
        restarts = [(rule, order) for rule, order in restarts if order in seen]
    return {rule.id: [order for id, order in restarts if id == rule.id] for rule in rules}


def preview_matches(who: Principal, rule: RestartRule, most: int, examples: int) -> tuple[int, list[ErrorEntry]]:
    """Returns how many failures a rule would match, counted up to `most`, and a few of them."""
    entries = visible(who.narrowed_to(Right.AUTHOR), matching(rule))
    return entries.values("id")[:most].count(), list(entries[:examples])


@dataclass
class Watcher:
    """A rule that matches a failure."""

    rule: Rule
    spent: bool  # It has restarted this order as often as it may.

    @property
    def active(self) -> bool:
        return not (self.spent or self.rule.paused or self.rule.status == "blocked")


def watchers(who: Principal, entries: Sequence[ErrorEntry], fresh: bool) -> list[Watcher | None]:
    """Returns, for each entry, the rule that will deal with it. A thousand rules take at most four queries."""
    pairs = rules_matching(entries, _all_rules.get(fresh) if entries else [])
    orders = {entry.id: entry.order_id for entry in entries}
    restarts = RuleRestart.objects.filter(order_id__in={orders[entry] for entry, _ in pairs})
    restarts = visible(who, restarts, "order__workflow_id")
    counts = {(order, rule): count for order, rule, count in restarts.values_list("order_id", "rule_id", "count")}
    found: dict[int, list[Watcher]] = {entry: [] for entry in orders}
    for entry, rule in pairs:
        found[entry].append(Watcher(rule, counts.get((orders[entry], rule.id), 0) >= rule.definition.limit))
    return [max(found[entry.id], key=lambda each: each.active, default=None) for entry in entries]


def matching(
    rule: RestartRule, by_last_line: bool = False, new_jobs: Iterable[str] = (), team: str = ""
) -> QuerySet[ErrorEntry]:
    """Returns all entries that a rule matches. The workers restart from this, and pages go through the others.

    `new_jobs` are those whose failures this very transaction has listed, since the counts do not have them yet.
    The rule of a `team` matches only in that team's workflows.
    """
    jobs = chain(new_jobs, CauseCount.totals().values_list("job", flat=True).distinct()) if rule.match.job else ()
    workflows: Iterable[tuple[int, str]] = Workflow.objects.values_list("id", "name")
    if team:
        workflows = _within(team, teams_in_force(), workflows)
    condition = _condition(rule, by_last_line, workflows, jobs, only_these_workflows=bool(team))
    return ErrorEntry.objects.filter(condition) if condition else ErrorEntry.objects.none()


def rules_matching(entries: Sequence[ErrorEntry], rules: Sequence[Rule]) -> list[tuple[int, Rule]]:
    """Returns each pair of an entry's id and a rule that matches it. The entries must come with their workflows."""
    workflows, jobs = {(each.workflow_id, each.workflow.name) for each in entries}, {each.job for each in entries}
    teams, candidates = teams_in_force() if any(rule.version.team for rule in rules) else Teams([]), []
    for rule in rules:
        team = rule.version.team
        reached = _within(team, teams, workflows) if team else workflows
        if found := _condition(rule.definition, rule.matches_last_line, reached, jobs, only_these_workflows=bool(team)):
            candidates.append((rule, found))
    rows, pairs = ErrorEntry.objects.filter(id__in=[each.id for each in entries]), []
    for start in range(0, len(candidates), MOST_COLUMNS):
        asked, conditions = zip(*candidates[start : start + MOST_COLUMNS], strict=True)
        for number, *answers in rows.values_list("id", *conditions):
            pairs += [(number, rule) for rule in compress(asked, answers)]
    return pairs


def _within(team: str, teams: Teams, workflows: Iterable[tuple[int, str]]) -> list[tuple[int, str]]:
    return [(number, name) for number, name in workflows if teams.any_has([team], name)]


def _condition(
    rule: RestartRule,
    by_last_line: bool,
    workflows: Iterable[tuple[int, str]],
    jobs: Iterable[str],
    only_these_workflows: bool,
) -> Q | None:
    """Returns what a rule asks of an entry of these workflows and jobs, or None if its globs fit none of them."""
    match, among = rule.match, dict[str, Sequence[object]]()
    if match.workflow or only_these_workflows:
        among["workflow_id__in"] = [number for number, name in workflows if fnmatchcase(name, match.workflow or "*")]
    if match.job:
        among["job__in"] = [job for job in jobs if job and fnmatchcase(job, match.job)]
    if not all(among.values()):
        return None
    found = Q(**among)
    if match.phase:
        found &= Q(phase=match.phase.lower())
    else:
        # The process of a lost run may still be alive, so only a rule that names this phase restarts it.
        found &= ~Q(phase=Phase.MACHINE.value)
    if match.return_code is not None:
        found &= Q(return_code=match.return_code)
    for value, fits, column, last_line_column in (
        (match.signature, _equal, "signature", "run__last_line_signature"),
        (match.text, containing, "text", "run__last_line_text"),
        (match.stack, containing, "run__stack", "run__last_line_stack"),
    ):
        if value and by_last_line:
            is_the_same = Q(**{f"{last_line_column}__isnull": True})
            found &= fits(last_line_column, value) | (is_the_same & fits(column, value))
        elif value:
            found &= fits(column, value)
    return found


def _equal(column: str, value: str) -> Q:
    return Q(**{column: value})
