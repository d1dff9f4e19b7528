"""Delays, start times and deadlines that have come due."""

from orchestration.db import sql, time
from orchestration.engine.events import TimerDue
from orchestration.store import CHUNK, StoredOrder, UnitOfWork
from orchestration.store.followups import TELL, wish_for_children

from .isolation import each_or_alone
from .orders import Action, act_in_chunks

_DUE = "SELECT order_id FROM orchestration_timer WHERE due_at <= %s AND NOT order_id IN {ids} ORDER BY due_at LIMIT %s"
_DUE_OF = "SELECT order_id, key, cursor FROM orchestration_timer WHERE order_id IN {ids} AND due_at <= %s"
_broken: dict[int, float] = {}  # orders whose timers could not be fired, and when to try them again


def fire_due() -> bool:
    """Returns whether any fired, in which case there may be more."""
    now = time.seconds()
    resting = [number for number, until in _broken.items() if until > now]
    due = sorted({number for (number,) in sql.query(_DUE, time.stamp(now), resting, CHUNK)})
    for number in each_or_alone(due, lambda ids: act_in_chunks(ids, _firing)):
        _broken[number] = now + 60
    return bool(due)


def _firing(unit: UnitOfWork) -> Action:
    """Reads the timers again, since another worker may have fired them first."""
    due: dict[int, list[tuple[str, int]]] = {}
    for number, key, cursor in sql.query(_DUE_OF, list(unit.orders), unit.pending.stamp):
        due.setdefault(number, []).append((key, cursor))

    def fire(unit: UnitOfWork, order: StoredOrder) -> None:
        for key, cursor in due.get(order.id, ()):
            unit.pending.drop_timer(order.id, key)
            if key == TELL:
                unit.pending.followups.tell[order] = wish_for_children(order), cursor
            else:
                unit.apply(order, TimerDue(key))

    return fire
