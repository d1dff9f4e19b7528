"""Orders, their runs and their history."""

from collections.abc import Collection

from django.db.models import Max

from orchestration.db import sql
from orchestration.engine.states import OrderState
from orchestration.models import HistoryLine, Order, Run
from orchestration.principal import Principal
from orchestration.refusals import NotFound

from .visibility import visible


def no_such_order(number: int) -> NotFound:
    return NotFound(f"There is no order {number}.")


def get_order(who: Principal, number: int) -> Order:
    if order := visible(who, Order.objects.select_related("workflow")).filter(id=number).first():
        return order
    raise no_such_order(number)


def order_numbered(number: int) -> Order:
    if order := Order.objects.select_related("workflow").filter(id=number).first():
        return order
    raise no_such_order(number)


def run_numbered(number: int) -> Run:
    if run := Run.objects.select_related("workflow").filter(id=number).first():
        return run
    raise NotFound(f"There is no run {number}.")


def counts(workflow_ids: Collection[int] | None = None) -> dict[str, int]:
    """How many orders are in each state, children included."""
    only, which = ("", []) if workflow_ids is None else ("AND workflow_id IN {ids}", [list(workflow_ids)])
    found = dict(
        sql.query(f"SELECT name, sum(count) FROM orchestration_ordercount WHERE hour = 0 {only} GROUP BY name", *which)
    )
    return {state.value: int(found.get(state, 0)) for state in OrderState}


def last_runs(orders: Collection[Order]) -> dict[int, list[Run]]:
    """The monitor's view: for each order the last run of each step, in the steps' sequence, with no recovery jobs."""
    own = Run.objects.filter(order_id__in=[order.id for order in orders], recovery=False)
    newest = own.values("order_id", "step").annotate(last=Max("id")).values("last")
    found: dict[int, list[Run]] = {order.id: [] for order in orders}
    for run in Run.objects.filter(id__in=newest).defer("stack", "context", "active").order_by("id"):
        found[run.order_id].append(run)
    for order in orders:
        nodes = order.graph.nodes
        # Runs of steps that the order's present version lacks come first.
        found[order.id].sort(key=lambda run: nodes[run.step].number if run.step in nodes else -1)
    return found


def history(order: Order, last: int | None = None) -> list[HistoryLine]:
    """Oldest first; with `last`, only so many of the stored lines.

    The first and final lines come from the order's own columns, which saves two rows an order.
    """
    begun = f"Started as the branch {order.branch} of order {order.parent_id}." if order.parent_id else "Submitted."
    if order.start_at > order.submitted_at:
        begun = f"Submitted, to start at {order.start_at.isoformat(timespec='seconds')}."
    if order.reason:
        begun = f"{begun[:-1]}: “{order.reason}”"
    lines = [HistoryLine(at=order.submitted_at, actor=order.submitted_by, message=begun)]
    lines += reversed(HistoryLine.objects.filter(order=order).order_by("-id")[:last])
    if order.ended_at:
        message = order.position.message
        ended = f"Ended as {order.state}, with a {order.outcome} outcome" + (f": {message}" if message else ".")
        lines.append(HistoryLine(at=order.ended_at, actor="", message=ended))
    return sorted(lines, key=lambda line: line.at)
