"""Puts a workstation's parts together, and runs it until it is told to stop."""

import gc
import logging
import os
import queue
import resource
import shutil
import threading
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import timedelta

from django.conf import settings
from django.db import connection

from orchestration import hooks, wakeup
from orchestration.db import time
from orchestration.hooks import PeriodicTask
from orchestration.models import Workstation
from orchestration.operations import purge, schedules, timers, workflows, workstations
from orchestration.operations import queue as ready_runs
from orchestration.operations.isolation import OUTAGE

from . import outage, periodic
from .app import start_celery_worker
from .dispatcher import EXTRA_WAITING_JOBS, Dispatcher
from .guardian import Guardian
from .jobs.commands import CommandServer
from .jobs.context import WorkerContext
from .jobs.execution import Execution
from .lease import RENEWALS, Lease
from .log_writer import LogWriter
from .probes import Prober
from .registration import Registration
from .signals import receive, stop_signals

log = logging.getLogger(__name__)
FILES_A_SLOT = 6


class Worker:
    def __init__(self, name: str, pools: Sequence[str], slots: int) -> None:
        """Raises a refusal if a live worker has the name."""
        _allow_files(1024 + FILES_A_SLOT * (3 * slots + EXTRA_WAITING_JOBS))
        registration, guardian = Registration(name), Guardian()
        self.workstation = outage.retry_on_outage(lambda: registration.join(pools, slots))
        self._news: queue.SimpleQueue[str] = queue.SimpleQueue()
        threading.Thread(target=self._pass_on, args=(receive(stop_signals()),), name="signals", daemon=True).start()
        self.lease = Lease(self.workstation, guardian)
        periodic.start([PeriodicTask(self._renew, settings.LEASE_SECONDS / RENEWALS, "lease")])
        inherited = outage.retry_on_outage(registration.clear_up)
        self.executions: dict[int, Execution] = {}
        self.context = WorkerContext(
            name, registration.folder, registration.new_socket(), guardian, self.lease, LogWriter(self.executions)
        )
        to_pool = start_celery_worker(name, slots)
        self.dispatcher = Dispatcher(self.workstation, self.context, self.executions, to_pool, inherited)
        self.lease.on_doubt = self.dispatcher.wake
        connection.close()

    def run(self, patient: bool = True) -> None:
        """After one TERM it lets its jobs end; a second stops them; a third does not wait for anything.

        Unless `patient`, the first one stops them already.
        """
        CommandServer(self.context.socket, self.executions, self.dispatcher.lend_slot)
        wakeup.listeners.append(self.dispatcher.notify)
        periodic.start([*self._periodic_tasks(), *hooks.periodic_tasks])
        threading.Thread(target=self._dispatch, name="dispatcher", daemon=True).start()
        gc.freeze()
        workstation = self.workstation
        log.info(
            "Workstation %s is online, in %s, with %s slots.",
            workstation.name,
            ", ".join(workstation.pools),
            workstation.slots,
        )
        why_at_once = self._serve(patient)
        shutil.rmtree(self.context.socket.parent, ignore_errors=True)
        if why_at_once:
            log.error("%s", why_at_once)
            os._exit(1)  # Python would wait for the slots' threads. The guardian kills the jobs, and they are lost.
        with suppress(*OUTAGE):
            workstations.leave(workstation.token)
            for listener in hooks.on_stop:
                listener()
        log.info("Workstation %s has stopped.", workstation.name)

    def _pass_on(self, signals: Iterator[int]) -> None:
        for _ in signals:
            self._news.put("signal")

    def _dispatch(self) -> None:
        try:
            self.dispatcher.run()
            self._news.put("done")
        except Exception:
            log.exception("The dispatcher failed")
            self._news.put("A fault in the worker stopped it; see above.")

    def _serve(self, patient: bool) -> str | None:
        """Returns when all jobs have ended or, with the reason, when the worker must not wait for them."""
        steps = iter([self._let_jobs_end, self._stop_jobs] if patient else [self._stop_jobs])
        while (news := self._news.get()) != "done":
            step = next(steps, None) if news == "signal" else None
            if step is None:
                return "Stopped at once." if news == "signal" else news
            step()
        return None

    def _take_no_more(self) -> None:
        self.lease.state, self.dispatcher.claiming = Workstation.State.STOPPING, False
        self.dispatcher.wake()

    def _stop_jobs(self) -> None:
        self._take_no_more()
        self.dispatcher.stop_jobs()

    def _let_jobs_end(self) -> None:
        self._take_no_more()
        if self.executions:
            log.info("Stopping when %s running jobs have ended. Ask again to stop them now.", len(self.executions))

    def _renew(self) -> None:
        if not self.lease.renew():
            self._news.put(f"Another worker has taken over the name {self.workstation.name}, so this one stops.")

    def _find_lost(self) -> bool:
        now = time.now()
        return self.lease.may_judge(now) and workstations.find_lost(now)

    def _periodic_tasks(self) -> list[PeriodicTask]:
        prober = Prober(self.context, {self.workstation.name, *self.workstation.pools})
        periodic_tasks = [
            PeriodicTask(self.dispatcher.pass_on_stop_requests, 0.2),
            PeriodicTask(timers.fire_due, 0.1),
            PeriodicTask(schedules.fire_due, 0.5),
            PeriodicTask(self._find_lost, 0.5, "judge"),  # the clock may be waiting for a lost workstation's locks
            PeriodicTask(ready_runs.settle_for_the_same_workstation, 1),
            PeriodicTask(workflows.hold_and_release, 1),
            PeriodicTask(workflows.fill_places, 2),
            PeriodicTask(prober.run_rules, 0.3, "chores"),
            PeriodicTask(ready_runs.announce_stranded, 15, "chores"),
            PeriodicTask(purge.tidy_counts, 60, "chores"),
        ]
        if days := settings.KEEP_DAYS:
            periodic_tasks.append(
                PeriodicTask(lambda: purge.purge_some(time.now() - timedelta(days=days)) is not None, 60, "chores")
            )
        return periodic_tasks


def _allow_files(count: int) -> None:
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if 0 <= soft < count:
        resource.setrlimit(resource.RLIMIT_NOFILE, (count if hard < 0 else min(count, hard), hard))
