"""What a failure costs, and how an order stands with its deadline, in words and in the viewer's zone."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import NamedTuple
from zoneinfo import ZoneInfo

from django.template.defaultfilters import pluralize
from django.utils.html import format_html
from django.utils.safestring import SafeString

from orchestration.db import time
from orchestration.forecast import Risk
from orchestration.queries.plan import Cost, Deadline, PlanRow

from .looks import Look
from .times import clock

# Within this span from now, a time of day cannot be mistaken for that of another day.
NEAR = timedelta(hours=12)
# A failure turns red once so little time is left.
SOON = timedelta(minutes=15)
RISK_LOOKS = {Risk.AT_RISK: Look("At risk", "warn", "alert"), Risk.LATE: Look("Late", "bad", "alert")}


@dataclass(frozen=True, slots=True)
class CostWords:
    demand: str  # Such as "Resume by 04:35".
    consequence: str  # Such as "or pay/salaries misses 07:00".
    holds_up: str  # Such as "It holds up 2 workflows".
    tone: str


def near_clock(moment: datetime, zone: ZoneInfo) -> str:
    """At 23:00, the coming 04:35 needs no date."""
    return f"{moment.astimezone(zone):%H:%M}" if abs(moment - time.now()) < NEAR else clock(moment, zone)


def name_of_deadline(deadline: Deadline) -> str:
    name = deadline.workflow or "another workflow"
    return f"the wait of {name}" if deadline.of_wait else name


def cost_words(cost: Cost, zone: ZoneInfo) -> CostWords:
    count, now = len(cost.holds_up), time.now()
    held_up = cost.holds_up[0] if count == 1 else f"{count:,} workflow{pluralize(count)}"
    holds_up = f"It holds up {held_up}" if count else ""
    if not cost.deadline:
        return CostWords("", "", holds_up, "idle")
    is_own = cost.deadline.order == cost.order and not cost.deadline.of_wait
    name, due = "it" if is_own else name_of_deadline(cost.deadline), near_clock(cost.deadline.at, zone)
    if cost.deadline.at <= now:
        return CostWords("Resume now", f"as {name} has missed {due}", holds_up, "bad")
    if not cost.resume_by:
        return CostWords("Resume soon", f"as {name} is due by {due}", holds_up, "warn")
    if cost.resume_by <= now:
        return CostWords("Resume now", f"though {name} will miss {due} even so", holds_up, "bad")
    tone = "bad" if cost.resume_by - now < SOON else "warn"
    return CostWords(f"Resume by {near_clock(cost.resume_by, zone)}", f"or {name} misses {due}", holds_up, tone)


def cost_html(cost: Cost, zone: ZoneInfo) -> SafeString:
    words = cost_words(cost, zone)
    if words.demand:
        return format_html('<b class="{} ink">{}</b>, {}', words.tone, words.demand, words.consequence)
    return format_html('<span class="soft">{}</span>', words.holds_up)


def risk_html(row: PlanRow, zone: ZoneInfo) -> SafeString:
    """Names the deadline that an open order has missed or is likely to miss, be it its own or one after it."""
    if row.risk not in (Risk.AT_RISK, Risk.LATE):
        return SafeString("")
    goal = row.leads_to
    is_own_that_matters = row.deadline and (row.deadline <= time.now() or not goal or goal.at == row.deadline)
    if row.deadline and is_own_that_matters:
        words = f"{'was due' if row.risk is Risk.LATE else 'due'} {near_clock(row.deadline, zone)}"
        if row.expected_end and not row.at_best:
            words += f" · ends about {near_clock(row.expected_end, zone)}"
        elif end := row.expected_end or row.earliest_end:
            words += f" · ends {near_clock(end, zone)} at best"
    elif goal:
        name = "its wait" if goal.order == row.order else name_of_deadline(goal)
        words = f"{name} {'was' if row.risk is Risk.LATE else 'is'} due {near_clock(goal.at, zone)}"
    else:
        return SafeString("")
    look = RISK_LOOKS[row.risk]
    return format_html('<b class="{} ink">{}:</b> {}', look.tone, look.word, words)


class Urgency(NamedTuple):
    html: SafeString = SafeString("")
    tone: str = ""  # This is empty unless a deadline is in danger.


def urgency_of(cost: Cost | None, row: PlanRow | None, zone: ZoneInfo) -> Urgency:
    """Returns the one line about deadlines that an order's row has room for."""
    if cost and cost.deadline:
        return Urgency(cost_html(cost, zone), cost_words(cost, zone).tone)
    if row and row.risk and (html := risk_html(row, zone)):
        return Urgency(html, RISK_LOOKS[row.risk].tone)
    return Urgency(cost_html(cost, zone)) if cost else Urgency()
