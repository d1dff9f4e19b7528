from collections import Counter
from dataclasses import dataclass
from datetime import datetime

from orchestration.models import Workstation
from orchestration.operations.workstations import running


@dataclass
class WorkstationRecord:
    name: str
    pools: list[str]
    slots: int
    running: int
    online: bool
    draining: bool
    state: str
    host: str
    seen_at: datetime


def listing() -> list[WorkstationRecord]:
    busy = Counter(running().values_list("workstation", flat=True))
    return [_record(each, busy[each.name]) for each in Workstation.objects.order_by("name")]


def _record(station: Workstation, busy: int) -> WorkstationRecord:
    # With no worker left, nobody has recorded that a silent one is lost.
    state = station.state if station.online or station.state == Workstation.State.STOPPED else Workstation.State.LOST
    size = station.pools, station.slots, busy
    return WorkstationRecord(
        station.name, *size, station.online, station.draining, str(state), station.host, station.seen_at
    )
