"""The Workstations page."""

from collections import Counter, defaultdict
from dataclasses import dataclass

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from orchestration.db import sql
from orchestration.models import Run, Workstation
from orchestration.operations import workstations

from .context import frame_of

MOST_RUNS, MOST_QUEUED = 8, 10_000


@dataclass
class Pool:
    name: str
    members: list[Workstation]
    slots: int  # on members that take work
    ready: int


def look_of(workstation: Workstation) -> str:
    if not workstation.online:
        return "stopped" if workstation.state == Workstation.State.STOPPED else "lost"
    return "draining" if workstation.draining and workstation.state == Workstation.State.ONLINE else workstation.state


def slots_in_use() -> Counter[str]:
    return Counter(name for (name,) in sql.query("SELECT workstation FROM orchestration_run WHERE state = 'running'"))


def listing(request: HttpRequest) -> HttpResponse:
    stations = frame_of(request).workstations
    ids = defaultdict(list)
    for id, name in workstations.running().order_by("id").values_list("id", "workstation"):
        ids[name].append(id)
    oldest = [id for each in ids.values() for id in each[:MOST_RUNS]]
    runs = list(Run.objects.filter(id__in=oldest).select_related("workflow").order_by("id"))
    cards = [
        (each, look_of(each), len(ids[each.name]), [run for run in runs if run.workstation == each.name])
        for each in sorted(stations, key=lambda each: each.state == Workstation.State.STOPPED)
    ]
    return render(request, "workstations/list.html", {"cards": cards, "pools": _pools(stations), "most": MOST_QUEUED})


def _pools(stations: list[Workstation]) -> list[Pool]:
    """Also the names that runs wait for and nobody answers to."""
    ready = dict(
        sql.query(
            f"""WITH RECURSIVE targets(name) AS (
                    SELECT min(target) FROM orchestration_queuedrun UNION ALL
                    SELECT (SELECT min(target) FROM orchestration_queuedrun WHERE target > targets.name)
                    FROM targets WHERE name IS NOT NULL)
                SELECT name, (SELECT count(*) FROM (
                    SELECT 1 FROM orchestration_queuedrun WHERE target = targets.name LIMIT {MOST_QUEUED}) AS queued)
                FROM targets WHERE name IS NOT NULL"""
        )
    )
    pools = []
    for name in sorted({*ready, *(pool for each in stations for pool in each.pools)}):
        members = [each for each in stations if each.serves(name)]
        pools.append(Pool(name, members, sum(each.slots for each in members if each.takes_work), ready.get(name, 0)))
    return pools
