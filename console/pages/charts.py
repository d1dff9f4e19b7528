"""The figures behind the small charts."""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

from django.core.cache import cache
from django.db.models import Sum
from django.utils.safestring import SafeString

from orchestration.db import sql, time
from orchestration.models import ErrorEntry, OrderCount
from orchestration.queries.errors import Group

from .times import rough

BARS, LONGEST_BAR = 30, 48  # minutes; a chart spans at most a day
YOUNG, FEW = 5, 1000  # minutes and entries
HEIGHT = 30
Bars = dict[str, Counter[int]]  # by signature, and by the bar's number since 1970


def sparks(groups: Sequence[Group]) -> list[SafeString]:
    """For each group, when its entries arose. All have one time axis, which ends now."""
    if not groups:
        return []
    now = time.seconds()
    age = max(0, now - min(group.first_at for group in groups).timestamp())
    # The tallies know only minutes, which would draw an outage that has just begun as one bar.
    young = age < YOUNG * 60 and sum(group.count for group in groups) < FEW
    width = int(age) // BARS + 2 if young else min(int(age / 60) // BARS + 1, LONGEST_BAR) * 60
    bars = (_bars_of_entries if young else _bars_of_tallies)(groups, width)
    return [_spark(bars[group.signature], int(now // width) - BARS + 1, rough(width * BARS)) for group in groups]


def _bars_of_entries(groups: Sequence[Group], width: int) -> Bars:
    bars: Bars = defaultdict(Counter)
    entries = ErrorEntry.objects.filter(signature__in=[group.signature for group in groups])
    for signature, at in entries.values_list("signature", "at")[:FEW]:
        bars[signature][int(at.timestamp() // width)] += 1
    return bars


def _bars_of_tallies(groups: Sequence[Group], width: int) -> Bars:
    """A cause has up to a day of minutes. They are summed again only once an entry has come or gone."""
    keys = {each.signature: f"{each.signature}/{each.count}/{each.newest.at.timestamp()}/{width}" for each in groups}
    known = cache.get_many(keys.values())
    fresh: Bars = {signature: Counter() for signature, key in keys.items() if key not in known}
    for signature, bar, count in sql.query(
        f"""SELECT signature, minute / {width // 60}, CAST(sum(count) AS bigint) FROM orchestration_causecount
            WHERE signature IN {{texts}} AND minute > {int(time.seconds() - width * BARS) // 60} GROUP BY 1, 2""",
        list(fresh),
    ):
        fresh[signature][bar] = count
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
    good_share: float  # of the chart's height, in percent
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


def last_day(workflows: Collection[int] | None) -> Day:
    """Orders that succeeded, and failures, by the hour."""
    now = int(time.seconds() // 3600)
    counts = OrderCount.objects.filter(hour__in=range(now - 23, now + 1))
    if workflows is not None:
        counts = counts.filter(workflow_id__in=workflows)
    good, bad = Counter[int](), Counter[int]()
    for hour, name, count in counts.exclude(name="cancelled").values_list("hour", "name").annotate(Sum("count")):
        (good if name == "successful" else bad)[hour] += int(count)
    most = max([1, *(good + bad).values()])

    def share(count: int) -> float:
        return round(max(3, 96 * count / most), 1) if count else 0

    hours = [
        Hour(datetime.fromtimestamp(hour * 3600, UTC), good[hour], bad[hour], share(good[hour]), share(bad[hour]))
        for hour in range(now - 23, now + 1)
    ]
    return Day(hours, good.total(), bad.total())
