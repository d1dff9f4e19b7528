"""An order's variables, which are stored beside it.

Where many orders would hold copies of the same large values, as the children of a `for_each` would, those values are
stored once as a shared set. Each order's own row then holds only what differs from that set.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from uuid import uuid4

import msgspec

from orchestration.db import sql

SHARE_ABOVE = 4096  # characters

Changes = dict[str, str | None]  # None stands for a variable that is removed.
read_variables = msgspec.json.Decoder(dict[str, str]).decode
_read_changes = msgspec.json.Decoder(Changes).decode
_SELECT = "SELECT order_id, text, shared_id FROM orchestration_variables WHERE order_id IN {ids}"


@dataclass(frozen=True, eq=False)
class SharedSet:
    """It never changes once it is stored."""

    values: Mapping[str, str]
    key: str = field(default_factory=lambda: uuid4().hex)


# These are an order's variables, and the shared set that they build on.
StoredVariables = tuple[dict[str, str], SharedSet | None]


def with_changes(values: Mapping[str, str], changes: Changes) -> dict[str, str]:
    return {name: value for name, value in {**values, **changes}.items() if value is not None}


def differences(values: Mapping[str, str], shared: SharedSet | None) -> Mapping[str, str | None]:
    """Returns what an order with these values must store itself."""
    if shared is None:
        return values
    changed = {name: value for name, value in values.items() if shared.values.get(name) != value}
    return dict.fromkeys(shared.values.keys() - values.keys()) | changed


def size_of(values: Mapping[str, str | None]) -> int:
    return sum(len(name) + len(value or "") for name, value in values.items())


def load(orders: Collection[int]) -> dict[int, StoredVariables]:
    return request(orders)()


def request(orders: Collection[int]) -> sql.Reply[dict[int, StoredVariables]]:
    rows = sql.send(_SELECT, list(orders)) if orders else sql.NO_ROWS
    return lambda: {order: _read(text, key) for order, text, key in rows()}


def _read(text: str, key: str | None) -> StoredVariables:
    if not key:
        return read_variables(text), None
    shared = _shared_set(key)
    return with_changes(shared.values, _read_changes(text)), shared


def variables_of(orders: Collection[int]) -> dict[int, dict[str, str]]:
    return {order: values for order, (values, _) in load(orders).items()}


@lru_cache(maxsize=4)
def _shared_set(key: str) -> SharedSet:
    (text,) = sql.column("SELECT text FROM orchestration_sharedvariables WHERE key = %s", key)
    return SharedSet(read_variables(text), key)


def delete_for(orders: Collection[int]) -> None:
    """Deletes these orders' variables, and the shared sets that no order needs any more."""
    of_orders = "FROM orchestration_variables WHERE order_id IN {ids}"
    had_shared_sets = sql.query(f"SELECT 1 {of_orders} AND shared_id IS NOT NULL LIMIT 1", list(orders))
    sql.execute(f"DELETE {of_orders}", list(orders))
    if had_shared_sets:
        sql.execute(
            """DELETE FROM orchestration_sharedvariables WHERE NOT EXISTS
               (SELECT 1 FROM orchestration_variables WHERE shared_id = orchestration_sharedvariables.key)"""
        )
