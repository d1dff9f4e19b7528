"""Workstations join, renew their leases, leave and get lost.

The runs of a lost workstation end as `lost` here. `engine.jobs` decides what follows each, and `results` takes them
back if the workstation returns.
"""

import socket
from collections.abc import Sequence
from datetime import datetime, timedelta

from django.conf import settings
from django.db import IntegrityError, transaction
from django.db.models import QuerySet

from orchestration.causes import signature_of
from orchestration.db import time
from orchestration.db.transactions import transactional
from orchestration.engine.states import Phase, RunState
from orchestration.engine.variables import check_text
from orchestration.hooks import Notice
from orchestration.models import Run, Workstation
from orchestration.principal import Principal
from orchestration.refusals import NotFound, WrongState, hint
from orchestration.store import CHUNK, UnitOfWork, sessions
from orchestration.store import runs as store_runs

from . import audit
from .isolation import each_or_alone
from .results import RunResult, end_runs

State = Workstation.State
ALIVE = (State.ONLINE, State.STOPPING)


def _lease(now: datetime) -> dict[str, object]:
    return {"seen_at": now, "lease_until": now + timedelta(seconds=settings.LEASE_SECONDS)}


@transactional
def join(name: str, pools: Sequence[str], slots: int, token: str, before: Workstation | None) -> Workstation | None:
    """Takes the name over from `before`. Returns None if that workstation renewed its lease after we read it."""
    mine = {"pools": list(pools), "slots": slots, "token": token, "host": socket.gethostname(), "state": State.ONLINE}
    mine |= _lease(now := time.now(exact=True)) | {"started_at": now, "stalled": ""}
    if before is None:
        try:
            with transaction.atomic():
                return Workstation.objects.create(name=name, **mine)
        except IntegrityError:
            return None
    if not Workstation.objects.filter(name=name, token=before.token, seen_at=before.seen_at).update(**mine):
        return None
    if before.state in ALIVE:
        _announce_loss(name, f"Workstation {name} died, and has been started again")
    return Workstation.objects.get(name=name)


@transactional
def renew(token: str, state: State, lapsed: bool = False) -> datetime | None:
    """Renews the lease, and returns the time. Returns None if it has lapsed, unless `lapsed` allows that."""
    mine, now = Workstation.objects.filter(token=token).exclude(state=State.STOPPED), time.now(exact=True)
    if not lapsed:
        mine = mine.filter(state__in=ALIVE, lease_until__gt=now)
    return now if mine.update(state=state, **_lease(now)) else None


@transactional
def report_stall(token: str, stalled: str) -> None:
    Workstation.objects.filter(token=token).update(stalled=stalled)


@transactional
def leave(token: str) -> None:
    Workstation.objects.filter(token=token).update(state=State.STOPPED, seen_at=time.now(), lease_until=time.now())


def find_lost(now: datetime) -> bool:
    """Declares the workstations lost whose lease had lapsed at `now`. Returns whether there is more to do.

    The caller must itself have reached the database for a full lease before `now`. No later time is used, since an
    outage that begins meanwhile would make every workstation look silent.
    """
    busy = set(running().values_list("workstation", flat=True).distinct())
    lapsed = Workstation.objects.filter(lease_until__lt=now)
    suspects = []
    for name, state, lease_until in lapsed.values_list("name", "state", "lease_until"):
        if state in ALIVE or name in busy:
            sessions.end_transactions(name, lease_until)
            suspects.append(name)
    return any([_declare_lost(name, now) for name in suspects])  # noqa: C419 - A generator would stop at the first.


@transactional
def _declare_lost(name: str, now: datetime) -> bool:
    # The row's lock keeps its worker from coming back halfway through.
    silent = Workstation.objects.select_for_update(skip_locked=True).filter(name=name, lease_until__lt=now)
    workstation = silent.first()
    if workstation is None:
        return False
    more = lose_runs(name, f"Workstation {name} was lost")
    if workstation.state in ALIVE:
        Workstation.objects.filter(name=name).update(state=State.LOST)
        _announce_loss(name, f"Workstation {name} is lost: it has been silent for {settings.LEASE_SECONDS:g} s")
    return more


def running() -> QuerySet[Run]:
    return Run.objects.filter(state=RunState.RUNNING.value)


def running_on(name: str) -> list[int]:
    return [run.id for run in store_runs.running_on(name)]


def lose_runs(name: str, why: str) -> bool:
    """Ends a chunk of a workstation's runs as lost. Returns whether there may be more."""

    @transactional
    def lose(runs: Sequence[int]) -> None:
        unit = UnitOfWork()
        results = [
            RunResult(run, ref, RunState.LOST, "lost", text=why, may_be_alive=True)
            for run, ref in store_runs.orders_of_runs(runs).items()
        ]
        end_runs(unit, name, results)
        unit.commit()

    runs = running_on(name)[:CHUNK]
    made_progress = len(each_or_alone(runs, lose)) < len(runs)
    return made_progress and bool(running_on(name))


def _announce_loss(name: str, text: str) -> None:
    unit = UnitOfWork()
    signature = signature_of("", name, Phase.MACHINE, None, "lost")
    unit.pending.notices.append(Notice("error", text, unit.now, True, phase=Phase.MACHINE.value, signature=signature))
    unit.commit()


def drain(name: str, principal: Principal) -> None:
    """It takes no new runs until it is undrained, even across restarts. Its running jobs go on."""
    _set_draining(name, principal, draining=True)


def undrain(name: str, principal: Principal) -> None:
    _set_draining(name, principal, draining=False)


@transactional
def _set_draining(name: str, principal: Principal, draining: bool) -> None:
    check_text("The workstation's name", name, 1000)
    if not Workstation.objects.filter(name=name).exists():
        near = hint(name, Workstation.objects.values_list("name", flat=True))
        raise NotFound(f"There is no workstation '{name}'.{near}")
    if Workstation.objects.filter(name=name, draining=not draining).update(draining=draining):
        action, changes = "drain" if draining else "undrain", {"drained": (not draining, draining)}
        audit.record(principal, action, "workstation", name, changes=changes)


@transactional
def forget(name: str, principal: Principal) -> None:
    """Deletes a workstation that is not online. Its row's lock keeps its worker from coming back meanwhile."""
    workstation = Workstation.objects.select_for_update().filter(name=name).first()
    if workstation is None:
        raise NotFound(f"There is no workstation '{name}'.")
    if workstation.online:
        raise WrongState(f"{name} is online again.")
    if running_on(name):  # Without the row, nobody would ever declare them lost.
        raise WrongState(f"{name} has runs that are not declared lost yet. Another worker has to be online for that.")
    workstation.delete()
    audit.record(principal, "forget", "workstation", name)
