"""What is in use of each resource, and who waits for it.

Orders of one workflow that ask for the same units form a line. Admission looks only at the front of each line, so its
cost does not depend on how many orders wait, and a line that is blocked hides no other.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import msgspec

from orchestration.db import sql
from orchestration.db.writes import Delete, Upsert, Writes
from orchestration.engine.needs import ALL, UnitsRequest
from orchestration.engine.waits import WaitKind
from orchestration.models import Holding
from orchestration.models.resources import is_closed, resource_of

from . import waits
from .orders import OrderRef, StoredOrder
from .runs import RUN_TO_START, RunToStart

SAVE_HOLDINGS, DELETE_HOLDINGS = Upsert(Holding), Delete(Holding)


class Line(NamedTuple):
    """As JSON, this is the `resource` of the waits in it."""

    workflow_id: int
    amounts: tuple[tuple[str, int], ...]
    passes: bool

    @classmethod
    def of(cls, order: StoredOrder, request: UnitsRequest) -> "Line":
        return cls(order.workflow_id, tuple(request.amounts.items()), request.passes)

    @property
    def name(self) -> str:
        return sql.to_json(self)


@lru_cache(maxsize=4096)
def line_named(name: str) -> Line:
    return msgspec.json.decode(name, type=Line)


@dataclass(slots=True)
class Stock:
    """One resource, as admission sees it."""

    capacity: int
    closed: bool
    in_use: int
    stuck: int

    def count(self, amount: int) -> int:
        return self.capacity if amount == ALL else amount

    @property
    def free(self) -> int:
        return max(self.capacity - self.in_use, 0)

    def can_provide(self, amount: int) -> bool:
        """Returns whether so many units will be free once the orders that are at work have given theirs back."""
        return not self.closed and self.count(amount) <= self.capacity - self.stuck


class StoredWaiter(NamedTuple):
    line: str
    priority: int
    step: str
    order: OrderRef


_STOCKS = """
    SELECT name, version_id, coalesce(held.units, 0), coalesce(held.stuck, 0) FROM orchestration_resource
    LEFT JOIN (SELECT resource, sum(units) AS units, sum(stuck) AS stuck FROM orchestration_holding
               WHERE NOT order_id IN {ids} GROUP BY resource) AS held ON held.resource = name"""

_FRONT = f"""
    SELECT resource, priority, step, order_id FROM orchestration_wait
    WHERE kind = '{WaitKind.UNITS}' AND resource = {{line}} ORDER BY priority DESC, order_id, step LIMIT {{how_many}}"""
_WITH_ORDERS = """
    SELECT resource, priority, step, id, coalesce(root_id, id), workflow_id, version_id
    FROM {} AS front JOIN orchestration_order ON id = order_id"""
_FRONT_OF_ONE_LINE = _WITH_ORDERS.format(f"({_FRONT.format(line='%s', how_many='%s')})")
# The limit keeps PostgreSQL from reading all orders to join a few.
_FRONTS_OF_ALL_LINES = f"""
    SELECT resource, priority, step, found.* FROM json_to_recordset(%s::json) AS wanted(line text, count int),
    LATERAL ({_FRONT.format(line="wanted.line", how_many="wanted.count")}) AS front,
    LATERAL (SELECT id, coalesce(root_id, id), workflow_id, version_id FROM orchestration_order
             WHERE id = order_id LIMIT 1) AS found"""


def stocks(now: float, except_for: Collection[int] = ()) -> dict[str, Stock]:
    """Returns each resource by its name. What the orders in `except_for` hold is not counted."""
    return {
        name: Stock(resource_of(version).capacity, is_closed(version, int(now)), int(in_use), int(stuck))
        for name, version, in_use, stuck in sql.query(_STOCKS, list(except_for))
    }


def lines() -> list[str]:
    """Returns the name of each line in which somebody waits."""
    return waits.awaited_resources(WaitKind.UNITS)


def fronts(wanted: Mapping[str, int]) -> list[StoredWaiter]:
    """Returns so many waiters from the front of each of these lines."""
    if sql.POSTGRES and wanted:
        rows = sql.query(_FRONTS_OF_ALL_LINES, [{"line": line, "count": count} for line, count in wanted.items()])
    else:
        rows = [row for line, count in wanted.items() for row in sql.query(_FRONT_OF_ONE_LINE, line, count)]
    return [StoredWaiter(line, priority, step, OrderRef(*order)) for line, priority, step, *order in rows]


def save_holdings(order: StoredOrder, writes: Writes) -> None:
    before, order.saved_holdings = order.saved_holdings, order.holdings
    for name in before.keys() - order.saved_holdings.keys():
        writes[DELETE_HOLDINGS].append({"resource": name, "order_id": order.id})
    for name, (units, stuck) in order.saved_holdings.items() - before.items():
        writes[SAVE_HOLDINGS].append({"resource": name, "order_id": order.id, "units": units, "stuck": stuck})


def orders_with_ready_runs_holding(names: Collection[str], limit: int) -> list[int]:
    return sql.column(
        """SELECT DISTINCT order_id FROM orchestration_holding AS held WHERE resource IN {texts} AND stuck = 0
           AND EXISTS (SELECT 1 FROM orchestration_run WHERE order_id = held.order_id AND state || '' = 'ready')
           LIMIT %s""",
        list(names),
        limit,
    )


def ready_runs_of(orders: Collection[int]) -> list[RunToStart]:
    statement = f"SELECT {RUN_TO_START} FROM orchestration_run WHERE order_id IN {{ids}} AND state || '' = 'ready'"
    return sql.select(RunToStart, statement, list(orders))


def lost_runs_of_holders(workstation: str) -> list[int]:
    """Returns the lost runs of this workstation in the families that cannot give their units back."""
    return sql.column(
        """SELECT id FROM orchestration_run WHERE state = 'lost' AND workstation || '' = %s AND root_id IN
           (SELECT (SELECT coalesce(root_id, id) FROM orchestration_order WHERE id = order_id)
            FROM orchestration_holding WHERE stuck > 0)""",
        workstation,
    )


def parents_awaited_in_vain() -> list[int]:
    """Returns the parents whose children wait for them, although they themselves wait for no units and no place."""
    parents = [int(name.removeprefix("order ")) for name in waits.awaited_resources(WaitKind.PARENTS_UNITS)]
    statement = "SELECT order_id FROM orchestration_wait WHERE order_id IN {ids} AND kind || '' IN {texts}"
    kinds = [WaitKind.UNITS, WaitKind.PARENTS_UNITS, WaitKind.PLACE]
    return sorted(set(parents).difference(sql.column(statement, parents, kinds)))
