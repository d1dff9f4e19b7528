"""The Workstations page."""

from dataclasses import dataclass

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from orchestration.models import Workstation
from orchestration.queries.workstations import queue_lengths, running_jobs

from .context import frame_of
from .looks import workstation_look

MOST_RUNS, MOST_QUEUED = 8, 10_000


@dataclass
class Pool:
    name: str
    members: list[Workstation]
    slots: int  # Only members that take work count.
    ready: int


def listing(request: HttpRequest) -> HttpResponse:
    frame = frame_of(request)
    used, runs = running_jobs(frame.who, MOST_RUNS)
    cards = [
        (each, workstation_look(each), used[each.name], runs[each.name])
        for each in sorted(frame.workstations, key=lambda each: each.state == Workstation.State.STOPPED)
    ]
    pools = _pools(frame.workstations, queue_lengths(frame.who, MOST_QUEUED))
    return render(request, "workstations/list.html", {"cards": cards, "pools": pools, "most": MOST_QUEUED})


def _pools(stations: list[Workstation], ready: dict[str, int]) -> list[Pool]:
    """Includes the names that runs wait for and that no workstation answers to."""
    pools = []
    for name in sorted({*ready, *(pool for each in stations for pool in each.pools)}):
        members = [each for each in stations if each.serves(name)]
        pools.append(Pool(name, members, sum(each.slots for each in members if each.takes_work), ready.get(name, 0)))
    return pools
