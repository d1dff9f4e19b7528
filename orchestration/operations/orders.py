"""The operations behind the actions on orders. `actions.perform` checks the role and calls them."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

from django.db.models import Max

from orchestration.db import time
from orchestration.db.transactions import transactional
from orchestration.engine import history
from orchestration.engine.events import Cancel, Event, Release, Resume, Suspend
from orchestration.engine.preview import Preview, preview
from orchestration.models import HistoryLine, Order
from orchestration.models.workflows import graph_of
from orchestration.principal import Principal
from orchestration.queries.orders import get_order, no_such_order
from orchestration.refusals import Refusal, WrongState
from orchestration.store import CHUNK, OrderRef, StoredOrder, UnitOfWork, refs_of
from orchestration.store.error_list import forget_rules_restarts
from orchestration.store.orders import copy_of

from .order_audit import OrderAction
from .receipts import GuardedIds, Receipt
from .submit import checked_reason

OrderChange = Callable[[UnitOfWork, StoredOrder], None]
# It is called once for each chunk of locked orders, so that it can read what their changes need in one query.
Prepare = Callable[[UnitOfWork], OrderChange]


@dataclass(frozen=True)
class ResumeOptions:
    at: str = ""
    skip: bool = False
    variables: Mapping[str, str] = field(default_factory=dict)
    fresh: bool = False
    latest: bool = False

    def as_history_entry(self, reason: str) -> history.Resumed:
        variables = {name: value[: history.LONGEST_VALUE_SHOWN] for name, value in self.variables.items()}
        return history.Resumed(reason, self.at, self.skip, self.fresh, self.latest, variables)


PLAIN = ResumeOptions()


def resume(ids: Collection[int], principal: Principal, reason: str = "", options: ResumeOptions = PLAIN) -> Receipt:
    entry = options.as_history_entry(checked_reason(reason))
    flags = {"at": options.at, "skip": options.skip, "fresh": options.fresh}
    action = OrderAction(principal, "resume", reason, flags, options.variables)

    def prepare(unit: UnitOfWork) -> OrderChange:
        newest = _newest_versions(unit.orders) if options.latest else {}

        def change(unit: UnitOfWork, order: StoredOrder) -> None:
            version, age = newest.get(order.id, (order.version_id, 0))
            unit.apply(order, _resume(options, version, age, principal), entry, principal.name)
            order.version_id = version

        return change

    return _counting_children(ids, entry, lambda: act_in_chunks(ids, prepare, action, by_person=True))


def resume_with(ids: Collection[int], principal: Principal, reason: str = "", **options: Any) -> Receipt:
    """Takes the options as keyword arguments, which is how the registry passes them."""
    return resume(ids, principal, reason, ResumeOptions(**options))


def preview_resume(order_id: int, principal: Principal, options: ResumeOptions = PLAIN) -> Preview:
    """Returns what `resume` would run if every job succeeded, or raises the refusal that it would meet."""
    order = copy_of(get_order(principal, order_id).id)
    return preview(order, _resume(options, *_newest_versions([order.id])[order.id], principal))


def suspend(ids: Collection[int], principal: Principal, reason: str = "", kill: bool = False) -> Receipt:
    action = OrderAction(principal, "suspend", checked_reason(reason), {"kill": kill})
    return apply_to_each(ids, Suspend(kill), history.Suspended(reason, kill), action)


def cancel(ids: Collection[int], principal: Principal, reason: str = "", kill: bool = True) -> Receipt:
    action = OrderAction(principal, "cancel", checked_reason(reason), {"kill": kill})
    return apply_to_each(ids, Cancel(kill), history.Cancelled(reason, kill), action)


def release(order_id: int, principal: Principal, reason: str = "", step: str = "") -> None:
    event = Release(step, checked_reason(reason), principal.name)
    action = OrderAction(principal, "release", reason, {"wait": step})
    act([order_id], lambda unit, order: unit.apply(order, event), action, by_person=True).check()


def preview_release(order_id: int, principal: Principal, step: str = "") -> Preview:
    return preview(copy_of(get_order(principal, order_id).id), Release(step))


def apply_to_each(
    ids: Collection[int], event: Event, entry: history.Entry, action: OrderAction, by_person: bool = False
) -> Receipt:
    def change(unit: UnitOfWork, order: StoredOrder) -> None:
        unit.apply(order, event, entry, action.principal.name)

    return _counting_children(ids, entry, lambda: act(ids, change, action, by_person))


def _counting_children(ids: Collection[int], entry: history.Entry, action: Callable[[], Receipt]) -> Receipt:
    """Carries out the action, and counts the chosen children that got it from their parent as changed.

    Such a child is refused when its own turn comes, because the action has been done to it already.
    """
    if len(ids) == 1:
        return action()
    last_line = HistoryLine.objects.aggregate(last=Max("id"))["last"] or 0
    receipt = action()
    children = [ref for ref in refs_of(receipt.skipped) if ref.root != ref.id]
    families = {ref.root for ref in refs_of(receipt.changed)} if children else set()
    candidates = [ref.id for ref in children if ref.root in families]
    for start in range(0, len(candidates), CHUNK):
        lines = HistoryLine.objects.filter(order_id__in=candidates[start : start + CHUNK], id__gt=last_line)
        for number in {line.order_id for line in lines.filter(kind=entry.kind) if line.entry.data.get("with_parent")}:
            del receipt.skipped[number]
            receipt.changed.append(number)
    receipt.changed.sort()
    return receipt


def _newest_versions(ids: Collection[int]) -> dict[int, tuple[int, float]]:
    """Returns for each order its workflow's newest version, and the seconds since its start time."""
    rows, now = Order.objects.filter(id__in=ids).values_list("id", "workflow__version_id", "start_at"), time.now()
    return {number: (version, (now - start).total_seconds()) for number, version, start in rows}


def _resume(options: ResumeOptions, version: int, age: float, principal: Principal) -> Resume:
    graph = graph_of(version) if options.latest else None
    return Resume(options.at, options.skip, dict(options.variables), options.fresh, graph, age, actor=principal.name)


def act(ids: Collection[int], change: OrderChange, action: OrderAction | None, by_person: bool = False) -> Receipt:
    """Makes the change to each order, oldest first, with one transaction for each chunk of orders.

    Each changed order gets a row for `action` in the audit record. Give None if `change` writes its own, or only
    follows from another action. With `by_person`, the restart rules count their restarts of the orders from zero again.
    """
    return act_in_chunks(ids, lambda _: change, action, by_person)


def act_in_chunks(
    ids: Collection[int], prepare: Prepare, action: OrderAction | None, by_person: bool = False
) -> Receipt:
    """Works like `act`, for a change that needs other rows of the orders."""
    refs = refs_of(ids)
    receipt = Receipt(skipped={number: no_such_order(number) for number in set(ids) - {ref.id for ref in refs}})
    while refs:
        part = _act_on_chunk(refs[:CHUNK], prepare, action, by_person, ids if isinstance(ids, GuardedIds) else None)
        receipt.changed += part.changed
        receipt.skipped |= part.skipped
        del refs[: len(part.changed) + len(part.skipped)]
    return receipt


@transactional
def _act_on_chunk(
    refs: list[OrderRef], prepare: Prepare, action: OrderAction | None, by_person: bool, guard: GuardedIds | None
) -> Receipt:
    unit, receipt = UnitOfWork(), Receipt()
    unit.lock(refs)
    refusals = guard.refusals([ref.id for ref in refs]) if guard else {}
    change, before = prepare(unit), {}
    for ref in refs:
        try:
            if ref.id not in unit.orders:
                raise WrongState("It has just been purged.")
            if ref.id in refusals:
                raise refusals[ref.id]
            order = unit.orders[ref.id]
            facts = action.facts_of(order) if action else {}
            change(unit, order)
            before[order] = facts
            receipt.changed.append(ref.id)
        except Refusal as refusal:
            receipt.skipped[ref.id] = type(refusal)(f"Order {ref.id}: {refusal}")
        if unit.full:
            break
    if by_person:
        forget_rules_restarts(receipt.changed)
    if action and before:
        unit.settle()  # Only then has a cancel or a suspension taken the queued runs back.
        action.record(unit, before)
    unit.commit()
    return receipt
