"""The cards above the plan: what matters most, and how far the day has come."""

from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple

from django.template.defaultfilters import pluralize
from django.utils.safestring import SafeString

from orchestration.models import Note
from orchestration.queries.plan import Cost, DaySummary, PlanRow
from orchestration.queries.runbooks import runbook_of_failure

from ..costs import cost_words
from ..looks import LOOKS
from ..params import workflow_link
from .buttons import main_button
from .rows import RowWriter, key_of
from .wording import TROUBLE, DayClock, about_many, length

MOST_CARDS = 3
SHARES = ("good", "bad", "held", "busy", "warn", "idle")
# A single failure among thousands still gets this many percent of the bar.
SMALLEST_SHARE = 1.5


@dataclass
class Card:
    key: str
    tone: str
    title: str
    link: str
    text: str
    cause_link: str = ""  # This leads to the order that is to blame.
    note: Note | None = None
    runbook: str = ""
    button: SafeString | None = None


class Share(NamedTuple):
    tone: str
    x: float
    width: float


def orders_on_cards(summary: DaySummary) -> list[int | None]:
    blamed = [row.blame.order for row in summary.at_risk if row.blame]
    return [*(cost.order for cost in summary.failures), *(row.order for row in summary.at_risk), *blamed]


def cards_of(summary: DaySummary, writer: RowWriter) -> list[Card]:
    """Failures with a deadline come first, since a person can do something about them. Each kind keeps one card."""
    urgent = [cost for cost in summary.failures if cost.deadline]
    explained = {(cost.deadline.workflow, cost.deadline.at) for cost in urgent[: MOST_CARDS - 1] if cost.deadline}
    at_risk = [row for row in summary.at_risk if (row.workflow, row.deadline) not in explained]
    cards = [_failure(cost, writer) for cost in urgent[: MOST_CARDS - bool(at_risk)]]
    cards += [_deadline(row, writer) for row in at_risk[:MOST_CARDS]]
    cards += [_failure(cost, writer) for cost in summary.failures if not cost.deadline]
    return cards[:MOST_CARDS]


def _failure(cost: Cost, writer: RowWriter) -> Card:
    words, order = cost_words(cost, writer.at.zone), writer.orders.get(cost.order)
    if words.demand:
        title = words.demand.replace("Resume", f"Resume {cost.workflow}")
        now = writer.at.now
        time_left = f"That leaves {length(cost.resume_by - now)}" if cost.resume_by and cost.resume_by > now else ""
        text = " ".join(f"{each}." for each in (words.consequence, time_left, words.holds_up) if each)
    else:
        title = f"{cost.workflow} {'is suspended' if order and order.state == 'suspended' else 'has a failure'}"
        text = f"{words.holds_up}."
    key = f"failure-{cost.order}"
    card = Card(key, "warn" if words.tone == "idle" else words.tone, title, f"/orders/{cost.order}/", text)
    if order:
        card.note, card.runbook = writer.notes.get(order.id), runbook_of_failure(order)
        card.button = main_button(writer.who, order, key)
    return card


def _deadline(row: PlanRow, writer: RowWriter) -> Card:
    assert row.deadline
    at, blame, end = writer.at, row.blame, row.expected_end or row.earliest_end
    if row.deadline <= at.now:
        title = f"{row.workflow} has missed {at(row.deadline)}"
    elif end and end > row.deadline:
        by = f"{length(end - row.deadline)}{' or more' if row.at_best or not row.expected_end else ''}"
        title = f"{row.workflow} will miss {at(row.deadline)} by {by}"
    else:
        title = f"{row.workflow} may miss {at(row.deadline)}"
    link = f"/orders/{row.order}/" if row.order else workflow_link(row.workflow)
    text = f"{blame.words[:1].upper()}{blame.words[1:]}." if blame and blame.words else ""
    card = Card(f"risk-{key_of(f'{row.workflow} {row.order} {row.planned_start}')}", "bad", title, link, text)
    if blame and blame.order and blame.order != row.order:
        card.cause_link = f"/orders/{blame.order}/"
    card.note = writer.notes.get(row.order or 0) or writer.notes.get((blame and blame.order) or 0)
    return card


def progress_of(summary: DaySummary, at: DayClock) -> str:
    """Returns a text such as `2 failed · 9 of 11 deadlines met · the day ends about 06:00`."""
    parts = [words for state, words in about_many(summary.counts) if state in TROUBLE]
    if summary.deadlines:
        deadlines = f"{summary.deadlines:,} deadline{pluralize(summary.deadlines)}"
        parts.append(f"{summary.deadlines_met:,} of {deadlines} met" if at.plan.begins <= at.now else deadlines)
    if summary.ends_at:
        parts.append(
            f"the {'last order ended' if summary.ends_at <= at.now else 'day ends about'} {at(summary.ends_at)}"
        )
    text = " · ".join(parts)
    return text[:1].upper() + text[1:]


def shares_of(counts: Counter[str]) -> list[Share]:
    by_tone = Counter[str]()
    for state, count in counts.items():
        by_tone[LOOKS[state].tone] += count
    widths = {tone: max(100 * by_tone[tone] / by_tone.total(), SMALLEST_SHARE) for tone in SHARES if by_tone[tone]}
    shares, x = [], 0.0
    for tone, width in widths.items():
        shares.append(Share(tone, round(x, 2), round(100 * width / sum(widths.values()), 2)))
        x += shares[-1].width
    return shares
