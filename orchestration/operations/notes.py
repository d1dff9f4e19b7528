"""Writes notes on orders and on causes. A note is never changed; a newer one takes its place in the rows."""

from collections.abc import Collection
from datetime import datetime

from django.db.models import Exists, OuterRef

from orchestration.db import time
from orchestration.db.transactions import transactional
from orchestration.engine.variables import check_text
from orchestration.models import CauseCount, ErrorEntry, Note, Order
from orchestration.principal import Principal, Right
from orchestration.queries.errors import find_cause
from orchestration.queries.orders import get_order
from orchestration.refusals import Invalid, NotFound

from . import audit

LONGEST_NOTE = 2000


@transactional
def add_to_order(order_id: int, principal: Principal, text: str) -> Note:
    order, text = get_order(principal, order_id), _checked(text)
    principal.require_right(Right.OPERATE, order.workflow.name)
    audit.record(principal, "note", "order", order.id, workflow_id=order.workflow_id, order_id=order.id, reason=text)
    return Note.objects.create(
        workflow_id=order.workflow_id, order_id=order.id, text=text, author=principal.name, at=time.now()
    )


@transactional
def add_to_cause(signature: str, principal: Principal, text: str) -> Note:
    text = _checked(text)
    check_text("The signature", signature, LONGEST_NOTE)
    if not (cause := find_cause(principal, signature)):
        raise NotFound(f"No order fails for a cause with the signature '{signature[:100]}' now.")
    principal.require_right(Right.OPERATE, cause.newest.workflow.name)
    audit.record(principal, "note", "cause", signature, workflow_id=cause.newest.workflow_id, reason=text)
    return Note.objects.create(
        workflow_id=cause.newest.workflow_id, signature=signature, text=text, author=principal.name, at=time.now()
    )


def keep_comment(text: str, author: str, at: datetime, order_ids: Collection[int], signatures: Collection[str]) -> None:
    """Makes an acknowledgement's comment a note on these orders, and on those causes that are on the error list."""
    common = {"text": text, "author": author, "at": at, "from_acknowledgement": True}
    orders = Order.objects.filter(id__in=order_ids).values_list("workflow_id", "id")
    causes = CauseCount.totals().filter(signature__in=signatures).values_list("workflow_id", "signature")
    notes = [Note(workflow_id=workflow, signature=signature, **common) for workflow, signature in causes]
    notes += [Note(workflow_id=workflow, order_id=order, **common) for workflow, order in orders]
    Note.objects.bulk_create(notes)


@transactional
def purge_notes_of_causes(before: datetime) -> None:
    """They stay for as long as their cause is on the error list. The notes on an order go with that order."""
    is_listed = Exists(ErrorEntry.objects.filter(signature=OuterRef("signature")))
    Note.objects.filter(~is_listed, order_id=None, at__lt=before).delete()


def _checked(text: str) -> str:
    check_text("The note", text, LONGEST_NOTE)
    if not text.strip():
        raise Invalid("The note is empty.")
    return text.strip().replace("\r\n", "\n")
