"""Draws a row of the plan on the time axis."""

from collections.abc import Iterable, Iterator
from datetime import datetime

from django.utils.safestring import SafeString

from orchestration.forecast import Risk
from orchestration.queries.plan import PlanLine, PlanRow, SpanKind

from ..looks import LOOKS
from .axis import HOUR, Axis
from .wording import COUNTED, DayClock, has_ended

BARS = {
    SpanKind.DONE: ("good", "Done"),
    SpanKind.FAILED: ("bad", "Failed"),
    SpanKind.RUNNING: ("busy", "Running"),
    SpanKind.EXPECTED: ("busy expected", "Expected"),
}
DOTS = {SpanKind.WAITING: "idle", SpanKind.HELD: "held"}
SPANS = {"near": "Around now", "day": "The whole day"}
BEFORE_NOW, AFTER_NOW = HOUR, 2 * HOUR
# Where the marks of several starts fall together, the one with the highest number shows.
URGENCY = {state: -place for place, state in enumerate([*COUNTED, "finished"])}


def axis_for(lines: list[PlanLine], opened: Iterable[PlanRow], span: str, at: DayClock) -> Axis:
    """By default the axis fits the rows. A folded row counts only by itself, or a poller would make it a whole day."""
    now, plan = at.now.timestamp(), at.plan
    if span == "near":
        return Axis.covering([now - BEFORE_NOW, now + AFTER_NOW], now, at.zone)
    rows = [*(line.row for line in lines if line.total == 1), *opened]
    moments = [moment for row in rows for moment in _moments_of(row)]
    moments += [line.row.deadline for line in lines if line.row.deadline]
    moments = moments or [tick.at for line in lines for tick in line.ticks]
    if span == "day" or not moments:
        moments += [plan.begins, plan.ends]
    return Axis.covering(map(datetime.timestamp, moments), now, at.zone)


def _moments_of(row: PlanRow) -> Iterator[datetime]:
    yield from filter(None, [row.planned_start, row.expected_end, row.deadline])
    for span in row.spans:
        yield from (span.begin, span.end)


def lane_of_row(row: PlanRow, axis: Axis, at: DayClock) -> SafeString:
    shapes = []
    for span in sorted(row.spans, key=lambda span: (span.kind in BARS, span.kind is SpanKind.FAILED)):
        begin, end = span.begin.timestamp(), span.end.timestamp()
        if span.kind in DOTS:
            shapes.append(axis.dots(DOTS[span.kind], begin, end))
        else:
            classes, word = BARS[span.kind]
            shapes.append(axis.bar(classes, begin, end, f"{word} {at(span.begin)} to {at(span.end)}"))
    has_a_bar = any(span.kind in BARS for span in row.spans)
    if row.planned_start and not has_a_bar:
        tone = "bad" if row.missed else "idle"
        shapes.append(axis.sign("ring", tone, row.planned_start.timestamp(), f"Planned for {at(row.planned_start)}"))
    if row.resume_by and row.resume_by > at.now:
        shapes.insert(0, axis.dots("bad", at.now.timestamp(), row.resume_by.timestamp()))
        shapes.append(axis.sign("limit", "bad", row.resume_by.timestamp(), f"Resume by {at(row.resume_by)}"))
    return _lane([*shapes, _deadline(row, axis, at)])


def lane_of_many(line: PlanLine, axis: Axis, at: DayClock) -> SafeString:
    ticks = sorted(line.ticks, key=lambda tick: URGENCY[tick.state])
    marks = axis.marks((tick.at.timestamp(), LOOKS[tick.state].tone) for tick in ticks)
    return _lane([marks, _deadline(line.row, axis, at)])


def _deadline(row: PlanRow, axis: Axis, at: DayClock) -> str:
    if not row.deadline:
        return ""
    if row.risk in (Risk.AT_RISK, Risk.LATE):
        tone = "bad"
    elif has_ended(row):
        tone = "good" if row.outcome == "successful" else "bad"
    else:
        tone = "warn" if row.at_best else "idle"
    return axis.sign("diamond", tone, row.deadline.timestamp(), f"Deadline {at(row.deadline)}")


def _lane(shapes: list[str]) -> SafeString:
    """Screen readers skip the drawing, since the row's words say the same."""
    return SafeString(f'<svg aria-hidden="true"><use href="#gridlines"/>{"".join(shapes)}</svg>')
