"""The engine's order, backed by its rows."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import msgspec

from orchestration import engine
from orchestration.db import LARGEST_ID, sql, time
from orchestration.db.writes import Row
from orchestration.engine.effects import Effect
from orchestration.engine.state import UNLIMITED, StepState
from orchestration.engine.states import OrderState, Outcome
from orchestration.engine.waits import HeldBy, WaitKind
from orchestration.language import Calendar
from orchestration.models.calendars import calendar_of
from orchestration.models.orders import Progress, read_state
from orchestration.models.workflows import graph_of

from . import variables as stored_variables
from .holds import HoldsInForce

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
    awaited: str
    is_followed: bool


_CHANGED_AT = "to_char(changed_at, 'YYYY-MM-DD HH24:MI:SS.US')" if sql.POSTGRES else "CAST(changed_at AS text)"
_SELECT_ORDERS = f"""
    SELECT id, workflow_id, version_id, parent_id, root_id, branch, CAST(order_date AS text), engine,
           {_CHANGED_AT}, line,
           (SELECT CAST(awaited AS text) FROM orchestration_workflow WHERE id = workflow_id),
           EXISTS (SELECT 1 FROM orchestration_trigger WHERE followed_id = orchestration_order.workflow_id)
    FROM orchestration_order WHERE id IN {{ids}} ORDER BY id"""


class OrderRef(NamedTuple):
    """What must be known of an order to take its locks."""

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


def not_started_of_disabled_workflows(except_for: Collection[int], limit: int) -> list[int]:
    """Returns those that are not held yet, and none of whose runs a worker has claimed."""
    # The first condition is that of the partial index, which SQLite does not infer from the second.
    return sql.column(
        f"""SELECT id FROM orchestration_order AS waiting
            WHERE start < {Progress.STARTED:d} AND start = {Progress.NOT_STARTED:d} AND NOT id IN {{ids}}
            AND workflow_id IN (SELECT id FROM orchestration_workflow WHERE NOT enabled)
            AND NOT EXISTS (SELECT 1 FROM orchestration_run WHERE order_id = waiting.id AND started_at IS NOT NULL)
            LIMIT %s""",
        list(except_for),
        limit,
    )


def places_for_children_of(parent: int) -> str:
    return f"order {parent}"


def places_of_workflow(workflow: int) -> str:
    return f"workflow {workflow}"


class StoredOrder(engine.Order):
    id = 0  # It gets its id when it is inserted.
    parent_id: int | None = None
    root_id: int | None = None
    parent: "StoredOrder | None" = None  # This is set on a child that is not inserted yet.
    branch = ""  # This is empty for a callee, as for an order without a parent.
    changed_at = ""
    line: str | None = None  # This is the serial line that it is the head of.
    shared_variables: stored_variables.SharedSet | None = None
    variables_changed = False
    awaited: Sequence[str] | None = None  # This is its workflow's. It is None for an order that is new.
    may_trigger = True  # This is False if, when the order was read, no trigger followed its workflow.
    saved_as: OrderState | None = None
    _calendar: Calendar | None = None
    holds: HoldsInForce  # The unit of work sets this before it applies an event.

    def __init__(
        self, workflow_id: int, version_id: int, state: engine.State, date: str, variables: dict[str, str] | None = None
    ) -> None:
        super().__init__(graph_of(version_id), state, date, variables)
        self.workflow_id, self.version_id = workflow_id, version_id
        self.saved_with_place = state.has_place
        self.saved_holdings = self.holdings
        self.saved_parts: dict[str, str] = {}
        self.origin: Row = {}  # These are the columns that only an insert writes.
        self.effects: list[Effect] = []  # These have not been turned into rows yet.

    @classmethod
    def from_row(cls, row: OrderRow) -> "StoredOrder":
        order = cls(row.workflow_id, row.version_id, read_state(row.engine), row.order_date)
        order.id, order.parent_id, order.root_id, order.branch = row.id, row.parent_id, row.root_id, row.branch
        order.changed_at, order.line, order.saved_as = row.changed_at, row.line, order.state.shown
        order.may_trigger = bool(row.is_followed)
        order.awaited = () if row.awaited == "[]" else msgspec.json.decode(row.awaited)
        return order

    @property
    def has_just_succeeded(self) -> bool:
        return self.state.outcome is Outcome.SUCCESSFUL and self.saved_as is not OrderState.FINISHED

    @property
    def holdings(self) -> dict[str, tuple[int, int]]:
        return self.state.units.holdings() if self.state.units else {}

    @property
    def places_name(self) -> str:
        """The name of the places under `max_parallel` that it competes for."""
        if self.parent_id and (self.state.branch_key or self.state.places == UNLIMITED):
            return places_for_children_of(self.parent_id)
        return places_of_workflow(self.workflow_id)

    @property
    def awaited_places(self) -> str:
        """A callee with a limit of its own first waits among its caller's children, and then for its own place."""
        if self.parent_id and self.state.awaits_caller:
            return places_for_children_of(self.parent_id)
        return self.places_name

    def hold_on(self, job: str, resources: Collection[str] = (), source: str | None = None) -> HeldBy | None:
        return self.holds.on(self.workflow_id, job, resources, source, self.state.passed_breaker)

    def newest_breaker(self) -> int:
        return self.holds.newest_breaker

    def now(self) -> float:
        return time.seconds()

    def calendar(self) -> Calendar:
        self._calendar = self._calendar or calendar_of(self.graph.workflow)
        return self._calendar

    def fetch_variables(self) -> dict[str, str]:
        values, self.shared_variables = stored_variables.load([self.id])[self.id]
        return values

    def fetch_parts(self, keys: list[str]) -> dict[str, StepState]:
        if not self.id:
            return {}
        found = dict(
            sql.query(
                "SELECT key, step_state FROM orchestration_part WHERE order_id = %s AND key IN {texts}", self.id, keys
            )
        )
        self.saved_parts |= found
        return {key: read_step_state(text) for key, text in found.items()}

    def changed_parts(self) -> list[Row]:
        rows = []
        for key, step_state in self.known_parts.items():
            if (text := sql.to_json(step_state)) != self.saved_parts.get(key, "{}"):
                self.saved_parts[key] = text
                rows.append({"order_id": self.id, "key": key, "step_state": text})
        return rows

    def columns(self, now: str) -> Row:
        """The columns that change as the order moves."""
        state, shown = self.state, self.state.shown
        if shown is not self.saved_as:
            self.changed_at = now
        return {
            "version_id": self.version_id,
            "engine": sql.to_json(state),
            "state": shown.value,
            "outcome": state.outcome and state.outcome.value,
            "changed_at": self.changed_at,
            "ended_at": self.changed_at if state.outcome else None,
            "start": self._progress.value,
            "line": None if state.outcome else self.line,
            "place": self.places_name if state.has_place else None,
        }

    @property
    def _progress(self) -> Progress:
        if self.state.started or self.state.outcome:
            return Progress.STARTED
        return Progress.HELD if WaitKind.DISABLED_WORKFLOW in self.state.waits else Progress.NOT_STARTED


def request_lock_on_orders(ids: Collection[int]) -> sql.Reply[dict[int, StoredOrder]]:
    rows = sql.send(_SELECT_ORDERS + " {lock}", list(ids)) if ids else sql.NO_ROWS
    return lambda: {row.id: StoredOrder.from_row(row) for row in map(OrderRow._make, rows())}


def copy_of(order_id: int) -> StoredOrder:
    """Returns an order to ask the engine about. It is not locked, and must not be saved."""
    (row,) = sql.select(OrderRow, _SELECT_ORDERS, [order_id])
    order = StoredOrder.from_row(row)
    order.holds = HoldsInForce()
    return order
