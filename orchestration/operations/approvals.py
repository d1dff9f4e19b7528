"""Approving and rejecting. `actions.perform` has locked the order when it calls these."""

from collections.abc import Collection

from orchestration.engine.answers import why_not_answerable
from orchestration.engine.approvals import open_questions, text_of
from orchestration.engine.events import Approve, Reject
from orchestration.engine.graph import Node
from orchestration.engine.guards import may_go_on_at
from orchestration.engine.questions import Question
from orchestration.models import Order
from orchestration.principal import Principal
from orchestration.queries.approvals import fingerprint_of
from orchestration.queries.approvers import why_not
from orchestration.queries.orders import get_order
from orchestration.queries.other_orders import submitters_seen_by_all
from orchestration.refusals import Forbidden, WrongState
from orchestration.store import StoredOrder, UnitOfWork
from orchestration.store.orders import copy_of

from . import audit
from .order_audit import entry_for, values_of
from .orders import act
from .submit import checked_reason


def approve(order_id: int, principal: Principal, reason: str = "", step: str = "", fingerprint: str = "") -> None:
    _answer(Approve, order_id, principal, checked_reason(reason), step, fingerprint)


def reject(order_id: int, principal: Principal, reason: str = "", step: str = "", fingerprint: str = "") -> None:
    _answer(Reject, order_id, principal, checked_reason(reason), step, fingerprint)


def _answer(
    answer: type[Approve | Reject], order_id: int, principal: Principal, reason: str, step: str, fingerprint: str
) -> None:
    """Answers the questions that are open now, and none that the order comes to because of that."""
    audit.require_reason(principal, reason)
    row, approving = get_order(principal, order_id), answer is Approve

    def change(unit: UnitOfWork, order: StoredOrder) -> None:
        if fingerprint and fingerprint != fingerprint_of(order.version_id, order.state, order.variables):
            raise WrongState("It has changed since it was shown to you. Look at it again.")
        for key, question in _questions_for(principal, row, step, approving).items():
            # The row says all that was approved, because it outlasts the order.
            facts = {"step": question.step, "question": text_of(question, order), "version": row.version.number}
            facts["submitters"] = ", ".join(submitters_seen_by_all(row))
            changes = {name: (None, value) for name, value in facts.items()} | dict(values_of(order.variables))
            unit.apply(order, answer(key, principal.name, reason))
            unit.pending.audit(principal, entry_for(order, "approve" if approving else "reject", reason, changes))

    act([order_id], change, None, by_person=True).check()


def _questions_for(principal: Principal, order: Order, step: str, approving: bool) -> dict[str, Question]:
    """Returns the question at this step or, without one, all that the principal may answer."""
    if cause := why_not_answerable(order.position):
        raise WrongState(cause)
    questions = open_questions(order.graph, order.position)
    if not (chosen := {key: each for key, each in questions.items() if step in ("", each.step)}):
        steps = ", ".join(each.step for each in list(questions.values())[:5])
        raise WrongState(f"It does not wait for an approval at {step[:100]}, but at {steps}.")
    objections = {key: why_not(principal, order, each, approving) for key, each in chosen.items()}
    if all(objections.values()):
        raise Forbidden(next(iter(objections.values())))
    return {key: each for key, each in chosen.items() if not objections[key]}


def steps_to_go_on_at(order: Order, steps: Collection[Node]) -> set[Node]:
    """Returns those among the steps at which a resume would get past no approval."""
    stored = copy_of(order.id)
    return {node for node in steps if stored.graph is order.graph and may_go_on_at(stored, node)}
