"""An order's page."""

from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from console.accounts.access import principal_of
from notifications.queries.deliveries import mail_sentence
from orchestration.engine.states import FAILED_RUN, OrderState
from orchestration.models import Order, Run
from orchestration.operations.actions import Target, names_that_fit
from orchestration.operations.runs import holding
from orchestration.principal import Principal, Right
from orchestration.queries.approvals import open_approvals
from orchestration.queries.backfills import backfill_of
from orchestration.queries.errors import entries_of_order
from orchestration.queries.families import most_urgent_children
from orchestration.queries.logs import RunLog
from orchestration.queries.notes import notes_of_orders
from orchestration.queries.order_context import OrderContext
from orchestration.queries.orders import get_order, order_history, order_variables
from orchestration.queries.plan import costs_of, rows_of_orders
from orchestration.queries.rules import Watcher, watchers
from orchestration.queries.runs import failed_last_runs, find_run, newest_runs_of_order
from orchestration.queries.workflows import WorkflowIndex

from .. import params
from ..context import frame_of
from ..costs import urgency_of
from ..looks import order_look
from ..notes import MOST_ON_A_PAGE as MOST_NOTES
from ..runs.terminal import shown
from .conditions import MOST_ON_A_PAGE, limits_of, missing_of
from .diagram import MOST_COUNTED, Diagram
from .headline import headline
from .rows import place_of, rows_of
from .timeline import timeline
from .why import why

MOST_RUNS, MOST_CHILDREN, MOST_VARIABLES, TAIL = 40, 15, 200, 8
MOST_EARLIER_FAILURES, MOST_FAILURES_ASKED = 20, 200
# The history shows this many lines at first, and this many on request.
MOST_LINES, ALL_LINES = 30, 1000


def detail(request: HttpRequest, number: int) -> HttpResponse:
    who = principal_of(request)
    order, index, workstations = get_order(who, number), WorkflowIndex(who), frame_of(request).workstations
    state, can_operate = order.position, who.may(Right.OPERATE, order.workflow_id)
    newest = newest_runs_of_order(who, order.id, MOST_RUNS + 1)
    runs, whole = newest[:MOST_RUNS][::-1], len(newest) <= MOST_RUNS
    earlier = [] if whole or order.ended_at else failed_last_runs(who, order.id, MOST_FAILURES_ASKED)
    held = holding(order.id, earlier + runs) if (can_operate or state.failed_members) and not order.ended_at else set()
    # In a large stream, a failure that holds the order up may be older than the runs that are shown.
    runs = [run for run in earlier if run.id in held and run.id < runs[0].id][:MOST_EARLIER_FAILURES] + runs
    stuck = next((run for run in reversed(runs) if run.id in held), None)
    children = most_urgent_children(who, order, MOST_COUNTED + 1)
    trouble = state.failure or next((run for run in runs if run.id in held), None)
    diagram = Diagram(order.graph, params.text(request, "step") or (trouble.step if trouble else state.at))
    diagram.paint(who, order, can_operate and "resume" in names_that_fit(Target.ORDER, order))
    diagram.count(who, order, children)
    about = OrderContext([order], index, workstations)
    missing = missing_of(order, about, MOST_ON_A_PAGE)
    diagram.mark_waits(who, order)
    what_happened, aside = headline(order, runs, stuck)
    most_lines = ALL_LINES if "history" in request.GET else MOST_LINES
    lines = order_history(who, order, last=most_lines)
    context = {
        "order": order,
        "look": order_look(order.state, order.outcome),
        "place": place_of(order),
        "version": order.version.number,
        "backfill": backfill_of(who, order),
        "outdated": order.version_id != order.workflow.version_id,
        "headline": what_happened,
        "aside": aside,
        "why": why(order, about),
        "approvals": open_approvals(who, [order])[:MOST_ON_A_PAGE],
        "missing": missing[:MOST_ON_A_PAGE],
        "more_missing": max(len(missing) - MOST_ON_A_PAGE, 0),
        "wait_limits": limits_of(order, about),
        "diagram": diagram,
        "timeline": timeline(runs, whole),
        "skipped": {box.run for box in diagram.boxes.values() if box.look == "skipped"},
        "whole": whole,
        "holding": held if can_operate else set(),
        "confirmable": stuck if len(held) == 1 else None,
        "watcher": _watcher(request, order),
        "rows": rows_of(children[:MOST_CHILDREN], index, frame_of(request)),
        "more_children": len(children) > MOST_CHILDREN,
        "variables": list(order_variables(who, order).items())[:MOST_VARIABLES],
        "checkpoint": next((run for run in reversed(runs) if run.checkpoint is not None), None),
        "notes": notes_of_orders(who, [order.id], MOST_NOTES),
        "history": lines,
        "more_history": most_lines == MOST_LINES and len(lines) > MOST_LINES + bool(order.ended_at),
    }
    context |= _featured_run(who, order, runs, stuck) | _in_the_plan(request, order)
    return render(request, "orders/detail.html", context)


def variables(request: HttpRequest, number: int) -> HttpResponse:
    who = principal_of(request)
    text = "".join(f"{name}={value}\n" for name, value in order_variables(who, get_order(who, number)).items())
    return HttpResponse(text, content_type="text/plain; charset=utf-8")


def _in_the_plan(request: HttpRequest, order: Order) -> dict[str, Any]:
    frame = frame_of(request)
    cost, planned = costs_of(frame.who, [order]).get(order.id), rows_of_orders(frame.who, [order]).get(order.id)
    urgency = urgency_of(cost if cost and cost.deadline else None, planned, frame.zone)
    return {"urgency": urgency, "planned": planned, "holds_up": cost.holds_up if cost else []}


def _watcher(request: HttpRequest, order: Order) -> Watcher | None:
    frame = frame_of(request)
    entries = entries_of_order(frame.who, order.id, 1) if order.state == OrderState.FAILED else []
    return next(iter(watchers(frame.who, entries, fresh=not frame.polling)), None)


def _featured_run(who: Principal, order: Order, runs: list[Run], stuck: Run | None) -> dict[str, Any]:
    """The page shows the end of one run's log: the run that failed, or else the one that runs."""
    failure, last = order.position.failure, runs[-1] if runs else None
    run = next((each for each in reversed(runs) if each.state == "running"), None)
    if failure and failure.run:
        run = find_run(who, failure.run)
    elif stuck and order.position.failed_members:
        run = stuck
    elif not run and last and last.state in FAILED_RUN and order.outcome != "successful":
        run = last
    if not run:
        return {}
    failed = run.state in FAILED_RUN
    return {
        "run": run,
        "lines": shown(RunLog(who, run.id).lines_before(TAIL)),
        "mail": mail_sentence(who, order.id) if failed else "",
        "mail_job": run.job if failed and run.job in order.workflow.graph.workflow.jobs else "",
    }
