"""Carrying out an action. Pages, the API and commands all come through here."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from pkgutil import resolve_name
from typing import Any

from orchestration.db.transactions import transactional
from orchestration.operations import definitions
from orchestration.operations.receipts import GuardedIds, Receipt
from orchestration.principal import Principal
from orchestration.queries import subjects
from orchestration.queries.orders import no_such_order
from orchestration.queries.subjects import Subject
from orchestration.queries.visibility import sees_everything
from orchestration.refusals import Forbidden, NotFound, Refusal, WrongState
from orchestration.store import UnitOfWork, refs_of

from .declaration import Action, Key, Target
from .rights import permits, refusal_for, require_open_to

# For each key, the fingerprint of the state that a dialog showed.
Shown = Mapping[Key, str]

_FINDERS: dict[Target, Callable[[Principal, Any], Subject]] = {
    Target.ORDER: subjects.order,
    Target.FAILED_ORDER: subjects.order,
    Target.RUN: subjects.run,
    Target.WORKFLOW: subjects.workflow,
    Target.RULE: subjects.rule,
    Target.WORKSTATION: subjects.workstation,
    Target.HOLD: subjects.hold,
}


def find_subjects(
    action: Action, principal: Principal, keys: Collection[Any], options: Mapping[str, Any]
) -> list[Subject]:
    """Reads what the keys stand for, or raises `NotFound` or `Forbidden`.

    A bulk action passes over unknown ids, and over the orders that the principal may only view, unless all are such.
    """
    require_open_to(principal, action)
    found = _read_subjects(action, principal, keys, options)
    permitted = [each for each in found if permits(principal, action, each.row)]
    if len(permitted) < len(found) and not (action.bulk and permitted):
        refused = next(each for each in found if not permits(principal, action, each.row))
        raise Forbidden(f"{refused.heading}: {refusal_for(principal, action, refused.row)}")
    return permitted


def _read_subjects(
    action: Action, principal: Principal, keys: Collection[Any], options: Mapping[str, Any]
) -> list[Subject]:
    if action.bulk:
        return subjects.orders(principal, keys)
    if action.target is Target.DEFINITION:
        return [subjects.definition(principal, key, options.get("kind")) for key in keys]
    return [_FINDERS[action.target](principal, key) for key in keys]


def perform(
    action: Action, principal: Principal, keys: Collection[Any], options: Mapping[str, Any], shown: Shown | None = None
) -> Receipt:
    """Does the action to each of the things that it fits, and skips the others.

    With `shown`, it also skips whatever is no longer in the state that the dialog showed.
    """
    require_open_to(principal, action)
    call = _Call(action, principal, options, shown)
    return call.run_in_bulk(keys) if action.bulk else call.run_one_by_one(keys)


@dataclass
class _Call:
    action: Action
    principal: Principal
    options: Mapping[str, Any]
    shown: Shown | None

    @property
    def operation(self) -> Callable[..., Any]:
        found: Callable[..., Any] = resolve_name(f"orchestration.operations.{self.action.operation}")
        return found

    def run_in_bulk(self, ids: Collection[int]) -> Receipt:
        # An order that the principal may not view is not even locked, and gets the answer of one that does not exist.
        known = ids if sees_everything(self.principal) else subjects.order_ids_among(self.principal, ids)
        receipt: Receipt = self.operation(GuardedIds(known, self._refusals), self.principal, **self.options)
        receipt.skipped |= {number: no_such_order(number) for number in set(ids).difference(known)}
        return receipt

    def _refusals(self, ids: list[int]) -> dict[Key, Refusal]:
        found = {each.key: each for each in subjects.orders(self.principal, ids)}
        refusals: dict[Key, Refusal] = {}
        for number in ids:
            if number not in found:
                refusals[number] = NotFound("There is no such order.")
            elif not permits(self.principal, self.action, found[number].row):
                refusals[number] = refusal_for(self.principal, self.action, found[number].row)
            elif objection := self._objection(found[number]):
                refusals[number] = WrongState(objection)
        return refusals

    def run_one_by_one(self, keys: Collection[Key]) -> Receipt:
        receipt = Receipt()
        # The other actions need no lock, because they come out the same whoever else does them meanwhile.
        needs_lock = self.action.target.has_ids or self.action.target is Target.DEFINITION
        run = transactional(self._run_locked) if needs_lock else self._run
        for key in keys:
            try:
                new_order = run(key)
            except Refusal as refusal:
                receipt.skipped[key] = refusal
            else:
                receipt.changed.append(key)
                receipt.new_orders += [new_order] if new_order else []
        return receipt

    def _run_locked(self, key: Key) -> int | None:
        if self.action.target is Target.DEFINITION:
            definitions.lock(self.principal)
        else:
            (subject,) = find_subjects(self.action, self.principal, [key], self.options)
            UnitOfWork().lock(refs_of([subject.order_id or 0]))
        return self._run(key)

    def _run(self, key: Key) -> int | None:
        (subject,) = find_subjects(self.action, self.principal, [key], self.options)
        if objection := self._objection(subject):
            raise WrongState(f"{subject.heading}: {objection}")
        new_order: int | None = self.operation(key, self.principal, **self.options)
        return new_order

    def _objection(self, subject: Subject) -> str:
        objection = self.action.objection(subject.row)
        if self.shown is None:
            return "" if self.action.idempotent else objection
        if not objection and self.shown[subject.key] != subject.fingerprint:
            return f"It has changed since you looked, and is {subject.state} now."
        return objection
