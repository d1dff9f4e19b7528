"""Puts a row of the plan into words: why it stands where it does, and what comes next."""

from collections import Counter
from dataclasses import dataclass
from datetime import datetime, timedelta
from html import escape
from zoneinfo import ZoneInfo

from orchestration.forecast import Reason, Risk
from orchestration.queries.plan import Awaited, DayPlan, PlanRow
from orchestration.wording import counted

from ..orders.why import Why
from ..params import workflow_link
from ..times import clock

# A time that lies further outside the business day is shown with its date.
BEYOND_THE_DAY = timedelta(hours=6)
# These name the starts of a folded row by their state, the most urgent first.
COUNTED = {
    "failed": "failed",
    "unsuccessful": "ended badly",
    "missed": "missed",
    "suspended": "suspended",
    "running": "running",
    "waiting": "waiting",
    "cancelled": "cancelled",
    "skipped": "skipped",
    "pending": "pending",
    "planned": "to come",
}
# An awaited order's state is worded like this, and the one that most needs a person comes first.
AWAITED = {
    "failed": "has failed",
    "suspended": "is suspended",
    "waiting": "waits too",
    "running": "is running",
    "pending": "has yet to start",
    "planned": "has yet to start",
}
TROUBLE = ("failed", "unsuccessful", "missed")


@dataclass(frozen=True)
class DayClock:
    """Shows the times of one plan in the viewer's zone."""

    plan: DayPlan
    zone: ZoneInfo
    now: datetime

    def __call__(self, moment: datetime) -> str:
        is_of_the_day = self.plan.begins - BEYOND_THE_DAY <= moment <= self.plan.ends + BEYOND_THE_DAY
        return f"{moment.astimezone(self.zone):%H:%M}" if is_of_the_day else clock(moment, self.zone)


def length(span: timedelta) -> str:
    """Returns a text such as `40 seconds`, `20 minutes` or `3 hours 5 minutes`."""
    seconds = round(abs(span.total_seconds()))
    if seconds < 90:
        return counted(seconds, "second")
    hours, minutes = divmod(round(seconds / 60), 60)
    if hours < 2:
        return counted(hours * 60 + minutes, "minute")
    if hours < 48:
        return counted(hours, "hour") + (f" {counted(minutes, 'minute')}" if minutes else "")
    return counted(hours // 24, "day")


def state_of(row: PlanRow) -> str:
    """Returns a key of `PlanLine.counts`."""
    if row.missed:
        return "missed"
    return "unsuccessful" if (row.state, row.outcome) == ("finished", "failed") else row.state


def has_ended(row: PlanRow) -> bool:
    return row.state in ("finished", "cancelled")


def about_start(row: PlanRow, at: DayClock) -> Why:
    """Explains a start that has no order."""
    when = f" {at(row.planned_start)}" if row.planned_start else ""
    if row.state == "skipped":
        return Why(f"Its start{when and ' at'}{when} was skipped")
    if row.missed:
        return Why(f"No order was made{when and ' at'}{when}")
    if row.disabled:
        return Why(f"Gets no order{when and ' at'}{when}, since its workflow is disabled")
    names = list(dict.fromkeys(each.workflow or "another workflow" for each in row.waits_for))
    awaited = " and ".join(names) if len(names) < 3 else f"{names[0]} and {len(names) - 1:,} more"
    if not when:
        return Why(f"Starts after {awaited}" if awaited else "Starts when its trigger fires")
    return Why(f"Starts{when}" + (f", and waits for {awaited}" if awaited else ""))


def about_awaited(awaited: list[Awaited], count: int) -> Why | None:
    """Names one of the `count` workflows that an order waits for. Returns None if they have just ended."""
    first = next((each for state in AWAITED for each in awaited if each.state == state), None)
    if not first:
        return None
    link = f"/orders/{first.order}/" if first.order else workflow_link(first.workflow)
    more = f", and {count - 1:,} more" if count > 1 else ""
    return Why("Waits for", link=link, link_text=f"{first.workflow}, which {AWAITED[first.state]}{more}")


def about_success(row: PlanRow, at: DayClock) -> Why:
    if not row.expected_end:
        return Why("Ended")
    took = f", after {length(row.expected_end - row.expected_start)}" if row.expected_start else ""
    return Why(f"Ended {at(row.expected_end)}{took}")


def outlook(row: PlanRow, at: DayClock) -> str:
    """Returns HTML that says when the row ends, and how that stands to its deadline."""
    if row.state == "skipped" or row.missed or row.disabled:
        return ""
    if has_ended(row):
        return _result(row, at)
    arrival = f"usually there by {at(row.usual_arrival)}" if row.usual_arrival else ""
    words = escape(" · ".join(filter(None, [arrival, _expected_end(row, at)])))
    if row.deadline and row.deadline <= at.now:
        return _alarm("Late:", f"was due {at(row.deadline)}" + (f" · {words}" if words else ""))
    if row.deadline and row.risk is Risk.AT_RISK:
        return _alarm("At risk:", f"due {at(row.deadline)}" + (f" · {words}" if words else ""))
    due = f"due {at(row.deadline)}" if row.deadline else ""
    words = " · ".join(filter(None, [words, due or _latest_start(row, at)]))
    return f'<span class="soft">{words[:1].upper()}{words[1:]}</span>' if words else ""


def _latest_start(row: PlanRow, at: DayClock) -> str:
    """This matters where nobody knows when the row will start, or where a person can let it."""
    if not row.latest_start or (row.expected_end and not (row.held or row.usual_arrival)):
        return ""
    return f"{'must start' if row.latest_start > at.now else 'should have started'} by {at(row.latest_start)}"


def _alarm(word: str, html: str) -> str:
    return f'<span class="bad ink"><b>{word}</b> {html}</span>'


def _result(row: PlanRow, at: DayClock) -> str:
    if not (row.deadline and row.expected_end and row.outcome == "successful"):
        return ""
    margin, due = length(row.deadline - row.expected_end), at(row.deadline)
    if row.expected_end > row.deadline:
        return _alarm("Late:", f"missed {due} by {margin}")
    return f'<span class="soft">Met {due} with {margin} to spare</span>'


def _expected_end(row: PlanRow, at: DayClock) -> str:
    if not row.expected_end:
        return f"ends {at(row.earliest_end)} at best" if row.earliest_end else ""
    end, blame = at(row.expected_end), row.blame
    if not row.at_best:
        return f"ends about {end}"
    if blame and blame.workflow and blame.reason in (Reason.FAILED, Reason.SUSPENDED):
        return f"ends {end} if {'resumed' if blame.workflow == row.workflow else f'{blame.workflow} resumes'} now"
    return f"ends {end} at best"


def about_many(counts: Counter[str]) -> list[tuple[str, str]]:
    """Returns each state of a folded row's starts, with words such as `3 failed`."""
    return [(state, f"{counts[state]:,} {words}") for state, words in COUNTED.items() if counts[state]]
