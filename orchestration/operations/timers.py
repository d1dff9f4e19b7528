"""Delays, start times and deadlines that have come due."""

from orchestration.db import sql, time
from orchestration.engine.events import TimerDue

from .change import CHUNK, Change, StoredOrder
from .change.followups import TELL, wish_for_children
from .isolation import each_or_alone
from .orders import act

_DUE = "SELECT order_id FROM orchestration_timer WHERE due_at <= %s AND NOT order_id IN {ids} ORDER BY due_at LIMIT %s"
_broken: dict[int, float] = {}  # orders whose timers could not be fired, and when to try them again


def fire_due() -> bool:
    """Returns whether any fired, in which case there may be more."""
    now = time.seconds()
    resting = [number for number, until in _broken.items() if until > now]
    due = sorted({number for (number,) in sql.query(_DUE, time.stamp(now), resting, CHUNK)})
    for number in each_or_alone(due, lambda ids: act(ids, _Fire())):
        _broken[number] = now + 60
    return bool(due)


class _Fire:
    change: Change | None = None

    def __call__(self, change: Change, order: StoredOrder) -> None:
        if change is not self.change:
            # Read under the orders' locks, since another worker may have fired them first.
            self.change, self.due = change, dict[int, list[tuple[str, int]]]()
            timers = "SELECT order_id, key, cursor FROM orchestration_timer WHERE order_id IN {ids} AND due_at <= %s"
            for number, key, cursor in sql.query(timers, list(change.orders), change.ledger.stamp):
                self.due.setdefault(number, []).append((key, cursor))
        for key, cursor in self.due.get(order.id, ()):
            change.ledger.drop_timer(order.id, key)
            if key == TELL:
                change.ledger.todo.tell[order] = wish_for_children(order), cursor
            else:
                change.apply(order, TimerDue(key))
