"""Looks after ready runs that no workstation would take."""

from datetime import timedelta

from orchestration.causes import signature_of
from orchestration.db import time
from orchestration.db.transactions import transactional
from orchestration.engine.states import Phase
from orchestration.hooks import Notice
from orchestration.models import QueuedRun, Run, Workstation
from orchestration.models.workflows import graph_of
from orchestration.store import CHUNK, UnitOfWork, queues

STRANDED_AFTER = timedelta(minutes=5)


def allow_failover_to_same_workstation() -> None:
    """Lets a failover run where it failed, if its pool has no other workstation that takes work."""
    avoiding = queues.avoided_workstations()
    live = [each for each in Workstation.objects.all() if each.takes_work] if avoiding else []
    for target, avoid in avoiding:
        if not any(each.name != avoid and each.serves(target) for each in live):
            transactional(QueuedRun.objects.filter(target=target, avoid=avoid).update)(avoid="")


def announce_stranded(patience: timedelta = STRANDED_AFTER) -> bool:
    """Raises an error, once, for each run that has had no live workstation for `patience`. Returns whether it did."""
    since, workstations, found = time.now() - patience, list(Workstation.objects.all()), False
    for target in queues.targets_with_ready_runs():
        serving = [each for each in workstations if each.serves(target)]
        if not any(each.takes_work or (not each.online and each.seen_at > since) for each in serving):
            waiting = QueuedRun.objects.filter(target=target, stranded=False, run__created_at__lte=since)
            if runs := list(waiting.values_list("run_id", flat=True)[:CHUNK]):
                _announce(target, runs)
                found = True
    return found


@transactional
def _announce(target: str, runs: list[int]) -> None:
    unit, text = UnitOfWork(), f"No workstation in '{target}' takes work"
    for run in Run.objects.filter(id__in=queues.mark_stranded(runs)).select_related("workflow"):
        job = graph_of(run.version_id).workflow.jobs.get(run.job)
        if job is None or job.notify:
            name, phase = run.workflow.name, Phase.MACHINE.value
            notice = Notice("error", text, unit.now, True, run.workflow_id, name, run.order_id, run.job, run.id, phase)
            notice.signature = signature_of(name, run.job, phase, None, text)
            unit.pending.notices.append(notice)
    unit.commit()
