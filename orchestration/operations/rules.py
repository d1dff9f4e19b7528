"""Runs the restart rules.

A rule works in rounds: it runs its probe, restarts one order as a trial, and then restarts the rest. The stage of the
round is stored on the rule, so any worker can do the next step.
"""

from collections.abc import Callable, Collection
from datetime import timedelta
from enum import Enum, auto

from django.db.models import F, Max

from orchestration.db import time
from orchestration.db.transactions import transactional
from orchestration.db.writes import Upsert
from orchestration.engine import history
from orchestration.engine.effects import Raise
from orchestration.engine.events import BreakerPass, Resume, StartTrial, WaitOver
from orchestration.engine.states import OrderState, Outcome, Phase, RunState
from orchestration.engine.waits import WaitKind
from orchestration.models import ErrorEntry, Order, Rule, RuleRestart, Run, Wait
from orchestration.principal import Principal
from orchestration.queries.definitions import get_rule
from orchestration.store import CHUNK, UnitOfWork, refs_of
from orchestration.store.error_list import listed_among

from . import audit, breakers
from .isolation import each_or_alone
from .order_audit import OrderAction, entry_for
from .rule_matches import below_limit, matches

Stage = Rule.Stage
LONGEST_WAIT = LONGEST_TRIAL = 15 * 60
PROBE_TIMEOUT = 30
# After so many seconds, a trial that still waits for its turn is replaced by an order from behind the breaker.
LONGEST_WAIT_FOR_A_TURN = 3
WAITS_FOR_A_TURN = (WaitKind.PLACE, WaitKind.UNITS, WaitKind.PARENTS_UNITS)
COUNT_RESTARTS = Upsert(RuleRestart, add="count")


class TrialResult(Enum):
    PASSED = auto()
    FAILED = auto()
    ABANDONED = auto()  # The order was cancelled, suspended or purged, or it took too long.


def pause(name: str, principal: Principal) -> None:
    _set_paused(name, principal, paused=True)


def unpause(name: str, principal: Principal) -> None:
    _set_paused(name, principal, paused=False)


@transactional
def _set_paused(name: str, principal: Principal, paused: bool) -> None:
    rule = get_rule(principal, name)
    if Rule.objects.filter(id=rule.id, paused=not paused).update(
        paused=paused, stage=Stage.WATCHING, failed_trials=0, due_at=time.now()
    ):
        action, changes = "pause" if paused else "unpause", {"paused": (not paused, paused)}
        audit.record(principal, action, "restart_rule", name, changes=changes)
        if paused:
            breakers.close(rule, "the rule was paused")


def run_due(targets: Collection[str], start_probe: Callable[[Rule], None]) -> bool:
    """Does the next step of each rule that is due, and returns whether there is more to do at once.

    `start_probe` must return immediately. The caller passes the probe's result to `probed` later.
    """
    more: list[bool] = []

    def step(rule: Rule) -> None:
        definition = rule.definition
        if rule.stage == Stage.TRIAL:
            if result := _trial_result(rule):
                more.append(_update_if_unchanged(rule, lambda rule: _end_trial(rule, result)))
            elif definition.hold_after and _trial_waits_for_its_turn(rule):
                _update_if_unchanged(rule, _try_a_waiter_instead)
        elif rule.stage == Stage.RELEASING:
            more.append(_update_if_unchanged(rule, _restart_next_batch))
        elif not definition.probe or definition.workstation in targets:
            # These queries may read the whole error list, so they run before the rule is locked.
            any_match, at_limit = below_limit(rule).exists(), _orders_newly_at_limit(rule)
            if any_match and definition.hold_after:
                breakers.open_if_due(rule.id)  # The errors may be older than the rule.
            began = _update_if_unchanged(rule, lambda rule: _begin_round(rule, any_match, at_limit))
            if began and rule.stage == Stage.PROBING:
                start_probe(rule)

    for rule in Rule.objects.filter(paused=False, retired=False, due_at__lte=time.now()).select_related("version"):
        each_or_alone([rule], lambda rules: step(rules[0]))
    return any(more)


def probed(rule: Rule, passed: bool, output: str) -> None:
    def record(rule: Rule) -> None:
        rule.probe_at, rule.probe_passed, rule.probe_output = time.now(), passed, output
        if passed:
            _start_trial(rule)
        else:
            _wait_for_next_round(rule)

    _update_if_unchanged(rule, record)


@transactional
def _update_if_unchanged(rule: Rule, work: Callable[[Rule], None]) -> bool:
    """Runs `work` and saves the rule. Returns False instead if a worker or a person changed it after we read it."""
    same = Rule.objects.filter(id=rule.id, stage=rule.stage, due_at=rule.due_at, paused=False, retired=False)
    if not same.select_for_update(no_key=True).values_list("id"):
        return False
    work(rule)
    rule.save()
    return True


def _wait_for_next_round(rule: Rule, wait: float | None = None) -> None:
    rule.stage, rule.due_at = Stage.WATCHING, time.from_now(wait or rule.definition.every)
    if rule.trial_at and (rate := rule.definition.rate):
        # A trial that fails counts against the rate too.
        rule.due_at = max(rule.due_at, rule.trial_at + timedelta(seconds=1 / rate))


def _orders_newly_at_limit(rule: Rule) -> list[int]:
    at_limit = RuleRestart.objects.filter(rule=rule, count__gte=rule.definition.limit, gave_up=False)
    listed = matches(rule).filter(order_id__in=at_limit.values("order_id"))
    return list(listed.values_list("order_id", flat=True)[:CHUNK])


def _begin_round(rule: Rule, any_match: bool, at_limit: list[int]) -> None:
    if at_limit:
        _give_up(rule, at_limit)
    if len(at_limit) == CHUNK:
        rule.due_at = time.now()
    elif not any_match:
        rule.failed_trials = 0
        _wait_for_next_round(rule)
    elif rule.definition.probe:
        # If this worker dies during the probe, another takes over when the rule is due again.
        rule.stage, rule.due_at = Stage.PROBING, time.from_now(2 * PROBE_TIMEOUT)
    else:
        _start_trial(rule)


def _give_up(rule: Rule, ids: list[int]) -> None:
    unit = UnitOfWork()
    unit.lock(refs_of(ids))
    gave_up = history.RuleGaveUp(rule.name, rule.definition.limit)
    text = gave_up.sentence().removesuffix(".")
    for order_id in sorted(listed_among(ids)):
        order = unit.orders[order_id]
        failure = order.state.failure
        unit.record(order, gave_up)
        job = order.graph.workflow.jobs.get(failure.job) if failure else None
        if failure and (job is None or job.notify):
            unit.add(order, Raise("error", f"{text}: {failure.text}", failure.job, failure.run, True, failure))
    RuleRestart.objects.filter(rule=rule, order_id__in=ids).update(gave_up=True)
    unit.commit()


def _start_trial(rule: Rule) -> None:
    entry = below_limit(rule).order_by(F("restarts"), "order_id", "id").first()
    last_run = entry and Run.objects.filter(order_id=entry.order_id).aggregate(last=Max("id"))["last"]
    if entry and _restart(rule, [entry.order_id], entry.id, trial=True):
        own_failure = entry.job and entry.phase != Phase.RECOVERY
        rule.stage, rule.due_at, rule.trial_at = Stage.TRIAL, time.now(), time.now()
        rule.trial_order, rule.trial_after = entry.order_id, last_run or 0
        rule.trial_step = entry.step if own_failure else ""
    else:
        _wait_for_next_round(rule)


def _trial_waits_for_its_turn(rule: Rule) -> bool:
    has_waited = rule.trial_at is not None and rule.trial_at <= time.from_now(-LONGEST_WAIT_FOR_A_TURN)
    return has_waited and Wait.objects.filter(order_id=rule.trial_order or 0, kind__in=WAITS_FOR_A_TURN).exists()


def _try_a_waiter_instead(rule: Rule) -> None:
    """Orders behind the breaker may have the very place or units that the trial needs, and would keep them for ever."""
    unit = UnitOfWork()
    for wait in breakers.lock_oldest_waiters(unit, rule, 1):
        order = unit.orders[wait.order_id]
        unit.apply(order, StartTrial(wait.step), history.LetThroughAsTrial(rule.name), f"rule {rule.name}")
        unit.pending.audit(breakers.principal_of(rule), entry_for(order, "let_through", "", {"trial": (None, True)}))
        last_run = Run.objects.filter(order_id=order.id).aggregate(last=Max("id"))["last"]
        rule.trial_at, rule.trial_order, rule.trial_after, rule.trial_step = time.now(), order.id, last_run or 0, ""
    unit.commit()


def _trial_result(rule: Rule) -> TrialResult | None:
    """Returns None while the trial goes on."""
    order = Order.objects.filter(id=rule.trial_order or 0).first()
    if order is None:
        return TrialResult.ABANDONED
    runs = Run.objects.filter(order=order, id__gt=rule.trial_after, recovery=False, state=RunState.SUCC.value)
    if rule.trial_step:
        passed = runs.filter(step=rule.trial_step, confirmed_by="").exists()
    else:
        # The step that failed was not one of the order's jobs, so any progress counts as a success.
        passed = order.outcome == Outcome.SUCCESSFUL or (order.state != OrderState.FAILED and runs.exists())
    if passed:
        return TrialResult.PASSED
    if order.state in (OrderState.FAILED, OrderState.FINISHED):
        return TrialResult.FAILED
    too_old = rule.trial_at is None or rule.trial_at < time.from_now(-LONGEST_TRIAL)
    halted = order.state in (OrderState.CANCELLED, OrderState.SUSPENDED)
    return TrialResult.ABANDONED if too_old or halted else None


def _end_trial(rule: Rule, result: TrialResult) -> None:
    every = rule.definition.every
    if result is TrialResult.PASSED:
        rule.stage, rule.due_at, rule.failed_trials = Stage.RELEASING, time.now(), 0
        rule.release_until = ErrorEntry.objects.aggregate(last=Max("id"))["last"] or 0
        breakers.close(rule, f"the trial with order {rule.trial_order} succeeded")
    elif result is TrialResult.FAILED:
        rule.failed_trials += 1
        _wait_for_next_round(rule, max(every, min(every * 2 ** min(rule.failed_trials, 30), LONGEST_WAIT)))
    else:
        _wait_for_next_round(rule)


def _restart_next_batch(rule: Rule) -> None:
    rate = rule.definition.rate
    batch_size = max(1, min(int(rate), CHUNK)) if rate else CHUNK
    if rate and rule.trial_at and rule.trial_at > time.from_now(-batch_size / rate):
        rule.due_at = rule.trial_at + timedelta(seconds=batch_size / rate)  # The trial counts against the rate.
        return
    waiting = below_limit(rule).filter(id__lte=rule.release_until).order_by("order_id")
    ids = list(waiting.values_list("order_id", flat=True)[:batch_size])
    if ids:
        _restart(rule, ids, rule.release_until)
    if ids or (rate and _let_waiters_go_on(rule, batch_size)):
        rule.due_at = time.from_now(batch_size / rate if rate else 0)
    else:
        _wait_for_next_round(rule)


def _let_waiters_go_on(rule: Rule, count: int) -> bool:
    """Returns False if none is left, or if the breaker has opened again."""
    if rule.breakers.exists():
        return False
    unit = UnitOfWork()
    found = breakers.lock_oldest_waiters(unit, rule, count)
    for wait in found:
        unit.apply(unit.orders[wait.order_id], WaitOver(WaitKind.BREAKER, wait.step))
        if unit.full:
            break
    unit.commit()
    return bool(found)


def _restart(rule: Rule, ids: list[int], until_entry: int, trial: bool = False) -> bool:
    """In a stream it restarts only the jobs whose failures the rule matches."""
    unit, principal = UnitOfWork(), breakers.principal_of(rule)
    unit.lock(refs_of(ids))
    steps: dict[int, list[str]] = {}
    for order_id, step in (
        below_limit(rule).filter(order_id__in=ids, id__lte=until_entry).values_list("order_id", "step")
    ):
        steps.setdefault(order_id, []).append(step)
    restarted = history.RestartedByRule(rule.name, trial)
    passes = BreakerPass.ALL if trial else BreakerPass.NONE
    action, before = OrderAction(principal, "restart", options={"trial": trial}), {}
    for order_id in sorted(steps):
        order = unit.orders[order_id]
        before[order] = action.facts_of(order)
        unit.apply(order, Resume(only=tuple(steps[order_id]), passes=passes), restarted, principal.name)
        counted = {"order_id": order_id, "rule_id": rule.id, "count": 1, "at": unit.pending.stamp, "gave_up": False}
        unit.pending.writes[COUNT_RESTARTS].append(counted)
        rule.restarted += 1
        if unit.full:
            break
    action.record(unit, before)
    unit.commit()
    return bool(steps)
