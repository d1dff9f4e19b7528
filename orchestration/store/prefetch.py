"""Reads in one round trip what storing the results of runs would otherwise fetch piece by piece."""

from collections.abc import Collection
from typing import Protocol

from orchestration.db import sql
from orchestration.engine.graph import Node
from orchestration.models.workflows import graph_of

from . import variables
from .locked_orders import LockedOrders
from .orders import OrderRef, read_step_state
from .runs import LockedRun, request_lock_on_runs

MOST_FOLLOWERS = 20

_SELECT_PARTS = """
    SELECT number, name, (SELECT step_state FROM orchestration_part WHERE order_id = number AND key = name)
    FROM {pairs} AS wanted"""


class EndedRun(Protocol):
    run: int
    order: OrderRef
    step: str


def lock_for_results(unit: LockedOrders, ended: Collection[EndedRun]) -> dict[int, LockedRun]:
    """Locks the runs and their orders, and reads what the engine and the runs that follow are likely to need.

    Whatever is missing here is fetched when it is needed. Returns the runs that still exist.
    """
    unread = [each for each in ended if each.order.id not in unit.orders]
    with_variables = {each.order.id for each in unread if graph_of(each.order.version).workflow.variables}
    parts = {(each.order.id, key) for each in unread for key in _with_followers(each)}
    jobs = {(graph_of(each.order.version).workflow.name, node.job) for each in ended if (node := _node_of(each))}
    with sql.pipeline():
        orders = unit.request_locks([each.order for each in ended])
        runs = request_lock_on_runs([each.run for each in ended])
        values = variables.request(with_variables)
        step_states = sql.send(_SELECT_PARTS, parts) if parts else sql.NO_ROWS
        unit.pending.holds.read_ahead()
        for listener in unit.pending.listeners:
            listener.expect(jobs)
    unit.orders |= orders()
    for number, stored in values().items():
        unit.orders[number].known_variables, unit.orders[number].shared_variables = stored
    for number, key, text in step_states():
        # The keys come from the run's version. That of a borrowed recovery job is another workflow's.
        if (order := unit.orders.get(number)) and key in order.graph.nodes:
            order.saved_parts[key] = text or "{}"
            order.known_parts[key] = read_step_state(order.saved_parts[key])
    return runs()


def _node_of(run: EndedRun) -> Node | None:
    return graph_of(run.order.version).nodes.get(run.step)


def _with_followers(run: EndedRun) -> list[str]:
    node = _node_of(run)
    if node is None or not node.stream:
        return []
    return [run.step, *(follower.key for follower, _ in node.followers[:MOST_FOLLOWERS])]
