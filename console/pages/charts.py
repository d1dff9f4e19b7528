"""The figures behind the small charts."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

from django.core.cache import cache
from django.utils.safestring import SafeString

from orchestration.db import time
from orchestration.principal import Principal
from orchestration.queries.counts import outcomes_by_hour
from orchestration.queries.errors import Cause, counts_per_interval, entries_per_interval

from .times import rough

# A bar covers at most this many minutes, so a chart spans at most a day.
BARS, LONGEST_BAR = 30, 48
# Causes that are younger and smaller than this are drawn from their entries.
YOUNG_MINUTES, FEW_ENTRIES = 5, 1000
HEIGHT = 30
# The counts are keyed by signature, and then by the bar's number since 1970.
Bars = dict[str, Counter[int]]


def sparks(who: Principal, causes: Sequence[Cause]) -> list[SafeString]:
    """Draws, for each cause, when its entries arose. All the charts share one time axis, which ends now."""
    if not causes:
        return []
    now = time.seconds()
    age = max(0, now - min(cause.first_at for cause in causes).timestamp())
    # The stored counts know only minutes, which would draw an outage that has just begun as one bar.
    if age < YOUNG_MINUTES * 60 and sum(cause.count for cause in causes) < FEW_ENTRIES:
        width = int(age) // BARS + 2
        bars = entries_per_interval(who, [cause.signature for cause in causes], width, FEW_ENTRIES)
    else:
        width = min(int(age / 60) // BARS + 1, LONGEST_BAR) * 60
        bars = _bars_from_counts(who, causes, width)
    return [_spark(bars[cause.signature], int(now // width) - BARS + 1, rough(width * BARS)) for cause in causes]


def _bars_from_counts(who: Principal, causes: Sequence[Cause], width: int) -> Bars:
    """A cause has up to a day of minutes, so they are summed again only after an entry has come or gone."""
    keys = {each.signature: f"{each.signature}/{each.count}/{each.newest.at.timestamp()}/{width}" for each in causes}
    known = cache.get_many(keys.values())
    unknown = [signature for signature, key in keys.items() if key not in known]
    fresh = counts_per_interval(who, unknown, width // 60, int(time.seconds() - width * BARS) // 60)
    cache.set_many({keys[signature]: bars for signature, bars in fresh.items()})
    return {signature: known[key] for signature, key in keys.items() if key in known} | fresh


def _spark(counts: Counter[int], first: int, span: str) -> SafeString:
    shown = {bar - first: count for bar, count in counts.items() if count and bar >= first}
    most = max([1, *shown.values()])
    bars = "".join(f"M{place * 5 + 2} {HEIGHT}v-{max(3, HEIGHT * count // most)}" for place, count in shown.items())
    return SafeString(
        f'<svg class="spark" viewBox="0 0 {BARS * 5} {HEIGHT}" role="img"><title>Failures in the last {span}</title>'
        f'<path class="axis" d="M0 {HEIGHT - 0.5}h{BARS * 5}"/><path d="{bars}"/></svg>'
    )


@dataclass
class Hour:
    at: datetime
    good: int
    bad: int
    good_share: float  # This is a percentage of the chart's height.
    bad_share: float

    @property
    def top(self) -> float:
        return round(100 - self.good_share - self.bad_share, 1)

    @property
    def middle(self) -> float:
        return round(100 - self.good_share, 1)


@dataclass
class Day:
    hours: list[Hour]
    good: int
    bad: int


def last_day(who: Principal, workflows: Collection[int] | None) -> Day:
    """Counts the orders that succeeded, and the failures, by the hour."""
    now = int(time.seconds() // 3600)
    good, bad = outcomes_by_hour(who, range(now - 23, now + 1), workflows)
    most = max([1, *(good + bad).values()])

    def share(count: int) -> float:
        return round(max(3, 96 * count / most), 1) if count else 0

    hours = [
        Hour(datetime.fromtimestamp(hour * 3600, UTC), good[hour], bad[hour], share(good[hour]), share(bad[hour]))
        for hour in range(now - 23, now + 1)
    ]
    return Day(hours, good.total(), bad.total())
