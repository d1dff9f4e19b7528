"""Processes of a job that a worker has tried to kill, and could not."""

from orchestration.causes import signature_of
from orchestration.db.transactions import transactional
from orchestration.engine.states import Phase, RunState
from orchestration.hooks import Notice
from orchestration.models import Run
from orchestration.store import UnitOfWork


@transactional
def announce(workstation: str, text: str) -> None:
    """Raises an error about the workstation, because only a person can end those processes."""
    unit = UnitOfWork()
    signature = signature_of("", workstation, Phase.MACHINE, None, "cannot kill")
    unit.pending.notices.append(Notice("error", text, unit.now, True, phase=Phase.MACHINE.value, signature=signature))
    unit.commit()


def is_running_or_lost(run: int) -> bool:
    """Processes of such a run are leftovers. Those of any other run were left alive on purpose."""
    return Run.objects.filter(id=run, state__in=[RunState.RUNNING.value, RunState.LOST.value]).exists()
