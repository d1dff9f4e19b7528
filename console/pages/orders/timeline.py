"""An order's runs along one time axis."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from django.utils import timezone

from orchestration.models import Run

from ..looks import LOOKS, run_look

# A bar is at least this many percent of the axis wide.
THINNEST = 0.8


@dataclass
class Bar:
    run: Run
    look: str
    attempt: int  # This is 0 if the step ran once, or if earlier runs are not shown.
    left: float
    width: float

    @property
    def tone(self) -> str:
        return LOOKS[self.look].tone


@dataclass
class Timeline:
    bars: list[Bar]
    start: datetime
    end: datetime


def timeline(runs: Sequence[Run], whole: bool) -> Timeline | None:
    if not runs:
        return None
    now = timezone.now()
    start, end = min(run.started_at or run.created_at for run in runs), max(run.ended_at or now for run in runs)
    span = max((end - start).total_seconds(), 0.001)
    totals, seen, bars = Counter(run.step for run in runs if not run.recovery), Counter[str](), []
    for run in runs:
        seen[run.step] += not run.recovery
        attempt = seen[run.step] if whole and totals[run.step] > 1 and not run.recovery else 0
        began = run.started_at or run.created_at
        left = min((began - start).total_seconds() / span * 100, 100 - THINNEST)
        width = max(((run.ended_at or now) - began).total_seconds() / span * 100, THINNEST)
        bars.append(Bar(run, run_look(run), attempt, round(left, 1), round(width, 1)))
    return Timeline(bars, start, end)
