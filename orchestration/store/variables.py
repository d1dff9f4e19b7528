"""An order's variables, which are stored beside it."""

from collections.abc import Collection

import msgspec

from orchestration.db import sql

read_variables = msgspec.json.Decoder(dict[str, str]).decode


def variables_of(orders: Collection[int]) -> dict[int, dict[str, str]]:
    if not orders:
        return {}
    rows = sql.query("SELECT order_id, text FROM orchestration_variables WHERE order_id IN {ids}", list(orders))
    return {order: read_variables(text) for order, text in rows}
