"""The engine's order, backed by its rows."""

from collections.abc import Collection
from hashlib import sha256
from typing import NamedTuple

import msgspec

from orchestration import engine
from orchestration.db import LARGEST_ID, sql
from orchestration.db.writes import Row
from orchestration.engine.admission import line_of
from orchestration.engine.effects import Effect
from orchestration.engine.state import Admission, StepState
from orchestration.engine.states import OrderState
from orchestration.models.orders import read_state
from orchestration.models.workflows import graph_of

from .variables import variables_of

read_step_state = msgspec.json.Decoder(StepState).decode


class OrderRow(NamedTuple):
    id: int
    workflow_id: int
    version_id: int
    parent_id: int | None
    root_id: int | None
    branch: str
    order_date: str
    engine: str
    changed_at: str
    line: str | None


_CHANGED_AT = "to_char(changed_at, 'YYYY-MM-DD HH24:MI:SS.US')" if sql.POSTGRES else "CAST(changed_at AS text)"
_SELECT_ORDERS = f"""
    SELECT id, workflow_id, version_id, parent_id, root_id, branch, CAST(order_date AS text), engine,
           {_CHANGED_AT}, line
    FROM orchestration_order WHERE id IN {{ids}} ORDER BY id"""


class OrderRef(NamedTuple):
    """What must be known of an order to take its locks. None of it changes."""

    id: int
    root: int
    workflow: int
    version: int


def refs_of(ids: Collection[int]) -> list[OrderRef]:
    """Returns one for each order that exists, oldest first."""
    statement = "SELECT id, coalesce(root_id, id), workflow_id, version_id FROM orchestration_order WHERE id IN {ids}"
    return sql.select(OrderRef, f"{statement} ORDER BY id", [number for number in ids if 0 < number <= LARGEST_ID])


def ids_by_key(workflow: int, keys: Collection[str]) -> dict[str, int]:
    statement = "SELECT key, id FROM orchestration_order WHERE workflow_id = %s AND key IN {texts}"
    return dict(sql.query(statement, workflow, list(keys)))


def gate_of_children(parent: int) -> str:
    return f"order {parent}"


class StoredOrder(engine.Order):
    id = 0  # until it is inserted
    parent_id: int | None = None
    root_id: int | None = None
    parent: "StoredOrder | None" = None  # of a child that is not inserted yet
    branch = ""
    changed_at = ""
    line: str | None = None
    saved_as: OrderState | None = None

    def __init__(
        self, workflow_id: int, version_id: int, state: engine.State, date: str, variables: dict[str, str] | None = None
    ) -> None:
        super().__init__(graph_of(version_id), state, date, variables)
        self.workflow_id, self.version_id = workflow_id, version_id
        self.saved_admission = state.admission
        self.saved_parts: dict[str, str] = {}
        self.origin: Row = {}  # the columns that only an insert writes
        self.effects: list[Effect] = []  # not yet turned into rows

    @classmethod
    def from_row(cls, row: OrderRow) -> "StoredOrder":
        order = cls(row.workflow_id, row.version_id, read_state(row.engine), row.order_date)
        order.id, order.parent_id, order.root_id, order.branch = row.id, row.parent_id, row.root_id, row.branch
        order.changed_at, order.line, order.saved_as = row.changed_at, row.line, order.state.shown
        return order

    @property
    def gate(self) -> str:
        return gate_of_children(self.parent_id) if self.parent_id else f"workflow {self.workflow_id}"

    def fetch_variables(self) -> dict[str, str]:
        return variables_of([self.id])[self.id]

    def fetch_parts(self, keys: list[str]) -> dict[str, StepState]:
        if not self.id:
            return {}
        found = dict(
            sql.query("SELECT key, track FROM orchestration_part WHERE order_id = %s AND key IN {texts}", self.id, keys)
        )
        self.saved_parts |= found
        return {key: read_step_state(text) for key, text in found.items()}

    def changed_parts(self) -> list[Row]:
        rows = []
        for key, step_state in self.known_parts.items():
            if (text := sql.to_json(step_state)) != self.saved_parts.get(key, "{}"):
                self.saved_parts[key] = text
                rows.append({"order_id": self.id, "key": key, "track": text})
        return rows

    def columns(self, now: str) -> Row:
        """The columns that change as the order moves."""
        state, shown = self.state, self.state.shown
        if shown is not self.saved_as:
            self.changed_at = now
        if state.admission is Admission.BEHIND and not self.line:
            value = line_of(self.graph.workflow, self.variables) or ""
            self.line = f"{self.workflow_id} {sha256(value.encode()).hexdigest()[:32]}"
        return {
            "version_id": self.version_id,
            "engine": sql.to_json(state),
            "state": shown.value,
            "outcome": state.outcome and state.outcome.value,
            "changed_at": self.changed_at,
            "ended_at": self.changed_at if state.outcome else None,
            "start": state.start.value,
            "turn": state.admission.value,
            "line": None if state.outcome else self.line,
            "gate": self.gate if state.admission >= Admission.QUEUED else None,
        }


def lock_orders(ids: Collection[int]) -> list[StoredOrder]:
    return [StoredOrder.from_row(row) for row in sql.select(OrderRow, _SELECT_ORDERS + " {lock}", list(ids))]


def copy_of(order_id: int) -> StoredOrder:
    """Returns an order to ask the engine about. It is not locked, and must not be saved."""
    (row,) = sql.select(OrderRow, _SELECT_ORDERS, [order_id])
    return StoredOrder.from_row(row)
