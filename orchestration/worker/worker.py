"""Puts a workstation's parts together, and runs it until it is told to stop."""

import gc
import logging
import os
import queue
import resource
import threading
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import timedelta
from functools import partial

from django.conf import settings
from django.db import connection

from orchestration import hooks, wakeup
from orchestration.db import reserve, time
from orchestration.hooks import PeriodicTask
from orchestration.models import Workstation
from orchestration.operations import (
    backfill_progress,
    breakers,
    holds,
    purge,
    resources,
    schedules,
    triggers,
    waits,
    workstations,
)
from orchestration.operations import queue as ready_runs
from orchestration.operations.isolation import OUTAGE
from orchestration.store import sessions

from . import conditions, file_triggers, forecaster, outage, owners, periodic, progress
from .dispatcher import EXTRA_WAITING_JOBS, Dispatcher
from .file_views import view_for
from .guardian.pool import GuardianPool
from .jobs.commands import CommandServer
from .jobs.context import WorkerContext
from .jobs.execution import Execution
from .jobs.log_writer import LogWriter
from .jobs.other_users import OtherUsers, listed_accounts
from .lease import RENEWALS, Lease
from .overruns import OverrunWatch
from .probes import Prober
from .registration import Registration
from .signals import receive, stop_signals
from .slots import Launch

log = logging.getLogger(__name__)
FILES_A_SLOT = 6
SIGNAL, DONE = "signal", "done"


class Worker:
    """A workstation. `bootsteps` runs it inside a Celery worker.

    After one TERM it lets its jobs end, a second one stops them, and after a third it waits for nothing. Unless it is
    `patient`, the first one stops them already.
    """

    def __init__(self, name: str, pools: Sequence[str], slots: int, patient: bool = True) -> None:
        """Takes the name and the lease. Raises a refusal if a live worker has the name."""
        _raise_open_file_limit(1024 + FILES_A_SLOT * (3 * slots + EXTRA_WAITING_JOBS))
        self._patient = patient
        accounts = listed_accounts()
        registration = Registration(name)
        guardians = GuardianPool(registration.folder)
        self.workstation = outage.retry_on_outage(lambda: registration.join(pools, slots))
        # The main thread waits here for SIGNAL, DONE, or the reason why the worker must stop at once.
        self._messages: queue.SimpleQueue[str] = queue.SimpleQueue()
        signals = receive(stop_signals())
        threading.Thread(target=self._forward_signals, args=(signals,), name="signals", daemon=True).start()
        self.lease = Lease(self.workstation, guardians)
        periodic.start([PeriodicTask(self._renew, settings.LEASE_SECONDS / RENEWALS, "lease")])
        self._inherited = outage.retry_on_outage(lambda: registration.clean_up(lambda: not self._messages.empty()))
        self.executions: dict[int, Execution] = {}
        other_users = OtherUsers(name, [name, *pools], registration.folder.name, accounts)
        self.context = WorkerContext(
            name,
            registration.folder,
            registration.socket,
            guardians,
            self.lease,
            LogWriter(self.executions),
            other_users,
        )
        connection.close()

    def start(self, launch: Launch) -> None:
        """Begins to claim jobs, which `launch` runs."""
        workstation = self.workstation
        self.dispatcher = Dispatcher(workstation, self.context, self.executions, launch, self._inherited)
        self.lease.on_doubt = self.dispatcher.wake
        for run_as in (self.context.own_user, *self.context.other_users.by_uid.values()):
            CommandServer(run_as, self.executions, self.dispatcher.lend_slot)
        wakeup.listeners.append(self.dispatcher.notify)
        periodic.start([*self._periodic_tasks(), *hooks.periodic_tasks])
        threading.Thread(target=self._dispatch, name="dispatcher", daemon=True).start()
        gc.freeze()
        pools = ", ".join(workstation.pools)
        log.info("Workstation %s is online, in %s, with %s slots.", workstation.name, pools, workstation.slots)

    def wait(self) -> None:
        """Returns when the workstation has been told to stop and its jobs have ended."""
        why_at_once = self._wait_for_the_end()
        if why_at_once:
            log.error("%s", why_at_once)
            os._exit(1)  # Python would wait for the pool's threads. The guardians kill the jobs, and they are lost.
        self.context.other_users.remove()
        with suppress(*OUTAGE):
            workstations.leave(self.workstation.token)
            for listener in hooks.on_stop:
                listener()
        log.info("Workstation %s has stopped.", self.workstation.name)

    def _forward_signals(self, signals: Iterator[int]) -> None:
        for _ in signals:
            self._messages.put(SIGNAL)

    def _dispatch(self) -> None:
        try:
            self.dispatcher.run()
            self._messages.put(DONE)
        except Exception:
            log.exception("The dispatcher failed")
            self._messages.put("A fault in the worker stopped it; see above.")

    def _wait_for_the_end(self) -> str | None:
        """Returns None when all jobs have ended, or the reason why the worker must not wait for them."""
        steps = iter([self._let_jobs_end, self._stop_jobs] if self._patient else [self._stop_jobs])
        while (message := self._messages.get()) != DONE:
            step = next(steps, None) if message == SIGNAL else None
            if step is None:
                return "Stopped at once." if message == SIGNAL else message
            step()
        return None

    def _stop_claiming(self) -> None:
        self.lease.state, self.dispatcher.claiming = Workstation.State.STOPPING, False
        self.dispatcher.wake()

    def _stop_jobs(self) -> None:
        self._stop_claiming()
        self.dispatcher.stop_jobs()

    def _let_jobs_end(self) -> None:
        self._stop_claiming()
        if self.executions:
            log.info("Stopping when %s running jobs have ended. Ask again to stop them now.", len(self.executions))

    def _renew(self) -> None:
        if not self.lease.renew():
            cause = f"Another worker has taken over the name {self.workstation.name}, or it was forgotten"
            self._messages.put(f"{cause}, so this one stops.")
        elif (stalled := progress.stalled()) != self.workstation.stalled:
            workstations.report_stall(self.workstation.token, stalled)
            self.workstation.stalled = stalled

    def _find_lost(self) -> bool:
        now = time.now()
        return self.lease.may_judge(now) and workstations.find_lost(now)

    def _periodic_tasks(self) -> list[PeriodicTask]:
        targets = {self.workstation.name, *self.workstation.pools}
        prober = Prober(self.context, targets)
        watches = file_triggers.FileTriggers(self.workstation.name, targets, partial(view_for, self.context))
        periodic_tasks = [
            PeriodicTask(self.dispatcher.pass_on_stop_requests, 0.2),
            PeriodicTask(progress.watched("ending delays", waits.end_due_waits), 0.15),
            PeriodicTask(progress.watched("firing schedules", schedules.fire_due), 0.5),
            # This has a thread of its own, since the others may be waiting for a lost workstation's locks.
            PeriodicTask(self._find_lost, 0.5, "find-lost"),
            PeriodicTask(sessions.end_frozen_pipelines, settings.LEASE_SECONDS / 10, "find-lost"),
            PeriodicTask(ready_runs.allow_failover_to_same_workstation, 1),
            PeriodicTask(progress.watched("working off large orders", waits.work_off_backlog), 0.2, "backlog"),
            PeriodicTask(backfill_progress.advance_all, 0.5, "backlog"),
            PeriodicTask(OverrunWatch(self.executions).look, 1),
            PeriodicTask(waits.hold_and_release, 1, "backlog"),
            PeriodicTask(holds.QueueSweep().withdraw_held_runs, 0.5, "backlog"),
            PeriodicTask(progress.watched("releasing held orders", holds.release), 0.5, "backlog"),
            PeriodicTask(holds.note_expired, 2, "upkeep"),
            PeriodicTask(forecaster.Forecaster().run, forecaster.EVERY, "upkeep"),
            PeriodicTask(breakers.review, 1, "upkeep"),
            PeriodicTask(resources.hand_out_units, 0.4, "backlog"),
            PeriodicTask(resources.withdraw_from_closed, 1, "backlog"),
            PeriodicTask(waits.fill_places, 2, "backlog"),
            *conditions.periodic_tasks(self.context, targets),
            PeriodicTask(watches.run, file_triggers.EVERY, "triggers"),
            PeriodicTask(self.context.owners.refresh, owners.REFRESH_EVERY, "upkeep"),
            PeriodicTask(triggers.announce_missing_workstations, 15, "upkeep"),
            PeriodicTask(prober.run_rules, 0.5, "upkeep"),
            PeriodicTask(ready_runs.announce_stranded, 15, "upkeep"),
            PeriodicTask(purge.tidy_counts, 60, "upkeep"),
            PeriodicTask(reserve.keep, 60, "upkeep"),
            PeriodicTask(self.context.guardians.dismiss_idle, 10, "upkeep"),
        ]
        if days := settings.KEEP_DAYS:
            periodic_tasks.append(
                PeriodicTask(lambda: purge.purge_some(time.now() - timedelta(days=days)) is not None, 60, "upkeep")
            )
        return periodic_tasks


def _raise_open_file_limit(count: int) -> None:
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if 0 <= soft < count:
        resource.setrlimit(resource.RLIMIT_NOFILE, (count if hard < 0 else min(count, hard), hard))
