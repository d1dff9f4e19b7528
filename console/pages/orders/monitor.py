"""The monitor: counts that are also the filters, the largest cause of failure, and the orders."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render

from orchestration.db import sql, time
from orchestration.engine.states import FINAL, LEGAL, OrderState
from orchestration.models import Order
from orchestration.queries import errors

from .. import charts, paging, params
from ..context import Frame, frame_of
from ..errors.watchers import watchers
from ..sharing import Shared
from ..workstations import look_of, slots_in_use
from .rows import rows_of
from .selection import URGENCY, Selection

MOST_SUGGESTIONS = 5
_all_causes = Shared(errors.groups)


@dataclass(slots=True)
class Filter:
    link: str
    name: str
    count: str
    chosen: bool
    look: str = ""


def monitor(request: HttpRequest) -> HttpResponse:
    frame, chosen = frame_of(request), Selection(request)
    causes = _causes(chosen, frame) if not chosen.narrowed and chosen.state in ("", OrderState.FAILED) else []
    page = chosen.overview(causes) if chosen.is_overview else chosen.page()
    ids, waiting = paging.hold(page.ids, params.held_rows(request))
    context = {
        "chosen": chosen,
        "page": page,
        "rows": rows_of(ids, chosen.catalogue, frame.workstations),
        "waiting": waiting,
        "states": _states(chosen, frame),
        "folders": _folders(chosen),
        "workstations": _workstations(chosen, frame),
        "periods": paging.PERIODS,
        "bulk": [action for action in ("resume", "suspend", "cancel") if LEGAL[action].intersection(chosen.states)],
        "more_links": _more_links(chosen),
    }
    if causes:
        others = chosen.counts[OrderState.FAILED] - causes[0].count if len(causes) > 1 else 0
        context |= {"largest": causes[0], "spark": charts.sparks(causes[:1])[0], "others": others}
        context["watcher"] = watchers([causes[0].newest], fresh=not frame.polling)[0]
    return render(request, "orders/monitor.html", context | (_suggestions(chosen, frame) if chosen.q else {}))


def search(request: HttpRequest) -> HttpResponse:
    """An order's id leads straight to it; any other text to the monitor."""
    if (number := params.number(request, "q")) and Order.objects.filter(id=number).exists():
        return redirect(f"/orders/{number}/")
    return redirect(params.link("/", state="all", q=params.text(request, "q")))


def _causes(chosen: Selection, frame: Frame) -> list[errors.Group]:
    """Those of the chosen workflows, the largest first."""
    if not chosen.counts[OrderState.FAILED]:
        return []
    found = _all_causes.get(fresh=not frame.polling)
    return [each for each in found if chosen.workflows is None or each.newest.workflow_id in chosen.workflows]


def _states(chosen: Selection, frame: Frame) -> list[Filter]:
    counts, today = chosen.counts, _ended_today(chosen, frame)
    opened = Filter(chosen.link(state=""), "Open", f"{sum(counts[each] for each in URGENCY):,}", not chosen.state)
    everything = Filter(chosen.link(state="all"), "All", f"{counts.total():,}", chosen.state == "all")
    shown = {each: f"today {today[each]:,}" if each in FINAL else f"{counts[each]:,}" for each in OrderState}
    each_state = [Filter(chosen.link(state=each), "", shown[each], chosen.state == each, each) for each in OrderState]
    return [opened, *each_state, everything]


def _ended_today(chosen: Selection, frame: Frame) -> Counter[str]:
    midnight = time.now().astimezone(frame.zone).replace(hour=0, minute=0, second=0, microsecond=0)
    only = "" if chosen.workflows is None else "AND workflow_id IN {ids}"
    rows = sql.query(
        f"""SELECT name, CAST(sum(count) AS bigint) FROM orchestration_ordercount
            WHERE hour >= {int(midnight.timestamp() // 3600)} {only} GROUP BY name""",
        *([] if chosen.workflows is None else [chosen.workflows]),
    )
    found = Counter(dict(rows))
    return Counter(finished=found["successful"] + found["unsuccessful"], cancelled=found["cancelled"])


def _folders(chosen: Selection) -> list[Filter]:
    """A second click on the chosen one lets go of it."""
    return [
        Filter(
            chosen.link(folder=each.path.rpartition("/")[0] if here else each.path, workflow=""),
            each.name,
            f"{each.size:,}",
            here,
            f"depth-{each.depth}",
        )
        for each in chosen.catalogue.folders(chosen.catalogue.by_workflow(chosen.states), chosen.folder)
        for here in [each.path == chosen.folder]
    ]


def _workstations(chosen: Selection, frame: Frame) -> list[Filter]:
    used = slots_in_use()
    return [
        Filter(
            chosen.link(workstation="" if here else each.name),
            each.name,
            f"{used[each.name]} / {each.slots}",
            here,
            "" if each.takes_work else look_of(each),
        )
        for each in frame.workstations
        for here in [each.name == chosen.workstation]
        if each.state != each.State.STOPPED
    ]


def _more_links(chosen: Selection) -> list[Filter]:
    """An overview shows a share of each state, and leads to the rest."""
    if not chosen.is_overview or (chosen.total or 0) <= paging.PAGE:
        return []
    counts = chosen.counts
    return [Filter(chosen.link(state=each), each, f"{counts[each]:,}", False) for each in URGENCY if counts[each]]


def _suggestions(chosen: Selection, frame: Frame) -> dict[str, Any]:
    """Workflows and causes that match a search, however old their orders are."""
    causes = [each for each in _causes(chosen, frame) if chosen.q.casefold() in each.newest.text.casefold()]
    workflows = [each.name for each in chosen.catalogue.containing(chosen.q) if not each.retired]
    return {"found_causes": causes[:MOST_SUGGESTIONS], "found_workflows": workflows[:MOST_SUGGESTIONS]}
