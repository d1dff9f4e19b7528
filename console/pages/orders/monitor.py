"""The monitor: counts that are also the filters, the largest cause of failure, and the orders."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render

from console.accounts.access import principal_of
from orchestration.db import time
from orchestration.engine.states import OrderState
from orchestration.queries.approvals import waiting_for
from orchestration.queries.counts import ended_since
from orchestration.queries.errors import Cause, largest_causes
from orchestration.queries.notes import newest_cause_notes
from orchestration.queries.order_list import ALL_STATES, FINAL_STATES, OPEN_STATES
from orchestration.queries.orders import order_exists
from orchestration.queries.paging import PAGE_SIZE
from orchestration.queries.plan import costs_of_causes, upcoming_starts
from orchestration.queries.rules import watchers
from orchestration.queries.workstations import slots_in_use

from .. import charts, params
from ..action_buttons import bulk_actions
from ..context import Frame, frame_of
from ..costs import cost_html
from ..folders import folder_tree
from ..looks import workstation_look
from .rows import rows_of
from .selection import Selection

MOST_APPROVALS = 5
MOST_SUGGESTIONS = 5


@dataclass(slots=True)
class FilterLink:
    link: str
    name: str
    count: str
    chosen: bool
    look: str = ""


def monitor(request: HttpRequest) -> HttpResponse:
    frame, chosen = frame_of(request), Selection(request)
    orders = chosen.orders
    shows_cause = not (chosen.q or orders.needs_scan) and chosen.state in ([], [OrderState.FAILED])
    causes = _causes(chosen, frame) if shows_cause else []
    page = chosen.overview(causes) if chosen.is_overview else chosen.page()
    ids, waiting = params.rows_to_show(request, chosen.most_urgent_first(page.items))
    context = {
        "chosen": chosen,
        "page": page,
        "rows": rows_of(ids, orders.index, frame),
        "waiting": waiting,
        "states": _states(chosen, frame),
        "upcoming": None if chosen.is_filtered else upcoming_starts(frame.who),
        "folders": _folders(chosen),
        "workstations": _workstations(chosen, frame),
        "periods": params.PERIODS,
        "workflow_names": orders.index.names,
        "any_orders": bool(orders.index.counts.counts),
        "bulk": bulk_actions(frame.who, orders.states),
        "more_links": _more_links(chosen),
    }
    context["approvals"], context["approvals_in_all"] = waiting_for(frame.who, MOST_APPROVALS)
    if causes:
        others = orders.counts.by_state()[OrderState.FAILED] - causes[0].count if len(causes) > 1 else 0
        context |= {"largest": causes[0], "spark": charts.sparks(frame.who, causes[:1])[0], "others": others}
        (context["cause_note"],) = newest_cause_notes(frame.who, causes[:1])
        cost = costs_of_causes(frame.who).get(causes[0].signature)
        context["cost"] = cost_html(cost, frame.zone) if cost else ""
        context["watcher"] = watchers(frame.who, [causes[0].newest], fresh=not frame.polling)[0]
    return render(request, "orders/monitor.html", context | (_suggestions(chosen, frame) if chosen.q else {}))


def search(request: HttpRequest) -> HttpResponse:
    """An order's id leads straight to that order, and any other text to the monitor."""
    if (number := params.number(request, "q")) and order_exists(principal_of(request), number):
        return redirect(f"/orders/{number}/")
    return redirect(params.link("/", state="all", q=params.text(request, "q")))


def _causes(chosen: Selection, frame: Frame) -> list[Cause]:
    """Returns the causes in the selected workflows, the largest first."""
    selected = chosen.orders.workflow_ids
    if not chosen.orders.index.counts.by_state(selected)[OrderState.FAILED]:
        return []
    found = sorted(largest_causes(frame.who, fresh=not frame.polling), key=lambda cause: -cause.count)
    return [each for each in found if selected is None or each.newest.workflow_id in selected]


def _states(chosen: Selection, frame: Frame) -> list[FilterLink]:
    counts = chosen.orders.counts
    by_state = counts.by_state()

    def count_of(states: Collection[str]) -> str:
        more = "+" if any(state in counts.incomplete for state in states) else ""
        return f"{sum(by_state[state] for state in states):,}{more}"

    shown = {state: count_of([state]) for state in ALL_STATES}
    if not chosen.orders.needs_scan:
        midnight = time.now().astimezone(frame.zone).replace(hour=0, minute=0, second=0, microsecond=0)
        today = ended_since(frame.who, midnight, chosen.orders.workflow_ids)
        shown |= {state: f"today {today[state]:,}" for state in FINAL_STATES}
    return [
        FilterLink(chosen.link(state=""), "Open", count_of(OPEN_STATES), not chosen.state),
        *(FilterLink(chosen.link(state=each), "", shown[each], each in chosen.state, each) for each in ALL_STATES),
        FilterLink(chosen.link(state="all"), "All", count_of(ALL_STATES), "all" in chosen.state),
    ]


def _folders(chosen: Selection) -> list[FilterLink]:
    """A second click on the chosen folder leads to its parent."""
    orders = chosen.orders
    # Without a search, the folders beside the chosen one keep their counts.
    counts = orders.counts if chosen.q or orders.needs_scan else orders.index.counts
    more = "+" if any(state in counts.incomplete for state in orders.states) else ""
    links = []
    for folder in folder_tree(orders.index, counts.by_workflow(orders.states), next(iter(chosen.folder), "")):
        is_chosen = folder.path in chosen.folder
        link = chosen.link(folder=folder.path.rpartition("/")[0] if is_chosen else folder.path, workflow="")
        links.append(FilterLink(link, folder.name, f"{folder.size:,}{more}", is_chosen, f"depth-{folder.depth}"))
    return links


def _workstations(chosen: Selection, frame: Frame) -> list[FilterLink]:
    used, links = slots_in_use(frame.who), []
    for each in frame.workstations:
        if each.state != each.State.STOPPED:
            is_chosen = each.name in chosen.workstation
            link = chosen.link(workstation="" if is_chosen else each.name)
            look = "" if each.takes_work else workstation_look(each)
            links.append(FilterLink(link, each.name, f"{used[each.name]} / {each.slots}", is_chosen, look))
    return links


def _more_links(chosen: Selection) -> list[FilterLink]:
    """The overview shows a share of each state, and these links lead to the rest."""
    if not chosen.is_overview or (chosen.total or 0) <= PAGE_SIZE:
        return []
    counts = chosen.orders.counts.by_state()
    return [
        FilterLink(chosen.link(state=each), each, f"{counts[each]:,}", False) for each in OPEN_STATES if counts[each]
    ]


def _suggestions(chosen: Selection, frame: Frame) -> dict[str, Any]:
    """Returns the workflows and causes that match a search, however old their orders are."""
    causes = [each for each in _causes(chosen, frame) if chosen.q.casefold() in each.newest.text.casefold()]
    workflows = [each.name for each in chosen.orders.index.search(chosen.q) if not each.retired]
    return {"found_causes": causes[:MOST_SUGGESTIONS], "found_workflows": workflows[:MOST_SUGGESTIONS]}
