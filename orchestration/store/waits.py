"""The stored waits: how a transaction changes them, and how a worker finds those that are over.

A wait ends either at its `due_at`, or when its `resource` has room for it. Waiters for places and units go by
priority and then by age, and all others by age.
"""

from collections import defaultdict
from collections.abc import Collection
from datetime import date
from hashlib import sha256
from typing import NamedTuple, assert_never

from orchestration.db import sql, time
from orchestration.db.writes import Delete, Row, Upsert, Writes
from orchestration.engine.admission import line_of
from orchestration.engine.waits import CONDITIONS, WAIT_LIMITS, WaitKind
from orchestration.language import Calendar, ClockTime
from orchestration.models import Wait
from orchestration.models.calendars import calendar_of

from . import conditions
from .orders import StoredOrder

SAVE_WAITS, DELETE_WAITS, DELETE_ALL_WAITS = Upsert(Wait), Delete(Wait), Delete(Wait)
SAVE_CONDITIONS = Upsert(Wait)  # These rows have more columns than those of SAVE_WAITS.


class StoredWait(NamedTuple):
    order_id: int
    kind: str
    step: str
    cursor: int


_SELECT = f"SELECT {', '.join(StoredWait._fields)} FROM orchestration_wait WHERE order_id IN {{ids}}"
# Finding the next resource costs one look into the index, however many orders wait for each.
_RESOURCES = """
    WITH RECURSIVE found(resource) AS (
        SELECT min(resource) FROM orchestration_wait WHERE kind = %s
        UNION ALL
        SELECT (SELECT min(resource) FROM orchestration_wait WHERE kind = %s AND resource > found.resource)
        FROM found WHERE resource IS NOT NULL
    ) SELECT resource FROM found WHERE resource IS NOT NULL"""


def serial_line_name(workflow_id: int, value: str) -> str:
    return f"{workflow_id} {sha256(value.encode()).hexdigest()[:32]}"


def resource_of(order: StoredOrder, kind: WaitKind) -> str:
    """Returns the name of what the order waits for. Those who wait for the same thing have the same name."""
    match kind:
        case WaitKind.START_TIME | WaitKind.RETRY_DELAY | WaitKind.RERUN_DELAY | WaitKind.DEADLINE:
            return ""
        case WaitKind.HOLD | WaitKind.BREAKER | WaitKind.APPROVAL:
            raise ValueError(f"A wait of the kind {kind} must name what it waits for.")
        case WaitKind.TIME_LIMIT | WaitKind.REPEAT | WaitKind.STREAM_LIMIT:
            return ""
        case WaitKind.WAIT_DEADLINE | WaitKind.WAIT_TIMEOUT:
            return ""
        case WaitKind.WORKFLOW | WaitKind.FILE | WaitKind.EVENT | WaitKind.TIME | WaitKind.COMMAND:
            return ""  # It depends on the condition, so `conditions.columns_for` gives it.
        case WaitKind.SERIAL_LINE:
            return serial_line_name(order.workflow_id, line_of(order.graph.workflow, order.variables) or "")
        case WaitKind.UNITS:
            raise ValueError("A wait for units comes with the name of its line.")
        case WaitKind.PARENTS_UNITS:
            return f"order {order.parent_id}"
        case WaitKind.PLACE:
            return order.awaited_places
        case (
            WaitKind.DISABLED_WORKFLOW
            | WaitKind.DEFERRED
            | WaitKind.MORE_CHILDREN
            | WaitKind.STOP_CHILDREN
            | WaitKind.RESUME_CHILDREN
        ):
            return f"workflow {order.workflow_id}"
        case _:
            assert_never(kind)


class WaitChanges:
    """The waits that a transaction has started and ended. The last change to each is the one that counts."""

    def __init__(self, now: float) -> None:
        self._now = now
        self._rows: dict[int, dict[tuple[str, str], Row | None]] = defaultdict(dict)
        self._without_waits: set[int] = set()
        self._calendars: dict[int, Calendar] = {}  # The key is the id of a workflow's version.

    def start(
        self,
        order: StoredOrder,
        kind: WaitKind,
        seconds: float | None = None,
        step: str = "",
        cursor: int = 0,
        resource: str = "",
    ) -> str:
        """Returns the resource that the order waits for."""
        resource = resource or resource_of(order, kind)
        if kind is WaitKind.APPROVAL:
            resource = f"{order.workflow_id} {resource}"  # The operators differ from workflow to workflow.
        due_at = None if seconds is None else time.stamp(self._now + seconds)
        self._rows[order.id][kind.value, step] = {
            "resource": resource,
            "due_at": due_at,
            "cursor": cursor,
            "priority": order.state.priority,
        }
        if kind in CONDITIONS:
            row = self._rows[order.id][kind.value, step]
            assert row
            row |= conditions.columns_for(order, step, time.stamp(self._now))
        return resource

    def seconds_until(self, order: StoredOrder, clock_time: ClockTime, kind: WaitKind, step: str) -> float:
        if order.version_id not in self._calendars:
            self._calendars[order.version_id] = calendar_of(order.graph.workflow)
        moment = self._calendars[order.version_id].moment_of(clock_time, date.fromisoformat(order.date))
        seconds = moment.timestamp() - self._now
        return max(seconds, conditions.time_for_a_first_look(order, step)) if kind in WAIT_LIMITS else seconds

    def end(self, order: StoredOrder, kind: WaitKind, step: str = "") -> None:
        self._rows[order.id][kind.value, step] = None

    def end_all(self, order: StoredOrder) -> None:
        self._rows.pop(order.id, None)
        self._without_waits.add(order.id)

    def add_to(self, writes: Writes) -> None:
        # One statement may not touch a row twice, so an order that has begun to wait again needs one of its own.
        if waiting_again := self._without_waits & self._rows.keys():
            sql.execute("DELETE FROM orchestration_wait WHERE order_id IN {ids}", waiting_again)
        writes[DELETE_ALL_WAITS] += [{"order_id": order} for order in self._without_waits - waiting_again]
        self._without_waits = set()
        for order, rows in self._rows.items():
            for (kind, step), row in rows.items():
                key = {"order_id": order, "kind": kind, "step": step}
                save = SAVE_CONDITIONS if kind in CONDITIONS else SAVE_WAITS
                writes[save if row else DELETE_WAITS].append(key | (row or {}))
        self._rows.clear()


def orders_due(now: str, except_for: Collection[int], limit: int) -> list[int]:
    """Returns orders with a wait whose time has come, the most overdue first."""
    statement = "SELECT order_id FROM orchestration_wait WHERE due_at <= %s AND NOT order_id IN {ids}"
    return list(dict.fromkeys(sql.column(f"{statement} ORDER BY due_at LIMIT %s", now, list(except_for), limit)))


def due_waits_of(orders: Collection[int], now: str) -> list[StoredWait]:
    return sql.select(StoredWait, f"{_SELECT} AND due_at <= %s ORDER BY due_at", list(orders), now)


def waits_of(orders: Collection[int], kind: WaitKind) -> list[StoredWait]:
    # Appending nothing keeps the database from reading all waits of this kind.
    return sql.select(StoredWait, f"{_SELECT} AND kind || '' = %s", list(orders), kind.value)


def kinds_in_use(kinds: Collection[WaitKind]) -> set[str]:
    statement = """SELECT (SELECT min(kind) FROM orchestration_wait WHERE kind = kinds.value) FROM {texts} AS kinds"""
    return set(sql.column(statement, list(kinds))) - {None}


def awaited_resources(kind: WaitKind) -> list[str]:
    return sql.column(_RESOURCES, kind.value, kind.value)


def oldest_waiters(kind: WaitKind, resource: str, limit: int, except_for: Collection[int] = ()) -> list[int]:
    return sql.column(
        """SELECT order_id FROM orchestration_wait WHERE kind = %s AND resource = %s AND NOT order_id IN {ids}
           ORDER BY kind, resource, order_id LIMIT %s""",
        kind.value,
        resource,
        list(except_for),
        limit,
    )


def first_waiters(kind: WaitKind, resource: str, limit: int) -> list[int]:
    """Returns them by priority, and then by age."""
    statement = "SELECT order_id FROM orchestration_wait WHERE kind = %s AND resource = %s"
    return sql.column(
        f"{statement} ORDER BY kind, resource, priority DESC, order_id LIMIT %s", kind.value, resource, limit
    )


def set_priority(order: int, priority: int) -> None:
    sql.execute("UPDATE orchestration_wait SET priority = %s WHERE order_id = %s", priority, order)


def enabled_among(resources: Collection[str]) -> list[str]:
    """Of resources that stand for workflows, returns those whose workflow is enabled."""
    statement = "SELECT 'workflow ' || id FROM orchestration_workflow WHERE enabled AND 'workflow ' || id IN {texts}"
    return sql.column(statement, list(resources)) if resources else []


def families_being_stopped() -> set[int]:
    """Returns the root of each family in which a cancel or a suspension has yet to reach some children."""
    statement = """SELECT (SELECT coalesce(root_id, id) FROM orchestration_order WHERE id = order_id)
                   FROM orchestration_wait WHERE kind = %s"""
    return set(sql.column(statement, WaitKind.STOP_CHILDREN.value))
