"""Restart rules. A round is a probe, one trial, and then the rest; any worker may do its next part."""

from collections.abc import Callable, Collection
from datetime import datetime, timedelta

from django.db.models import Exists, F, Max, OuterRef, QuerySet, Subquery
from django.db.models.functions import Coalesce

from orchestration.db import time
from orchestration.db.transactions import transactional
from orchestration.db.writes import Upsert
from orchestration.engine.effects import Raise
from orchestration.engine.events import Resume
from orchestration.engine.states import OrderState, Outcome, Phase, RunState
from orchestration.models import ErrorEntry, Order, Rule, RuleRestart, Run
from orchestration.principal import Principal, Role
from orchestration.queries.definitions import rule_named
from orchestration.queries.errors import matching
from orchestration.store import CHUNK, UnitOfWork, refs_of
from orchestration.store.error_list import listed_among

from . import audit
from .isolation import each_or_alone

Stage = Rule.Stage
LONGEST_WAIT = LONGEST_TRIAL = 15 * 60
PROBE_TIMEOUT = 30
COUNT_RESTARTS = Upsert(RuleRestart, add="count")


def pause(name: str, principal: Principal) -> None:
    _set_paused(name, principal, paused=True)


def unpause(name: str, principal: Principal) -> None:
    _set_paused(name, principal, paused=False)


@transactional
def _set_paused(name: str, principal: Principal, paused: bool) -> None:
    principal.require(Role.OPERATOR)
    rule = Rule.objects.filter(id=rule_named(name).id, paused=not paused)
    if rule.update(paused=paused, stage=Stage.WATCHING, failed_trials=0, due_at=time.now()):
        audit.record(principal, name, "Paused" if paused else "Unpaused")


def run_due(targets: Collection[str], start_probe: Callable[[Rule], None]) -> bool:
    """`start_probe` must not wait; its result goes to `probed`. Returns whether there is more to do at once."""
    more: list[bool] = []

    def step(rule: Rule) -> None:
        definition = rule.definition
        if rule.stage == Stage.TRIAL:
            if verdict := _verdict(rule):
                more.append(_locked(rule, lambda rule: _end_trial(rule, verdict)))
        elif rule.stage == Stage.RELEASING:
            more.append(_locked(rule, _release))
        elif not definition.probe or definition.workstation in targets:
            # Looked up before the lock is taken, since it may read the whole error list.
            any_match, exhausted = _eligible(rule).exists(), _exhausted(rule)
            if _locked(rule, lambda rule: _begin_round(rule, any_match, exhausted)) and rule.stage == Stage.PROBING:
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
            _watch(rule)

    _locked(rule, record)


@transactional
def _locked(rule: Rule, work: Callable[[Rule], None]) -> bool:
    """Does and saves `work`, unless another worker or a person has moved the rule since it was read."""
    same = Rule.objects.filter(id=rule.id, stage=rule.stage, due_at=rule.due_at, paused=False, retired=False)
    if not same.select_for_update(no_key=True).values_list("id"):
        return False
    work(rule)
    rule.save()
    return True


def _in(seconds: float) -> datetime:
    return time.now() + timedelta(seconds=seconds)


def _watch(rule: Rule, wait: float | None = None) -> None:
    rule.stage, rule.due_at = Stage.WATCHING, _in(wait or rule.definition.every)
    if rule.trial_at and (rate := rule.definition.rate):  # trials that come to nothing count against the rate too
        rule.due_at = max(rule.due_at, rule.trial_at + timedelta(seconds=1 / rate))


def _matches(rule: Rule) -> QuerySet[ErrorEntry]:
    """A restart runs all of a stream's failed jobs again, so a lost one among them keeps other rules away."""
    found = matching(rule.definition)
    if rule.definition.match.phase == Phase.MACHINE.value:
        return found
    return found.filter(~Exists(ErrorEntry.objects.filter(order=OuterRef("order_id"), phase=Phase.MACHINE.value)))


def _with_counts(rule: Rule) -> QuerySet[ErrorEntry]:
    count = RuleRestart.objects.filter(rule=rule, order=OuterRef("order_id")).values("count")
    return _matches(rule).alias(restarts=Coalesce(Subquery(count), 0))


def _eligible(rule: Rule) -> QuerySet[ErrorEntry]:
    return _with_counts(rule).filter(restarts__lt=rule.definition.limit)  # type: ignore[misc]


def _exhausted(rule: Rule) -> list[int]:
    at_limit = RuleRestart.objects.filter(rule=rule, count__gte=rule.definition.limit, gave_up=False)
    listed = _matches(rule).filter(order_id__in=at_limit.values("order_id"))
    return list(listed.values_list("order_id", flat=True)[:CHUNK])


def _begin_round(rule: Rule, any_match: bool, exhausted: list[int]) -> None:
    if exhausted:
        _give_up(rule, exhausted)
    if len(exhausted) == CHUNK:
        rule.due_at = time.now()
    elif not any_match:
        rule.failed_trials = 0
        _watch(rule)
    elif rule.definition.probe:
        rule.stage, rule.due_at = Stage.PROBING, _in(2 * PROBE_TIMEOUT)  # if this worker dies, another takes over then
    else:
        _start_trial(rule)


def _give_up(rule: Rule, ids: list[int]) -> None:
    unit = UnitOfWork()
    unit.lock(refs_of(ids))
    text = f"The rule {rule.name} has restarted it {rule.definition.limit} times, which is its limit"
    for number in sorted(listed_among(ids)):
        order = unit.orders[number]
        failure = order.state.failure
        unit.note(order, f"{text}.")
        job = order.graph.workflow.jobs.get(failure.job) if failure else None
        if failure and (job is None or job.notify):
            unit.add(order, Raise("error", f"{text}: {failure.text}", failure.job, failure.run, True, failure))
    RuleRestart.objects.filter(rule=rule, order_id__in=ids).update(gave_up=True)
    unit.commit()


def _start_trial(rule: Rule) -> None:
    entry = _eligible(rule).order_by(F("restarts"), "order_id", "id").first()
    last_run = entry and Run.objects.filter(order_id=entry.order_id).aggregate(last=Max("id"))["last"]
    if entry and _restart(rule, [entry.order_id], entry.id, " as a trial"):
        own_failure = entry.job and entry.phase != Phase.RECOVERY
        rule.stage, rule.due_at, rule.trial_at = Stage.TRIAL, time.now(), time.now()
        rule.trial_order, rule.trial_after = entry.order_id, last_run or 0
        rule.trial_step = entry.step if own_failure else ""
    else:
        _watch(rule)


def _verdict(rule: Rule) -> str:
    """How the trial went: passed, failed or void. Empty while it goes on."""
    order = Order.objects.filter(id=rule.trial_order or 0).first()
    if order is None:
        return "void"
    runs = Run.objects.filter(order=order, id__gt=rule.trial_after, recovery=False, state=RunState.SUCC.value)
    if rule.trial_step:
        passed = runs.filter(step=rule.trial_step, confirmed_by="").exists()
    else:  # no job of its own had failed, so any sign of going on counts
        passed = order.outcome == Outcome.SUCCESSFUL or (order.state != OrderState.FAILED and runs.exists())
    if passed:
        return "passed"
    if order.state in (OrderState.FAILED, OrderState.FINISHED):
        return "failed"
    too_old = rule.trial_at is None or rule.trial_at < _in(-LONGEST_TRIAL)
    return "void" if too_old or order.state in (OrderState.CANCELLED, OrderState.SUSPENDED) else ""


def _end_trial(rule: Rule, verdict: str) -> None:
    every = rule.definition.every
    if verdict == "passed":
        rule.stage, rule.due_at, rule.failed_trials = Stage.RELEASING, time.now(), 0
        rule.release_until = ErrorEntry.objects.aggregate(last=Max("id"))["last"] or 0
    elif verdict == "failed":
        rule.failed_trials += 1
        _watch(rule, max(every, min(every * 2 ** min(rule.failed_trials, 30), LONGEST_WAIT)))
    else:
        _watch(rule)


def _release(rule: Rule) -> None:
    rate = rule.definition.rate
    most = max(1, min(int(rate), CHUNK)) if rate else CHUNK
    if rate and rule.trial_at and rule.trial_at > _in(-most / rate):
        rule.due_at = rule.trial_at + timedelta(seconds=most / rate)  # the trial counts against the rate too
        return
    waiting = _eligible(rule).filter(id__lte=rule.release_until).order_by("order_id")
    ids = list(waiting.values_list("order_id", flat=True)[:most])
    if ids:
        _restart(rule, ids, rule.release_until)
        rule.due_at = _in(most / rate if rate else 0)
    else:
        _watch(rule)


def _restart(rule: Rule, ids: list[int], until_entry: int, how: str = "") -> bool:
    unit, principal = UnitOfWork(), Principal(f"rule {rule.name}")
    unit.lock(refs_of(ids))
    listed = sorted(listed_among(ids, until_entry))
    for number in listed:
        unit.apply(unit.orders[number], Resume(), principal.name, f"Restarted{how} by the rule {rule.name}.")
        counted = {"order_id": number, "rule_id": rule.id, "count": 1, "at": unit.pending.stamp, "gave_up": False}
        unit.pending.writes[COUNT_RESTARTS].append(counted)
        rule.restarted += 1
        if unit.full:
            break
    unit.commit()
    return bool(listed)
