"""Wakes the orders that wait for a workflow or an event.

No wake-up can be lost, because each side commits before anybody looks:

- A new wait is stored with a `look_at`, so a worker looks at it after its commit. That finds all that came before.
- An order's end, an awaited job's success and an event each commit with a `WaitSignal`. The worker that follows the
  signal finds every wait that was stored before.

Only the orders of a workflow that some definition waits for send signals. See `Workflow.awaited`.
"""

from collections.abc import Collection
from typing import NamedTuple, Self

from django.db import transaction

from orchestration import wakeup
from orchestration.db import sql
from orchestration.db.writes import Insert, InsertIfNew, Row, Writes
from orchestration.engine.waits import WaitKind
from orchestration.models import PostedEvent, WaitSignal

from .orders import StoredOrder

ADD_SIGNALS, ADD_EVENTS = Insert(WaitSignal), InsertIfNew(PostedEvent)
WHOLE_ORDER = ""  # This stands in place of a job's name.


class Upstream(NamedTuple):
    """What a `workflow` condition waits for: the newest order for a date, or one particular order."""

    workflow_id: int
    date: str
    order_id: int  # This is 0 for the date's newest order.
    job: str

    @property
    def resource(self) -> str:
        return "/".join(map(str, self))

    @classmethod
    def from_resource(cls, resource: str) -> Self:
        workflow_id, date, order_id, job = resource.split("/")
        return cls(int(workflow_id), date, int(order_id), job)


class AwaitedEvent(NamedTuple):
    date: str
    name: str

    @property
    def resource(self) -> str:
        return " ".join(self)

    @classmethod
    def from_resource(cls, resource: str) -> Self:
        return cls(*resource.split(" ", 1))


class Signal(NamedTuple):
    id: int
    kind: str
    resource: str


class NewSignals:
    """The signals and events of one transaction."""

    def __init__(self, now: str) -> None:
        self._now = now
        self._signals: set[tuple[str, str]] = set()
        self._events: dict[AwaitedEvent, Row] = {}
        self.worker_needed = False

    def send(self, kind: WaitKind, resource: str) -> None:
        self._signals.add((kind.value, resource))
        self.worker_needed = True

    def order_ended(self, order: StoredOrder) -> None:
        """Those who wait for one of its jobs hear of it too, since that job may now never succeed."""
        for job in (WHOLE_ORDER,) if order.awaited is None else order.awaited:
            self.job_succeeded(order, job)

    def job_succeeded(self, order: StoredOrder, job: str) -> None:
        """If the job ran in a branch, `order` is the one that the fork belongs to."""
        for order_id in (0, order.id):
            self.send(WaitKind.WORKFLOW, Upstream(order.workflow_id, order.date, order_id, job).resource)

    def post(self, event: AwaitedEvent, posted_by: str, order_id: int | None = None) -> None:
        row = {"name": event.name, "order_date": event.date, "posted_at": self._now, "posted_by": posted_by}
        self._events.setdefault(event, row | {"order_id": order_id})
        self.send(WaitKind.EVENT, event.resource)

    def add_to(self, writes: Writes) -> None:
        if self._signals:
            writes[ADD_SIGNALS] = [{"kind": kind, "resource": resource} for kind, resource in self._signals]
            writes[ADD_EVENTS] = [row for _, row in sorted(self._events.items())]
        if self.worker_needed:
            transaction.on_commit(wakeup.notify_about_waits)


def has_work(now: str) -> bool:
    """Returns whether there is a signal, or a wait that any worker may look at."""
    (found,) = sql.column(
        """SELECT (SELECT min(id) FROM orchestration_waitsignal) IS NOT NULL
           OR (SELECT min(look_at) FROM orchestration_wait WHERE look_at IS NOT NULL AND workstation = '') <= %s""",
        now,
    )
    return bool(found)


def oldest_signals(limit: int) -> list[Signal]:
    return sql.select(Signal, "SELECT id, kind, resource FROM orchestration_waitsignal ORDER BY id LIMIT %s", limit)


def with_waiters(signals: Collection[int]) -> list[tuple[str, str]]:
    """Returns the kind and resource of those signals that some order waits for."""
    return sql.query(
        """SELECT DISTINCT kind, resource FROM orchestration_waitsignal AS sent WHERE id IN {ids} AND
           (SELECT min(order_id) FROM orchestration_wait WHERE kind = sent.kind AND resource = sent.resource) > 0""",
        list(signals),
    )


def delete_signals(ids: Collection[int]) -> None:
    sql.execute(
        """DELETE FROM orchestration_waitsignal WHERE id IN
           (SELECT id FROM orchestration_waitsignal WHERE id IN {ids} {skip_locked})""",
        list(ids),
    )
