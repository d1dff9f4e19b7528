"""Announces a run that takes longer than its job's `warn_after`."""

from typing import NamedTuple

from orchestration.causes import signature_of
from orchestration.db.transactions import transactional
from orchestration.engine import history
from orchestration.engine.states import RunState
from orchestration.hooks import Notice
from orchestration.language import Job
from orchestration.language.overruns import multiple_of
from orchestration.models import Run
from orchestration.queries.usual import usual_seconds
from orchestration.store import UnitOfWork, refs_of


class Overrun(NamedTuple):
    at: float  # It is announced if the run still goes on at this time, in seconds since 1970.
    entry: history.Overran


def overrun_of(run_id: int, job: Job) -> Overrun | None:
    """Returns None for a multiple of a usual duration that is not known."""
    run = Run.objects.only("workflow_id", "job", "started_at").filter(id=run_id).first()
    if not (run and run.started_at and job.warn_after):
        return None
    if not isinstance(job.warn_after, str):
        entry = history.Overran(run.job, run.id, job.warn_after)
    elif (usual := usual_seconds(run.workflow_id, run.job, job)) is not None:
        entry = history.Overran(run.job, run.id, round(multiple_of(job.warn_after, usual)), round(usual, 1))
    else:
        return None
    return Overrun(run.started_at.timestamp() + entry.seconds, entry)


@transactional
def announce(order_id: int, overran: history.Overran, notify: bool) -> None:
    """Does nothing if the run has ended meanwhile."""
    unit = UnitOfWork()
    unit.lock(refs_of([order_id]))
    if Run.objects.filter(id=overran.run, state=RunState.RUNNING.value).exists():
        order = unit.orders[order_id]
        unit.record(order, overran)
        if notify:
            name, text = order.graph.workflow.name, overran.sentence().removesuffix(".")
            # It names no run, since a warning with a run means that the run has ended with a warning code.
            notice = Notice("warning", text, unit.now, False, order.workflow_id, name, order_id, overran.job)
            notice.signature = signature_of(name, overran.job, "", None, "overrun")
            unit.pending.notices.append(notice)
    unit.commit()
