"""An order's page."""

from typing import Any

from django.db.models import Case, When
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from console.accounts.access import signed_in
from notifications.feed import mail_sentence
from orchestration.engine.states import FAILED_RUN, OrderState
from orchestration.models import Order, Run
from orchestration.operations.runs import holding
from orchestration.queries import logs
from orchestration.queries.indexes import lane_of
from orchestration.queries.orders import history, order_numbered

from .. import params
from ..catalogue import Catalogue
from ..context import frame_of
from ..errors.watchers import Watcher, watchers
from ..looks import order_look
from ..runs.terminal import shown
from .diagram import MOST_COUNTED, Diagram
from .rows import place_of, rows_of
from .story import story
from .surroundings import Surroundings
from .timeline import timeline
from .why import why

MOST_RUNS, MOST_CHILDREN, MOST_VARIABLES, TAIL = 40, 15, 200, 8
MOST_LINES, ALL_LINES = 30, 1000  # of the history


def detail(request: HttpRequest, number: int) -> HttpResponse:
    order, catalogue, workstations = order_numbered(number), Catalogue(), frame_of(request).workstations
    state, can_operate = order.position, signed_in(request).can_operate
    newest = list(lane_of(Run.objects.defer("stack", "context", "active"), "order_id", order.id)[: MOST_RUNS + 1])
    runs, whole = newest[:MOST_RUNS][::-1], len(newest) <= MOST_RUNS
    held = holding(order.id, runs) if (can_operate or state.broken) and not order.ended_at else set()
    stuck = next((run for run in reversed(runs) if run.id in held), None)
    children = _children(order)
    diagram = Diagram(order.graph, params.text(request, "step") or (state.failure.step if state.failure else state.at))
    diagram.paint(order, can_operate and "resume" in order.actions)
    diagram.count(children)
    headline, aside = story(order, runs, stuck)
    most_lines = ALL_LINES if "history" in request.GET else MOST_LINES
    lines = history(order, last=most_lines)
    context = {
        "order": order,
        "look": order_look(order.state, order.outcome),
        "place": place_of(order),
        "version": order.version.number,
        "outdated": order.version_id != order.workflow.version_id,
        "headline": headline,
        "aside": aside,
        "why": why(order, Surroundings([order], catalogue, workstations)),
        "diagram": diagram,
        "timeline": timeline(runs, whole),
        "whole": whole,
        "holding": held if can_operate else set(),
        "confirmable": stuck if len(held) == 1 else None,
        "watcher": _watcher(request, order),
        "rows": rows_of(children[:MOST_CHILDREN], catalogue, workstations),
        "more_children": len(children) > MOST_CHILDREN,
        "variables": list(order.variables.values.items())[:MOST_VARIABLES],
        "checkpoint": next((run for run in reversed(runs) if run.checkpoint is not None), None),
        "history": lines,
        "more_history": most_lines == MOST_LINES and len(lines) > MOST_LINES + bool(order.ended_at),
    }
    return render(request, "orders/detail.html", context | _telling_run(order, runs, stuck))


def variables(request: HttpRequest, number: int) -> HttpResponse:
    text = "".join(f"{name}={value}\n" for name, value in order_numbered(number).variables.values.items())
    return HttpResponse(text, content_type="text/plain; charset=utf-8")


def _children(order: Order) -> list[int]:
    """Those that need a person first."""
    urgency = Case(*(When(state=state.value, then=place) for place, state in enumerate(OrderState)))
    return list(order.children.order_by(urgency, "-id").values_list("id", flat=True)[: MOST_COUNTED + 1])


def _watcher(request: HttpRequest, order: Order) -> Watcher | None:
    entries = list(order.errors.select_related("workflow")[:1]) if order.state == OrderState.FAILED else []
    return next(iter(watchers(entries, fresh=not frame_of(request).polling)), None)


def _telling_run(order: Order, runs: list[Run], stuck: Run | None) -> dict[str, Any]:
    """The run whose log says most: the one that failed, or else the one that runs."""
    failure, last = order.position.failure, runs[-1] if runs else None
    run = next((each for each in reversed(runs) if each.state == "running"), None)
    if failure and failure.run:
        run = Run.objects.filter(id=failure.run).first()
    elif stuck and order.position.broken:
        run = stuck
    elif not run and last and last.state in FAILED_RUN and order.outcome != "successful":
        run = last
    if not run:
        return {}
    failed = run.state in FAILED_RUN
    return {
        "run": run,
        "lines": shown(logs.lines_before(run.id, TAIL)),
        "mail": mail_sentence(order.id) if failed else "",
        "mail_job": run.job if failed and run.job in order.workflow.graph.workflow.jobs else "",
    }
