"""Reads in one statement what each of many locked orders would otherwise fetch for itself."""

from collections.abc import Collection

from orchestration.db import sql

from . import variables
from .orders import StoredOrder, read_step_state

MOST_FOLLOWERS = 20

_ORDER_AND_KEY = (
    "SELECT (value ->> 0)::bigint AS number, value ->> 1 AS name FROM json_array_elements(%s::json)"
    if sql.POSTGRES
    else "SELECT json_extract(value, '$[0]') AS number, json_extract(value, '$[1]') AS name FROM json_each(%s)"
)
_SELECT_PARTS = f"""
    SELECT number, name, (SELECT step_state FROM orchestration_part WHERE order_id = number AND key = name)
    FROM ({_ORDER_AND_KEY}) AS wanted"""


def for_results(orders_and_steps: Collection[tuple[StoredOrder, str]]) -> None:
    """Reads what the engine, and the runs that follow, are likely to need when these steps' runs end."""
    _variables({order.id: order for order, _ in orders_and_steps if order.graph.workflow.variables})
    _step_states({(order.id, key): order for order, step in orders_and_steps for key in _with_followers(order, step)})


def _with_followers(order: StoredOrder, step: str) -> list[str]:
    node = order.graph.nodes.get(step)
    if node is None or not node.stream:
        return []
    return [step, *(follower.key for follower, _ in node.followers[:MOST_FOLLOWERS])]


def _variables(orders: dict[int, StoredOrder]) -> None:
    missing = [number for number, order in orders.items() if order.known_variables is None]
    for number, (values, shared) in variables.load(missing).items():
        orders[number].known_variables, orders[number].shared_variables = values, shared


def _step_states(orders_by_part: dict[tuple[int, str], StoredOrder]) -> None:
    missing = [part for part, order in orders_by_part.items() if part[1] not in order.known_parts]
    for number, key, text in sql.query(_SELECT_PARTS, missing) if missing else ():
        order = orders_by_part[number, key]
        order.saved_parts[key] = text or "{}"
        order.known_parts[key] = read_step_state(order.saved_parts[key])
