"""Making and ending holds, and the periodic tasks that move orders behind a hold or a breaker, and on again."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from time import monotonic

from orchestration.db import time
from orchestration.db.transactions import transactional
from orchestration.engine.variables import check_text
from orchestration.engine.waits import WaitKind
from orchestration.models import Hold, Workflow
from orchestration.principal import SYSTEM, Principal, Right
from orchestration.queries.holds import get_hold, names_held_by, teams_held_by
from orchestration.refusals import Invalid
from orchestration.store import CHUNK, UnitOfWork, held_runs, queues, waits
from orchestration.store.audit import Changes
from orchestration.store.holds import HoldsInForce, id_in, lock_out_readers
from orchestration.store.queues import Queue
from orchestration.store.runs import RunToStart

from . import audit, breakers
from .submit import checked_reason
from .unprocessable import SetAside
from .waits import end_oldest_waits

LONGEST_GLOB = 200
FRONT_OF_A_QUEUE = 16
SWEEP_AGAIN_AFTER = 1.0  # seconds


@dataclass(frozen=True)
class HoldRequest:
    workflow: str = ""
    resource: str = ""
    starts_at: datetime | None = None  # None means now.
    ends_at: datetime | None = None  # None means when a person ends it.
    reason: str = ""


def check(request: HoldRequest, principal: Principal) -> list[str]:
    """Returns the names of the workflows or resources that it would hold, or raises the refusal that it would meet."""
    if bool(request.workflow) == bool(request.resource):
        raise Invalid("A hold is on workflows or on resources. Give one of the two, as a name or a glob.")
    check_text("The glob", request.workflow or request.resource, LONGEST_GLOB)
    checked_reason(request.reason)
    if request.ends_at and request.ends_at <= time.now():
        raise Invalid("The hold's end has passed already.")
    if request.ends_at and request.starts_at and request.ends_at <= request.starts_at:
        raise Invalid("The hold must end after it begins.")
    return names_held_by(principal.narrowed_to(Right.OPERATE), request.workflow, request.resource)


def hold(request: HoldRequest, principal: Principal) -> Hold:
    """Once this has returned, no worker claims a run that the hold covers, from its beginning to its end."""
    principal.require_somewhere(Right.OPERATE)
    check(request, principal)
    made = _store(request, principal)
    QueueSweep().withdraw_held_runs()  # This does the first orders at once, and a worker does the rest.
    return made


@transactional
def _store(request: HoldRequest, principal: Principal) -> Hold:
    lock_out_readers()
    now = time.now(exact=True)
    made = Hold.objects.create(
        workflow=request.workflow,
        resource=request.resource,
        teams=teams_held_by(principal, request.workflow, request.resource),
        starts_at=max(request.starts_at or now, now),
        ends_at=request.ends_at,
        reason=request.reason,
        created_at=now,
        created_by=principal.name,
    )
    terms = {"on": made.scope, "from": made.starts_at, "until": made.ends_at}
    _record(principal, "hold", made, made.reason, {name: (None, value) for name, value in terms.items()})
    return made


def _record(principal: Principal, action: str, hold: Hold, reason: str, changes: Changes) -> None:
    """A hold on one workflow belongs to that workflow. Any other belongs to none, so only admins see its rows."""
    workflow_id = Workflow.objects.filter(name=hold.workflow).values_list("id", flat=True).first()
    audit.record(principal, action, "hold", hold.id, workflow_id=workflow_id, reason=reason, changes=changes)


def end(hold_id: int, principal: Principal, reason: str = "") -> None:
    """Ends a hold ahead of its time, or calls it off before it has begun. Workers then let its orders go on."""
    checked_reason(reason)
    found = get_hold(principal, hold_id)
    open_hold = Hold.objects.filter(id=found.id, ended=False).exclude(ends_at__lte=time.now())

    @transactional
    def store() -> None:
        if open_hold.update(ended=True, ends_at=time.now(), ended_by=principal.name):
            _record(principal, "end", found, reason, {"until": (found.ends_at, time.now())})

    store()


def note_expired() -> None:
    """A hold stops counting at its end without this, which only keeps the list of open holds short."""

    @transactional
    def note(hold_id: int) -> None:
        if Hold.objects.filter(id=hold_id, ended=False).update(ended=True):
            _record(SYSTEM, "end", Hold.objects.get(id=hold_id), "its time was over", {})

    for hold_id in list(Hold.objects.filter(ended=False, ends_at__lte=time.now()).values_list("id", flat=True)):
        note(hold_id)


def release() -> bool:
    """Lets the oldest waiters of each ended hold and closed breaker go on. Returns whether there may be more.

    It looks at the waits that exist, and not at what has just ended, so none can be missed.
    """
    kinds = [WaitKind(kind) for kind in sorted(waits.kinds_in_use([WaitKind.HOLD, WaitKind.BREAKER]))]
    awaited = [(kind, name) for kind in kinds for name in waits.awaited_resources(kind)]
    in_force = HoldsInForce().names if awaited else frozenset()
    over = [(kind, name) for kind, name in awaited if name not in in_force]
    paced = breakers.rules_that_pace_their_waiters() if over else set()
    released = [
        end_oldest_waits(kind, name) for kind, name in over if kind is WaitKind.HOLD or id_in(name) not in paced
    ]
    return any(released)


class QueueSweep:
    """Takes the ready runs that are held off their queues. No worker would claim them, but they would hide others."""

    def __init__(self) -> None:
        self._set_aside = SetAside()
        self._in_force = frozenset[str]()
        self._looked_up_to: dict[Queue, int] = {}  # The runs up to these ids were not held when we read them.
        self._rests_until = 0.0

    def withdraw_held_runs(self) -> bool:
        """Does one chunk of each queue, and returns whether there may be more."""
        holds = HoldsInForce()
        if holds.names != self._in_force:
            self._in_force, self._looked_up_to, self._rests_until = holds.names, {}, 0
        if not holds or monotonic() < self._rests_until:
            return False
        more = [self._sweep(queue, holds) for queue in queues.with_ready_runs(queues.targets_with_ready_runs())]
        # Once the queues are clear, only a transaction that was under way meanwhile can have added a held run.
        self._rests_until = 0 if any(more) else monotonic() + SWEEP_AGAIN_AFTER
        return any(more)

    def _sweep(self, queue: Queue, holds: HoldsInForce) -> bool:
        after = self._looked_up_to.get(queue, 0)
        ready = held_runs.ready_runs(queue, after, CHUNK)
        # The front is read every time, since transactions do not commit in the sequence of their runs' ids.
        front = held_runs.ready_runs(queue, 0, FRONT_OF_A_QUEUE) if after else []
        set_aside = set(self._set_aside.orders())
        held = [run for run in {*front, *ready} if held_runs.is_queued_run_held(holds, run)]
        held = sorted(run for run in held if run.order_id not in set_aside)
        self._set_aside.try_all(sorted({run.order_id for run in held}), partial(_withdraw, held))
        if ready:
            self._looked_up_to[queue] = ready[-1].id
        return bool(held) or len(ready) == CHUNK


@transactional
def _withdraw(held: Sequence[RunToStart], orders: Sequence[int]) -> None:
    wanted = set(orders)
    own = [run for run in held if run.order_id in wanted]
    unit = UnitOfWork()
    unit.lock([run.order for run in own])
    held_runs.withdraw(unit, own)
    unit.commit()
