"""The stored waits of a step's conditions: what each row holds, and how workers find those that need a look."""

import glob
from collections.abc import Collection
from hashlib import sha256
from typing import NamedTuple, assert_never

from orchestration.db import sql
from orchestration.db.writes import Row
from orchestration.engine.effects import RunContext
from orchestration.engine.transition import values_for
from orchestration.engine.waits import WaitKind, condition_at
from orchestration.language import (
    CommandCondition,
    EventCondition,
    FileCondition,
    TimeCondition,
    WorkflowCondition,
    fill,
)

from .orders import StoredOrder
from .signals import AwaitedEvent

FIRST_LOOK = 10  # seconds


class ConditionWait(NamedTuple):
    order_id: int
    kind: str
    step: str
    resource: str
    problem: str
    note: str

    @property
    def key(self) -> Row:
        return {"order_id": self.order_id, "kind": self.kind, "step": self.step}


class AwaitedFile(NamedTuple):
    """The orders of a version that wait for one path on one workstation or pool, for equally long, share a look."""

    resource: str
    pattern: str
    note: str  # This is empty if any of the waits has none.

    @property
    def stable(self) -> float:
        return float(self.resource.partition(" ")[0])

    @property
    def workflow_and_version(self) -> tuple[int, int] | None:
        """These ids tell whom to look as. A wait that was stored before there were teams has none."""
        ids = self.resource.split(" ")[2:]
        return (int(ids[0]), int(ids[1])) if ids else None


_SELECT = f"SELECT {', '.join(ConditionWait._fields)} FROM orchestration_wait"
_DUE = "look_at IS NOT NULL AND workstation IN {texts} AND look_at <= %s"


def columns_for(order: StoredOrder, key: str, now: str) -> Row:
    """Returns the columns that only the wait of a condition has."""
    row: Row = {"started_at": now, "look_at": None, "workstation": "", "pattern": "", "note": "", "problem": ""}
    usual_workstation = order.graph.workflow.workstation
    match condition := condition_at(order.graph, key):
        case WorkflowCondition():
            return row | {"look_at": now}  # The first look finds out which date or order is meant.
        case EventCondition():
            return row | {"look_at": now, "resource": AwaitedEvent(order.date, condition.event).resource}
        case FileCondition():
            workstation, pattern = condition.workstation or usual_workstation, _pattern_of(order, condition)
            digest = sha256(f"{workstation}\n{pattern}".encode()).hexdigest()[:32]
            resource = f"{condition.stable} {digest} {order.workflow_id} {order.version_id}"
            return row | {"workstation": workstation, "pattern": pattern, "resource": resource}
        case CommandCondition():
            return row | {"look_at": now, "workstation": condition.workstation or usual_workstation}
        case TimeCondition():
            return row
        case _:
            assert_never(condition)


def time_for_a_first_look(order: StoredOrder, step: str) -> float:
    """Returns the seconds that a wait needs to find out that its conditions hold already.

    An order that comes to its wait after a clock deadline or timeout is given so long.
    """
    wait = order.graph.nodes[step].wait
    assert wait
    files = [each.stable + FIRST_LOOK for each in wait.conditions if isinstance(each, FileCondition)]
    return max([0, *files, *(FIRST_LOOK for each in wait.conditions if isinstance(each, CommandCondition))])


def _pattern_of(order: StoredOrder, condition: FileCondition) -> str:
    """A * or [ in a variable's value stands for itself."""
    used = {name: glob.escape(value) for name, value in order.variables.items() if name in condition.file}
    return fill(condition.file, values_for(RunContext(order.date, None, order.state.return_code), used))


def orders_to_look_at(workstations: Collection[str], now: str, except_for: Collection[int], limit: int) -> list[int]:
    """The workstation "" stands for any."""
    statement = f"SELECT order_id FROM orchestration_wait WHERE {_DUE} AND NOT order_id IN {{ids}}"
    found = sql.column(f"{statement} ORDER BY look_at LIMIT %s", list(workstations), now, list(except_for), limit)
    return list(dict.fromkeys(found))


def waits_to_look_at(orders: Collection[int], workstations: Collection[str], now: str) -> list[ConditionWait]:
    # Appending nothing keeps the database from reading all waits that are due.
    due = _DUE.replace("workstation", "workstation || ''")
    return sql.select(
        ConditionWait, f"{_SELECT} WHERE order_id IN {{ids}} AND {due}", list(orders), [*workstations], now
    )


def condition_waits_of(orders: Collection[int]) -> list[ConditionWait]:
    statement = f"{_SELECT} WHERE order_id IN {{ids}} AND started_at IS NOT NULL ORDER BY order_id, kind, step"
    return sql.select(ConditionWait, statement, list(orders))


def waiters_not_told(
    kind: WaitKind, resource: str, problem: str | None, except_for: Collection[int], limit: int
) -> list[int]:
    """Returns the oldest waiters for a resource, apart from those for which this problem has been announced."""
    found = sql.column(
        """SELECT order_id FROM orchestration_wait WHERE kind = %s AND resource = %s AND (%s OR problem <> %s)
           AND NOT order_id IN {ids} ORDER BY kind, resource, order_id LIMIT %s""",
        kind.value,
        resource,
        problem is None,
        problem or "",
        list(except_for),
        limit,
    )
    return list(dict.fromkeys(found))


def resources_after(kind: WaitKind, resource: str, limit: int) -> list[str]:
    return sql.column(
        """WITH RECURSIVE found(resource) AS (
               SELECT min(resource) FROM orchestration_wait WHERE kind = %s AND resource > %s
               UNION ALL
               SELECT (SELECT min(resource) FROM orchestration_wait WHERE kind = %s AND resource > found.resource)
               FROM found WHERE resource IS NOT NULL
           ) SELECT resource FROM found WHERE resource IS NOT NULL LIMIT %s""",
        kind.value,
        resource,
        kind.value,
        limit,
    )


def awaited_files(workstations: Collection[str]) -> list[AwaitedFile]:
    return sql.select(
        AwaitedFile,
        """SELECT resource, min(pattern), min(note) FROM orchestration_wait
           WHERE kind = %s AND workstation IN {texts} GROUP BY resource""",
        WaitKind.FILE.value,
        list(workstations),
    )


def save_file_notes(notes: Collection[tuple[str, str]]) -> None:
    """Takes each resource with its note. A wait that is locked gets its note at a later look, or has ended."""
    for resource, note in notes:
        sql.execute(
            """UPDATE orchestration_wait SET note = %s WHERE (order_id, kind, step) IN
               (SELECT order_id, kind, step FROM orchestration_wait WHERE kind = %s AND resource = %s AND note <> %s
                {skip_locked})""",
            note,
            WaitKind.FILE.value,
            resource,
            note,
        )


def awaited_workstations() -> list[str]:
    statement = "SELECT DISTINCT workstation FROM orchestration_wait WHERE kind IN {texts}"
    return sql.column(statement, [WaitKind.FILE.value, WaitKind.COMMAND.value])


def succeeded_jobs(order_id: int, workflow_id: int, branches: Collection[str]) -> list[str]:
    """Returns the jobs that have succeeded in an order, or in those of its descendants that run these branches."""
    family = [order_id]
    parents = family.copy() if branches else []
    while parents:
        statement = "SELECT id FROM orchestration_order WHERE parent_id IN {ids} AND branch IN {texts}"
        parents = sql.column(statement, parents, list(branches))
        family += parents
    return sql.column(
        """SELECT DISTINCT job FROM orchestration_run
           WHERE order_id IN {ids} AND state || '' = 'succ' AND workflow_id + 0 = %s AND NOT recovery""",
        family,
        workflow_id,
    )
