"""Keeps the forecast fresh while deadlines or readers need it, and learns what is usual."""

from datetime import date
from time import monotonic, thread_time

from orchestration.db import time
from orchestration.db.transactions import transactional
from orchestration.models import StoredPlan, Workflow
from orchestration.principal import SYSTEM
from orchestration.queries.plan import copies, current_date
from orchestration.queries.plan.catalog import any_definition_has
from orchestration.queries.plan.copies import Copy
from orchestration.queries.plan.costs import DEADLINE_KEYS
from orchestration.queries.plan.days import plan_of_day
from orchestration.queries.plan.snapshots import Snapshot, current_snapshot
from orchestration.store.plan import Stamp

from . import deadlines, usual

# These are the seconds between two forecasts, at least: while orders move, while some are open, and otherwise.
WHILE_MOVING, WHILE_OPEN, WHILE_IDLE = 2, 5, 30
SPARE_SECONDS, SPARE_FACTOR = 1, 1.5  # This much time is left for making the next copy before the last one expires.
WANTED_FOR = 60  # A copy is kept fresh for so many seconds after it was last read,
STORED_FOR = 3600  # and is deleted after so many.
LEARN_EVERY, LEARNING_SHARE = 2, 0.01  # Learning takes at most this share of the time.
MANY_WORKFLOWS, LARGE = 500, 10_000
MOST_DAYS = 4
CLAIM = "claim"  # The stored plan with this key is empty. It says that one process sees to the large ones.


class Upkeep:
    """Its methods are called often, and each does its work only when that is due."""

    def __init__(self) -> None:
        self._copy: Copy[Snapshot] | None = None
        self._learned_from, self._learn_at = "", 0.0
        self._tidied_at, self._reported_until = monotonic(), 0.0
        self._took = 0.0  # The last round took so many seconds.

    @staticmethod
    def needs_a_forecast(stamp: Stamp) -> bool:
        return any_definition_has(stamp.revision, *DEADLINE_KEYS) or time.seconds() - stamp.wanted_at < WANTED_FOR

    def is_large(self, stamp: Stamp) -> bool:
        """Returns whether a forecast would take long enough to hold up a worker's other threads."""
        if self._copy and self._copy.revision == copies.revision_of(stamp):
            return self._copy.size > LARGE
        recently = time.seconds() - WANTED_FOR
        has_many_workflows = Workflow.objects.all()[MANY_WORKFLOWS:].exists()
        return has_many_workflows or StoredPlan.objects.filter(size__gt=LARGE, made_at__gt=recently).exists()

    def forget(self) -> None:
        self._copy = None

    def learn(self, stamp: Stamp) -> None:
        if stamp.activity != self._learned_from and monotonic() >= self._learn_at:
            began = thread_time()
            self._learned_from = "" if usual.learn() else stamp.activity
            self._learn_at = monotonic() + max(LEARN_EVERY, (thread_time() - began) / LEARNING_SHARE)

    def watch(self, stamp: Stamp) -> None:
        now = time.seconds()
        if self._copy is None or abs(now - self._copy.made_at) >= self._interval(self._copy, stamp):
            # What another process has made within the last second will do.
            self._copy = current_snapshot(since=now - 1, for_reader=False)
            deadlines.warn_of_dangers(self._copy.value)
            self._renew_days(self._copy, stamp)
            self._reported_until, self._took = 0, time.seconds() - now
        if any(self._reported_until < each.deadline <= now for each in self._copy.value.expected):
            deadlines.report_missing_orders(self._copy.value)
        self._reported_until = now
        if monotonic() - self._tidied_at > STORED_FOR:
            self._tidied_at = monotonic()
            deadlines.forget_old_alerts()
            transactional(StoredPlan.objects.filter(made_at__lt=now - STORED_FOR).exclude(key=CLAIM).delete)()

    def _interval(self, copy: Copy[Snapshot], stamp: Stamp) -> float:
        if copy.revision != copies.revision_of(stamp):
            return copies.life_while_orders_move(copy.size) / 10
        is_wanted = time.seconds() - stamp.wanted_at < WANTED_FOR
        if copy.activity != stamp.activity:
            return max(WHILE_MOVING, self._before(copies.life_while_orders_move(copy.size)))
        if is_wanted or any(outlook.order for outlook in copy.value.forecast.outlooks):
            return WHILE_OPEN if copy.size < copies.SMALL else self._before(copies.longest_life(copy.size))
        return WHILE_IDLE

    def _before(self, life: float) -> float:
        """Returns at what age a copy with this life is renewed."""
        return max(life / 2, life - SPARE_SECONDS - SPARE_FACTOR * self._took)

    @staticmethod
    def _renew_days(copy: Copy[Snapshot], stamp: Stamp) -> None:
        """The current day of a large plan is kept ready even if nobody looks, so the first reader need not wait."""
        days, since = (
            {current_date(SYSTEM, for_reader=False)} if copy.size > LARGE else set(),
            copy.made_at - WANTED_FOR,
        )
        if stamp.wanted_at > since:
            wanted = StoredPlan.objects.filter(wanted_at__gt=since).exclude(key=copies.FORECAST).order_by("-wanted_at")
            days.update(map(date.fromisoformat, wanted.values_list("key", flat=True)[:MOST_DAYS]))
        for day in sorted(days):
            plan_of_day(day, since=copy.made_at, for_reader=False)


@transactional
def claim(until: float, held_until: float) -> bool:
    """Takes or renews the claim. Returns False if another process has changed it since it was `held_until`."""
    StoredPlan.objects.bulk_create([StoredPlan(key=CLAIM, made_at=0, size=0, data=b"")], ignore_conflicts=True)
    return bool(StoredPlan.objects.filter(key=CLAIM, claimed_until=held_until).update(claimed_until=until))
