"""Workstations and their load. They belong to no workflow, so everyone sees all of them, but not every run on them."""

from collections import Counter, defaultdict
from dataclasses import dataclass

from django.db.models import QuerySet

from orchestration.engine.states import RunState
from orchestration.models import Run, Workstation
from orchestration.principal import Principal
from orchestration.store import reports

from .runs import runs_by_id


def _running() -> QuerySet[Run]:
    return Run.objects.filter(state=RunState.RUNNING.value)


def all_workstations(who: Principal) -> list[Workstation]:
    return list(Workstation.objects.order_by("name"))


def workers_online(who: Principal) -> int:
    return sum(each.online for each in Workstation.objects.only("state", "lease_until"))


def stalled_workers(who: Principal) -> dict[str, str]:
    """Returns the workstations that are online but get no work done, each with the work that it is stuck at."""
    return {each.name: each.stalled for each in Workstation.objects.exclude(stalled="") if each.stalled_at}


def slots_in_use(who: Principal) -> Counter[str]:
    """Counts the running jobs by workstation."""
    return Counter(_running().values_list("workstation", flat=True))


@dataclass
class WorkstationLoad:
    workstation: Workstation
    running: int

    @property
    def state(self) -> str:
        """A silent workstation counts as lost, even if no worker is left to record that."""
        silent = not self.workstation.online and self.workstation.state != Workstation.State.STOPPED
        return Workstation.State.LOST.value if silent else self.workstation.state


def list_workstations(who: Principal) -> list[WorkstationLoad]:
    used = slots_in_use(who)
    return [WorkstationLoad(each, used[each.name]) for each in all_workstations(who)]


def running_jobs(who: Principal, count: int) -> tuple[Counter[str], dict[str, list[Run]]]:
    """Returns the slots in use and the oldest `count` running runs, both by workstation."""
    ids = defaultdict(list)
    for id, name in _running().order_by("id").values_list("id", "workstation"):
        ids[name].append(id)
    runs = defaultdict(list)
    for run in runs_by_id(who, [id for each in ids.values() for id in each[:count]]):
        runs[run.workstation].append(run)
    return Counter({name: len(each) for name, each in ids.items()}), runs


def queue_lengths(who: Principal, most: int) -> dict[str, int]:
    """Counts the runs that wait for each workstation or pool, up to `most`."""
    return reports.queue_lengths(most)
