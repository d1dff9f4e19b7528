"""Opens and closes the circuit breakers of restart rules with `hold_after`.

An open breaker is a `Breaker` row for each job that failed. `holds` moves those jobs' orders behind it, and on again.
"""

from collections.abc import Collection
from datetime import timedelta

from orchestration.causes import signature_of
from orchestration.db import time
from orchestration.db.transactions import transactional
from orchestration.engine.states import Phase
from orchestration.engine.waits import WaitKind
from orchestration.hooks import Notice
from orchestration.language import show_duration
from orchestration.models import Breaker, ErrorEntry, Rule
from orchestration.principal import SYSTEM, Principal, Way
from orchestration.queries.holds import waiting_behind_breakers
from orchestration.queries.rules import blocked_rules, rules_matching
from orchestration.store import UnitOfWork, refs_of, waits
from orchestration.store.holds import any_rule_may_have_a_breaker, id_in
from orchestration.store.locks import lock_until_commit
from orchestration.store.waits import StoredWait
from orchestration.wording import counted

from . import audit
from .isolation import each_or_alone
from .rule_matches import below_limit

BREAKER_LOCK = 0x62726B72  # Transactions take turns to open or close a breaker, so each counts the others' errors.
ANNOUNCE_AFTER = timedelta(minutes=15)


def count_failures(unit: UnitOfWork, failed_orders: Collection[int]) -> None:
    """Opens the breakers that these orders' new errors fill up, in the transaction that lists those errors."""
    if not any_rule_may_have_a_breaker():
        return
    working = Rule.objects.filter(paused=False, retired=False)
    rules = list(working.filter(version__data__has_key="hold_after").select_related("version"))
    unit.settle()
    unit.pending.flush()
    entries = list(ErrorEntry.objects.filter(order_id__in=failed_orders).select_related("workflow"))
    matched = rules_matching(entries, rules)
    for rule_id in sorted({rule.id for _, rule in matched}):
        open_if_due(rule_id, entries)
        unit.pending.holds.read_again()


@transactional
def open_if_due(rule_id: int, new_entries: Collection[ErrorEntry] = ()) -> None:
    """Opens the breaker if enough errors match. If it is open, it takes in the jobs of the new entries that match."""
    lock_until_commit(BREAKER_LOCK)
    rule = Rule.objects.select_related("version").get(id=rule_id)
    needed = rule.definition.hold_after
    if not needed or rule.paused or rule.retired:
        return
    # The errors from before the last successful trial are being restarted, and say nothing of a new outage.
    errors = below_limit(rule, {entry.job for entry in new_entries}).filter(id__gt=rule.release_until).exclude(job="")
    opened_at = rule.breakers.values_list("opened_at", flat=True).first()
    if opened_at:
        errors = errors.filter(id__in=[entry.id for entry in new_entries])
    elif errors.values("id")[:needed].count() < needed:
        return
    else:
        opened_at = time.now()
        audit.record(principal_of(rule), "open_breaker", "restart_rule", rule.name)
    jobs = set(errors.values_list("workflow_id", "job").distinct())
    jobs -= set(rule.breakers.values_list("workflow_id", "job"))
    Breaker.objects.bulk_create(
        Breaker(rule=rule, workflow_id=workflow, job=job, opened_at=opened_at) for workflow, job in sorted(jobs)
    )


def principal_of(rule: Rule) -> Principal:
    return Principal(f"rule {rule.name}", way=Way.RULE)


def close(rule: Rule, because: str) -> None:
    """Call it in a transaction. It does nothing to a breaker that is closed."""
    lock_until_commit(BREAKER_LOCK)
    deleted, _ = Breaker.objects.filter(rule=rule).delete()
    if deleted:
        audit.record(principal_of(rule), "close_breaker", "restart_rule", rule.name, reason=because)


def lock_oldest_waiters(unit: UnitOfWork, rule: Rule, count: int) -> list[StoredWait]:
    """Returns the waits of so many orders behind the rule's breaker, or of those that it has yet to let go on."""
    kind = WaitKind.BREAKER
    names = [name for name in waits.awaited_resources(kind) if id_in(name) == rule.id]
    oldest = sorted({order for name in names for order in waits.oldest_waiters(kind, name, count)})[:count]
    unit.lock(refs_of(oldest))
    return sorted(waits.waits_of(oldest, kind))[:count]


def rules_that_pace_their_waiters() -> set[int]:
    """After its trial, a rule with a `rate` lets the waiters go on by itself, so that they do not flood the target."""
    releasing = Rule.objects.filter(stage=Rule.Stage.RELEASING, paused=False, retired=False).select_related("version")
    return {rule.id for rule in releasing if rule.definition.rate}


def review() -> None:
    """Closes the breakers that nothing would close otherwise, and announces those that have been open for long.

    Any worker does this, also one that cannot run the rule's probe.
    """
    for rule in Rule.objects.filter(id__in=Breaker.objects.values("rule_id")).select_related("version"):
        each_or_alone([rule], lambda rules: _review(rules[0]))


def _review(rule: Rule) -> None:
    if _reason_to_close(rule):
        _close_if_still_idle(rule.id)
    elif _is_overdue(rule) and (waiting := waiting_behind_breakers(SYSTEM).get(rule.id)):
        _announce(rule, waiting)


def _reason_to_close(rule: Rule) -> str:
    if rule.retired or rule.paused:
        return f"the rule was {'removed' if rule.retired else 'paused'}"
    if not rule.definition.hold_after:
        return "the rule has no hold_after"
    # The stage is read last, since the start of a trial takes its error off the list.
    if below_limit(rule).exists() or Rule.objects.filter(id=rule.id, stage=Rule.Stage.TRIAL).exists():
        return ""
    return "no failure is left for the rule to restart"


@transactional
def _close_if_still_idle(rule_id: int) -> None:
    lock_until_commit(BREAKER_LOCK)
    rule = Rule.objects.select_related("version").get(id=rule_id)
    if because := _reason_to_close(rule):
        close(rule, because)


def _is_overdue(rule: Rule) -> bool:
    rows = list(rule.breakers.values_list("opened_at", "announced"))
    return bool(rows) and rows[0][0] <= time.now() - ANNOUNCE_AFTER and not any(announced for _, announced in rows)


@transactional
def _announce(rule: Rule, waiting: int) -> None:
    if not rule.breakers.filter(announced=False).update(announced=True):
        return  # Another worker has come first.
    open_for = show_duration(ANNOUNCE_AFTER.total_seconds())
    text = f"The circuit breaker of the rule {rule.name} has been open for {open_for}"
    text += f", and holds back {counted(waiting, 'job')}"
    text += "".join(f". Its probe cannot run: {each.problem}" for each in blocked_rules(SYSTEM) if each.id == rule.id)
    unit, phase = UnitOfWork(), Phase.WORKFLOW.value
    signature = signature_of("", rule.name, phase, None, "circuit breaker")
    unit.pending.notices.append(Notice("error", text, unit.now, True, phase=phase, signature=signature))
    unit.commit()
