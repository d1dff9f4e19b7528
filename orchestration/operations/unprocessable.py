"""An order that cannot be processed gets an error of its own, and holds up no other."""

import logging
from collections.abc import Callable, Sequence
from time import monotonic

from orchestration.causes import signature_of
from orchestration.db import time
from orchestration.db.transactions import transactional
from orchestration.engine import history
from orchestration.engine.states import Phase
from orchestration.hooks import Notice
from orchestration.models import HistoryLine, Order
from orchestration.store import UnitOfWork

from .isolation import OUTAGE, each_or_alone

log = logging.getLogger(__name__)
TRY_AGAIN_AFTER = 60  # seconds
LONGEST_CAUSE = 300


class SetAside:
    """The orders that a periodic task has failed to process, and leaves alone for a while."""

    def __init__(self) -> None:
        self._until: dict[int, float] = {}

    def orders(self) -> list[int]:
        now = monotonic()
        return [order for order, until in self._until.copy().items() if until > now]

    def try_all(self, orders: Sequence[int], work: Callable[[Sequence[int]], object]) -> None:
        for order in each_or_alone(orders, work, on_failure=announce):
            self._until[order] = monotonic() + TRY_AGAIN_AFTER


def announce(order_id: int, error: Exception) -> None:
    """Raises a final error and notes it in the history, unless this very fault has been announced for the order."""
    cause = f"{type(error).__name__}: {error}".partition("\n")[0][:LONGEST_CAUSE]
    try:
        _announce(order_id, cause)
    except OUTAGE:
        raise
    except Exception:
        log.exception("It could not be announced that order %s cannot be processed", order_id)


@transactional
def _announce(order_id: int, cause: str) -> None:
    """Reads neither the order's state nor its definition, since those may be what is broken."""
    order = Order.objects.select_for_update(no_key=True, of=["self"]).filter(id=order_id)
    found = order.values_list("workflow_id", "workflow__name").first()
    entry = history.Unprocessable(cause)
    line = HistoryLine.of(entry, order_id=order_id, at=time.now())
    if found is None or HistoryLine.objects.filter(order_id=order_id, kind=line.kind, data=line.data).exists():
        return
    line.save()
    unit, (workflow_id, workflow) = UnitOfWork(), found
    phase, text = Phase.WORKFLOW.value, entry.sentence().removesuffix(".")
    signature = signature_of(workflow, "", phase, None, text)
    notice = Notice("error", text, unit.now, True, workflow_id, workflow, order_id, phase=phase, signature=signature)
    unit.pending.notices.append(notice)
    unit.commit()
