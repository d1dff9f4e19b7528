"""Makes the orders of backfills, a few dates at a time.

An order is made in the transaction that marks its item, under the lock of the backfill's row. So any number of workers
can do this, and none needs to survive.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from itertools import groupby
from operator import attrgetter

from orchestration.db import time
from orchestration.db.transactions import transactional
from orchestration.engine.states import Outcome
from orchestration.hooks import Notice
from orchestration.models import Backfill, BackfillItem, Order
from orchestration.principal import Principal
from orchestration.refusals import Refusal
from orchestration.store import StoredOrder, UnitOfWork

from . import orders
from .backfill_dates import WorkflowDates
from .isolation import each_or_alone
from .submit import Submission, add_orders

LOW_PRIORITY = 10
BATCHES_AT_ONCE = 50
State = BackfillItem.State
Batch = list[BackfillItem]  # These are the items of one workflow and date. They start together.


@dataclass
class _Due:
    """What can be done for a backfill now."""

    ended: list[BackfillItem] = field(default_factory=list)  # These have their new state, which is not saved yet.
    batches: list[Batch] = field(default_factory=list)
    is_over: bool = False

    def __bool__(self) -> bool:
        return bool(self.ended or self.batches or self.is_over)


def advance_all() -> bool:
    """Returns whether any backfill has moved on, in which case there may be more to do."""
    moved: list[bool] = []
    numbers = list(Backfill.objects.filter(ended_at=None).values_list("id", flat=True))
    each_or_alone(numbers, lambda some: moved.extend(map(advance, some)))
    return any(moved)


def advance(number: int) -> bool:
    """It first looks without a lock, so that a backfill whose orders are under way writes nothing."""
    backfill = Backfill.objects.filter(id=number, ended_at=None).first()
    if backfill and backfill.cancelled_by is not None:
        under_way = backfill.items.filter(state=State.UNDER_WAY).values("order_id")
        cancel_orders(backfill, Principal(backfill.cancelled_by), Order.objects.filter(id__in=under_way))
    return bool(backfill and _what_is_due(backfill) and _carry_out(number))


def _what_is_due(backfill: Backfill) -> _Due:
    open_items = backfill.items.filter(BackfillItem.OPEN)
    days = list(open_items.order_by("order_date").values_list("order_date", flat=True).distinct()[: backfill.parallel])
    items = list(open_items.filter(order_date__in=days).select_related("workflow").order_by("id"))
    due = _Due(ended=_with_ended_orders(items), is_over=not items)
    still_open = [item for item in items if item.state in (State.OWED, State.UNDER_WAY)]
    for _, group in groupby(still_open, attrgetter("order_date")):
        of_one_day = list(group)
        stage = of_one_day[0].stage
        ready = [item for item in of_one_day if item.stage == stage and item.state == State.OWED]
        batches = [list(batch) for _, batch in groupby(ready, attrgetter("workflow_id"))]
        due.batches += [batch for batch in batches if not _waits_to_be_enabled(batch[0])]
    return due


def _waits_to_be_enabled(item: BackfillItem) -> bool:
    return not (item.workflow.enabled or item.workflow.retired or item.triggered)


def _with_ended_orders(items: Sequence[BackfillItem]) -> list[BackfillItem]:
    """Gives those items their result whose order has ended, and returns them."""
    under_way = {item.order_id: item for item in items if item.order_id}
    outcomes = dict(Order.objects.filter(id__in=under_way).values_list("id", "outcome"))
    for order_id, item in under_way.items():
        if order_id not in outcomes:
            _leave_out([item], "its order was purged before its result was read")
        elif outcome := outcomes[order_id]:
            item.state = State.SUCCEEDED if outcome == Outcome.SUCCESSFUL else State.UNSUCCESSFUL
    return [item for item in under_way.values() if item.state != State.UNDER_WAY]


@transactional
def _carry_out(number: int) -> bool:
    """Returns False if another worker has been quicker."""
    backfill = Backfill.objects.select_for_update().filter(id=number, ended_at=None).first()
    if not (backfill and (due := _what_is_due(backfill))):
        return False
    _save(due.ended)
    unit, batches = UnitOfWork(), due.batches[:BATCHES_AT_ONCE]
    unit.lock_workflows({batch[0].workflow_id for batch in batches})
    made = [pair for batch in batches if not unit.full for pair in _start(unit, backfill, batch)]
    unit.commit()
    for item, order in made:
        item.state, item.order_id = State.UNDER_WAY, order.id
    _save([item for batch in batches for item in batch])
    if due.is_over:
        backfill.ended_at = time.now()
        backfill.save(update_fields=["ended_at"])
    return True


def _start(unit: UnitOfWork, backfill: Backfill, batch: Batch) -> list[tuple[BackfillItem, StoredOrder]]:
    """Returns the orders that it has made. They get their ids when the unit of work commits."""
    workflow, day, stage = batch[0].workflow, batch[0].order_date, batch[0].stage
    if batch[0].triggered:
        _follow_triggered_order(backfill, batch[0])
        return []
    if backfill.items.filter(state=State.UNSUCCESSFUL, order_date=day, stage__lt=stage).exists():
        cause = "an order before it did not succeed"
    else:
        cause = WorkflowDates(workflow, day, day).why_not_to_start(day, backfill.redo)
    if cause:
        _leave_out(batch, cause)
        return []
    made = []
    for item in batch:
        try:
            (order,) = add_orders(unit, [_submission(backfill, item)], Principal(backfill.created_by))
        except Refusal as refusal:
            # The workflow was changed or removed after the backfill had been asked for.
            _leave_out([item], str(refusal))
            text = f"Backfill {backfill.id} has left out {day}. {refusal}"
            unit.pending.notices.append(Notice("error", text, unit.now, True, workflow.id, workflow.name))
        else:
            assert isinstance(order, StoredOrder)
            made.append((item, order))
    return made


def _submission(backfill: Backfill, item: BackfillItem) -> Submission:
    definition = item.workflow.graph.workflow
    has_that_schedule = item.schedule is not None and item.schedule < len(definition.schedule)  # It may have changed.
    return Submission(
        item.workflow.name,
        item.variables,
        order_date=item.order_date,
        reason=f"backfill {backfill.id}",
        priority=min(LOW_PRIORITY, definition.priority),
        schedule=item.schedule if has_that_schedule else None,
        hold_if_disabled=True,  # It was enabled a moment ago, before its lock was taken.
        backfill=backfill.id,
    )


def _follow_triggered_order(backfill: Backfill, item: BackfillItem) -> None:
    """A trigger's order commits with the success before it, so if there is to be one, it is there."""
    of_date = Order.objects.filter(workflow=item.workflow, order_date=item.order_date, branch="")
    if order := next((each for each in of_date.order_by("-id") if each.position.backfill == backfill.id), None):
        item.state, item.order_id = State.UNDER_WAY, order.id
    else:
        _leave_out([item], "no success has triggered it")


def _leave_out(items: Batch, why: str) -> None:
    for item in items:
        item.state, item.why_left_out = State.LEFT_OUT, why


def _save(items: Sequence[BackfillItem]) -> None:
    BackfillItem.objects.bulk_update(items, ["state", "order_id", "why_left_out"], batch_size=100)


def cancel_orders(backfill: Backfill, principal: Principal, candidates: Iterable[Order]) -> None:
    """Passes over those that have ended, or are being cancelled already."""
    if ids := [each.id for each in candidates if not (each.ended_at or each.position.cancelled)]:
        orders.cancel(ids, principal, f"backfill {backfill.id} was cancelled")


@transactional
def purge_ended(before: datetime) -> None:
    Backfill.objects.filter(ended_at__lt=before).delete()
