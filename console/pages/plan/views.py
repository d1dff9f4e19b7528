"""The Plan page, and the same plan as a report for paper."""

from dataclasses import dataclass, replace
from datetime import timedelta
from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from orchestration.db import time
from orchestration.forecast import Risk
from orchestration.language.dates import FIRST_DAY, LAST_DAY
from orchestration.principal import Right
from orchestration.queries.backfills import list_backfills
from orchestration.queries.day_log import day_log
from orchestration.queries.paging import LARGEST_PAGE, PageRequest
from orchestration.queries.plan import DayPlan, PlanFilter, PlanGroup, PlanLine, PlanRow, day_plan, list_rows

from .. import params
from ..context import Frame, frame_of
from ..costs import RISK_LOOKS, name_of_deadline
from .cards import cards_of, orders_on_cards, progress_of, shares_of
from .lanes import SPANS, axis_for
from .rows import Row, RowWriter, key_of
from .wording import DayClock

VIEWS = {"look": "Needs a look", "all": "Everything"}
# An opened row lists this many of its starts at a time.
STARTS_SHOWN = 12
MOST_BACKFILLS, MOST_LOG_LINES = 3, 200
PAST_STATES = ("finished", "unsuccessful", "cancelled", "missed")


@dataclass
class Opened:
    """The starts that show below a folded row."""

    line: PlanLine
    first: int  # This is the position of the first one among all the workflow's starts.
    starts: list[PlanRow]

    @property
    def last(self) -> int:
        return self.first + len(self.starts)

    @property
    def earlier(self) -> int:
        return max(self.first - STARTS_SHOWN, 0)


@dataclass
class Line:
    row: Row
    is_folded: bool
    starts: list[Row]  # These show while a folded row is open.


@dataclass
class Group:
    key: str
    workflow: str  # This and `due` are empty for the rows that lead to no deadline.
    due: str
    lines: list[Line]
    risk: str = ""  # This is "At risk" or "Late" if the deadline is in danger.


def plan(request: HttpRequest) -> HttpResponse:
    frame = frame_of(request)
    day, view = _chosen_plan(request, frame)
    waiting = _hold_rows_still(day, request.headers.get("X-Rows", ""))
    opened = _opened(request, frame, day)
    context = _context(frame, day, opened, params.choice(request, "span", SPANS)) | {
        "view": view,
        "views": VIEWS,
        "spans": SPANS,
        "waiting": waiting,
        "opened": opened,
        "previous": day.date - timedelta(days=1) if day.date > FIRST_DAY else None,
        "next_day": day.date + timedelta(days=1) if day.date < LAST_DAY else None,
        "operates": frame.who.may_somewhere(Right.OPERATE),
        "backfills": list_backfills(frame.who, PageRequest(MOST_BACKFILLS), only_open=True),
    }
    return render(request, "plan/plan.html", context)


def report(request: HttpRequest) -> HttpResponse:
    frame, wanted = frame_of(request), _filter(request)
    day = day_plan(frame.who, wanted, PageRequest(LARGEST_PAGE))
    shown = {line.workflow for group in day.groups for line in group.lines}
    log = day_log(frame.who, day.date, shown if wanted.search or wanted.workflows else None, MOST_LOG_LINES + 1)
    context = _context(frame, day, None, params.choice(request, "span", SPANS))
    context |= {"log": log[:MOST_LOG_LINES], "log_is_cut": len(log) > MOST_LOG_LINES, "shown": len(shown)}
    made_at = f"{day.made_at.astimezone(frame.zone):%Y-%m-%d %H:%M}"
    return render(request, "plan/report.html", context | {"on_paper": True, "made_at": made_at})


def _filter(request: HttpRequest) -> PlanFilter:
    day = next((each for each in params.dates(request, "date") if FIRST_DAY <= each <= LAST_DAY), None)
    return PlanFilter(day, search=params.text(request, "q"))


def _chosen_plan(request: HttpRequest, frame: Frame) -> tuple[DayPlan, str]:
    """Unless the viewer has chosen, a plan that is longer than a page begins with what needs a look."""
    wanted, page, view = _filter(request), params.page_request(request), params.choice(request, "show", VIEWS)
    day = day_plan(frame.who, replace(wanted, needs_a_look=view == "look"), page)
    if view or page.cursor or not day.next or params.text(request, "q"):
        return day, view or "all"
    troubled = day_plan(frame.who, replace(wanted, needs_a_look=True), page)
    return (troubled, "look") if troubled.lines else (day, "all")


def _hold_rows_still(day: DayPlan, held_keys: str) -> int:
    """Puts the lines into the sequence in which the viewer has them. Returns how many new ones it has left out."""
    places = {key: place for place, key in enumerate(held_keys.split(",")) if key}
    known = [[line for line in group.lines if key_of(line.workflow) in places] for group in day.groups]
    if not any(known):
        return 0
    new = sum(len(group.lines) for group in day.groups) - sum(map(len, known))
    groups = [
        PlanGroup(group.deadline, sorted(lines, key=lambda line: places[key_of(line.workflow)]))
        for group, lines in zip(day.groups, known, strict=True)
        if lines
    ]
    day.groups = sorted(groups, key=lambda group: places[key_of(group.lines[0].workflow)])
    return new


def _opened(request: HttpRequest, frame: Frame, day: DayPlan) -> Opened | None:
    """Without a position in the URL, it shows the starts around those that are under way."""
    key = params.text(request, "open")
    lines = (line for group in day.groups for line in group.lines)
    line = next((each for each in lines if each.total > 1 and key_of(each.workflow) == key), None)
    if not line:
        return None
    first = params.number(request, "from")
    if first is None:
        first = sum(line.counts[state] for state in PAST_STATES) - STARTS_SHOWN // 3
    first = max(min(first, line.total - STARTS_SHOWN), 0)
    wanted = PlanFilter(day.date, workflows=[line.workflow])
    return Opened(line, first, list_rows(frame.who, wanted, PageRequest(STARTS_SHOWN, first), spans=True).items)


def _context(frame: Frame, day: DayPlan, opened: Opened | None, span: str) -> dict[str, Any]:
    at, summary = DayClock(day, frame.zone, time.now()), day.summary
    lines, starts = [line for group in day.groups for line in group.lines], opened.starts if opened else []
    axis = axis_for(lines, starts, span, at)
    order_ids = [*(line.row.order for line in lines), *(row.order for row in starts), *orders_on_cards(summary)]
    writer = RowWriter(frame, at, axis, order_ids)
    return {
        "day": day,
        "is_current": day.begins <= at.now < day.ends,
        "is_this_year": day.date.year == at.now.year,
        "hours": f"{at(day.begins)} to {at(day.ends)}",
        "closed_because": [] if day.calendar.is_open(day.date) else day.calendar.reasons_to_close(day.date),
        "cards": cards_of(summary, writer),
        "done": summary.counts["finished"],
        "shares": shares_of(summary.counts),
        "is_over": day.ends <= at.now,
        "progress": progress_of(summary, at),
        "axis": axis,
        "groups": [_group(group, opened, writer) for group in day.groups],
    }


def _group(group: PlanGroup, opened: Opened | None, writer: RowWriter) -> Group:
    lines = []
    for line in group.lines:
        row = writer.of_many(line) if line.total > 1 else writer.of_start(line.row, key_of(line.workflow))
        starts = opened.starts if opened and opened.line is line else []
        lines.append(Line(row, line.total > 1, [_inner_row(start, row.key, writer) for start in starts]))
    if not (deadline := group.deadline):
        return Group("none", "", "", lines)
    name = name_of_deadline(deadline)
    risks = {line.row.risk for line in group.lines if line.row.leads_to and line.row.leads_to.at == deadline.at}
    risk = next((RISK_LOOKS[each].word for each in (Risk.LATE, Risk.AT_RISK) if each in risks), "")
    return Group(key_of(f"{name} {deadline.at}"), name, writer.at(deadline.at), lines, risk)


def _inner_row(start: PlanRow, line_key: str, writer: RowWriter) -> Row:
    when = writer.at(start.planned_start) if start.planned_start else "Triggered"
    key = key_of(f"{line_key} {start.order or start.planned_start}")
    return writer.of_start(start, key, f"{when} · #{start.order}" if start.order else when)
