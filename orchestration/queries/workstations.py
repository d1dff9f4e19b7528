"""Workstations and their load. A member sees those that serve their teams, and counts only their own runs on them."""

from collections import Counter, defaultdict
from copy import copy
from dataclasses import dataclass

from django.db.models import QuerySet

from orchestration.engine.states import RunState
from orchestration.models import QueuedRun, Run, Workstation
from orchestration.principal import Principal
from orchestration.store import reports

from .footprint import footprint_of
from .runs import runs_by_id
from .visibility import sees_everything, visible


def _running(who: Principal) -> QuerySet[Run]:
    return visible(who, Run.objects.filter(state=RunState.RUNNING.value))


def all_workstations(who: Principal) -> list[Workstation]:
    return visible_among(who, list(Workstation.objects.order_by("name")))


def visible_among(who: Principal, workstations: list[Workstation]) -> list[Workstation]:
    """A member is not told of the other pools that a workstation is in."""
    if not (footprint := footprint_of(who)):
        return workstations
    serving = [copy(each) for each in workstations if footprint.targets.intersection([each.name, *each.pools])]
    for each in serving:
        each.pools = [pool for pool in each.pools if pool in footprint.targets]
    return serving


def workers_online(who: Principal) -> int:
    return sum(each.online for each in Workstation.objects.only("state", "lease_until"))


def stalled_workers(who: Principal) -> dict[str, str]:
    """Returns the workstations that are online but get no work done, each with the work that it is stuck at."""
    return {each.name: each.stalled for each in Workstation.objects.exclude(stalled="") if each.stalled_at}


def slots_in_use(who: Principal) -> Counter[str]:
    """Counts the running jobs by workstation."""
    return _up_to_the_slots(Counter(_running(who).values_list("workstation", flat=True)))


def _up_to_the_slots(running: Counter[str]) -> Counter[str]:
    """While jobs are very short a worker claims ahead, so it can have more runs than slots."""
    slots = dict(Workstation.objects.values_list("name", "slots")) if running else {}
    return Counter({name: min(count, slots.get(name, count)) for name, count in running.items()})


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
    for id, name in _running(who).order_by("id").values_list("id", "workstation"):
        ids[name].append(id)
    runs = defaultdict(list)
    for run in runs_by_id(who, [id for each in ids.values() for id in each[:count]]):
        runs[run.workstation].append(run)
    return _up_to_the_slots(Counter({name: len(each) for name, each in ids.items()})), runs


def queue_lengths(who: Principal, most: int) -> dict[str, int]:
    """Counts the runs that wait for each workstation or pool, up to `most`."""
    lengths = reports.queue_lengths(most)
    if sees_everything(who):
        return lengths
    own = {
        target: visible(who, QueuedRun.objects.filter(target=target)).values("run")[:most].count() for target in lengths
    }
    return {target: count for target, count in own.items() if count}
