"""One order, with its history. `order_list` has the lists, and `families` the children."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from django.db.models import Max, QuerySet

from orchestration.engine.history import Ended, Skipped, Submitted
from orchestration.hidden_text import all_masked
from orchestration.models import HistoryLine, Order, Run, Variables
from orchestration.principal import Principal
from orchestration.refusals import NotFound

from .other_orders import as_seen_by, with_origins_marked
from .paging import in_order
from .runs import without_large_columns
from .visibility import visible


def no_such_order(number: int) -> NotFound:
    return NotFound(f"There is no order {number}.")


def _orders(who: Principal) -> QuerySet[Order]:
    return visible(who, Order.objects.all())


def _with_names(orders: QuerySet[Order]) -> QuerySet[Order]:
    """Joins the workflow, and the version without its text."""
    return orders.select_related("workflow", "version").defer("version__source", "version__data")


def get_order(who: Principal, number: int) -> Order:
    """The order comes with its workflow and its version's number."""
    if order := _with_names(_orders(who)).filter(id=number).first():
        return with_origins_marked(who, [order])[0]
    raise no_such_order(number)


def order_exists(who: Principal, number: int) -> bool:
    return _orders(who).filter(id=number).exists()


def orders_by_id(who: Principal, ids: Sequence[int]) -> list[Order]:
    """Returns the orders in the order of `ids`, each with its workflow."""
    return with_origins_marked(who, in_order(_orders(who).select_related("workflow"), ids))


def order_ids_within(
    who: Principal, ids: Sequence[int], states: Collection[str], workflow_ids: Collection[int] | None
) -> list[int]:
    """Keeps the ids of the orders that are in these states and workflows. With None, any workflow will do."""
    rows = _orders(who).filter(id__in=ids).values_list("id", "state", "workflow_id")
    kept = {
        id for id, state, workflow in rows if state in states and (workflow_ids is None or workflow in workflow_ids)
    }
    return [id for id in ids if id in kept]


def order_summaries(who: Principal, ids: Sequence[int]) -> list[Order]:
    """Like `orders_by_id`, but also with each version's number."""
    return with_origins_marked(who, in_order(_with_names(_orders(who)), ids))


def order_variables(who: Principal, order: Order) -> dict[str, str]:
    """Returns the variables as people may see them, with any secret in them masked."""
    if variables := visible(who, Variables.objects.filter(order_id=order.id), "order__workflow_id").first():
        return all_masked(variables.values)
    raise no_such_order(order.id)


@dataclass
class OrderDetails:
    """An order with what belongs to it. It has the order's own attributes too."""

    order: Order
    child_ids: list[int]
    variable_values: dict[str, str]
    last_runs: list[Run]
    holds_up: list[str]
    resume_by: datetime | None

    def __getattr__(self, name: str) -> Any:
        return getattr(self.order, name)


def order_details(who: Principal, number: int) -> OrderDetails:
    from .plan import costs_of  # The forecast is slow to import, and a command that lists orders does not need it.

    order = get_order(who, number)
    children = _orders(who).filter(parent_id=number).order_by("id").values_list("id", flat=True)
    variables, cost = order_variables(who, order), costs_of(who, [order]).get(order.id)
    holds_up, resume_by = (cost.holds_up, cost.resume_by) if cost else ([], None)
    return OrderDetails(order, list(children), variables, _last_run_of_each_step(order), holds_up, resume_by)


def _last_run_of_each_step(order: Order) -> list[Run]:
    """Returns them in the order of the steps, without recovery jobs."""
    own = Run.objects.filter(order_id=order.id, recovery=False)
    newest = own.values("step").annotate(last=Max("id")).values("last")
    runs, nodes = without_large_columns(Run.objects.filter(id__in=newest)).order_by("id"), order.graph.nodes
    # Runs of steps that the order's present version lacks come first.
    return sorted(runs, key=lambda run: nodes[run.step].number if run.step in nodes else -1)


def _history_of(who: Principal, order_id: int) -> QuerySet[HistoryLine]:
    return visible(who, HistoryLine.objects.filter(order_id=order_id), "order__workflow_id")


def last_action(who: Principal, order_id: int) -> HistoryLine | None:
    """Returns the newest line of the order's history that a person or a rule caused."""
    return _history_of(who, order_id).exclude(actor="").order_by("-id").first()


def skipped_steps(who: Principal, order_ids: Collection[int]) -> dict[tuple[int, str], datetime]:
    """Returns when an operator last skipped a step, by the order's id and the step's key."""
    lines = visible(who, HistoryLine.objects.filter(order_id__in=order_ids, kind="skipped"), "order__workflow_id")
    return {
        (line.order_id, line.entry.step): line.at for line in lines.order_by("id") if isinstance(line.entry, Skipped)
    }


def order_history(who: Principal, order: Order, last: int | None = None) -> list[HistoryLine]:
    """Returns the order's history, oldest first. With `last`, only so many of the stored lines are read.

    The first and final lines come from the order's own columns, which saves two rows an order.
    """
    start_at = order.start_at.isoformat(timespec="seconds") if order.start_at > order.submitted_at else ""
    submitted = Submitted(order.reason, start_at, order.parent_id, order.branch)
    lines = [HistoryLine.of(submitted, at=order.submitted_at, actor=order.submitted_by)]
    lines += reversed(_history_of(who, order.id).order_by("-id")[:last])
    if order.ended_at:
        ended = Ended(order.state, order.outcome or "", order.position.message)
        lines.append(HistoryLine.of(ended, at=order.ended_at, actor=""))
    return as_seen_by(who, sorted(lines, key=lambda line: line.at))
