"""Single planned starts, and what people have decided about them."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, date, datetime

from orchestration.db import time
from orchestration.language import Start, Timetable
from orchestration.language.dates import FIRST_DAY, LAST_DAY
from orchestration.models import StartDecision, Workflow
from orchestration.principal import Principal
from orchestration.refusals import NotFound

from .definitions import get_workflow
from .starts import timetables_of


@dataclass(frozen=True)
class PlannedStart:
    workflow: Workflow
    starts: list[Start]  # There is one for each of the workflow's schedules that has this time.
    timetable: Timetable  # This is the first of those schedules.
    decision: StartDecision | None

    @property
    def at(self) -> datetime:
        return self.starts[0].at

    @property
    def order_date(self) -> date:
        return self.starts[0].order_date

    @property
    def state(self) -> str:
        return self.decision.kind if self.decision else "planned"

    @property
    def orders(self) -> list[int]:
        return self.decision.orders if self.decision else []

    @property
    def name(self) -> str:
        return f"the start of {self.workflow.name} at {self.timetable.show(self.at)}"


def get_planned_start(who: Principal, name: str, moment: datetime | None) -> PlannedStart:
    """Without a moment it is the workflow's next start, whether or not a person has decided about that."""
    workflow = get_workflow(who, name)
    timetables = timetables_of(workflow.graph.workflow)
    if not timetables:
        raise NotFound(f"The workflow {name} has no schedule, so it has no planned start.")
    if moment is None:
        moment = _next_time(timetables)
        if moment is None:
            raise NotFound(f"The workflow {name} has no start left.")
    if not FIRST_DAY < moment.date() < LAST_DAY:
        raise NotFound(f"No start lies outside the years {FIRST_DAY.year} to {LAST_DAY.year}.")
    moment = moment.astimezone(UTC)
    starts = [start for each in timetables if (start := each.start_at(moment)) and start.at == moment]
    if not starts:
        following = _next_time(timetables)
        advice = f" Its next one is at {timetables[0].show(following)}." if following else ""
        raise NotFound(f"The workflow {name} has no start at {timetables[0].show(moment)}.{advice}")
    decision = StartDecision.objects.filter(workflow=workflow, planned_start=moment).first()
    return PlannedStart(workflow, starts, timetables[starts[0].schedule], decision)


def _next_time(timetables: list[Timetable]) -> datetime | None:
    now = time.now()
    return min(filter(None, (next(each.times_after(now), None) for each in timetables)), default=None)


def coming_decisions(workflow: Workflow) -> dict[datetime, str]:
    """Returns the kind of each decision by its planned start. Find the workflow through a query first."""
    rows = StartDecision.objects.filter(workflow=workflow, planned_start__gt=time.now())
    return dict(rows.values_list("planned_start", "kind"))


def without_skipped(workflow_id: int, starts: Iterator[Start]) -> Iterator[Start]:
    """It makes a query for each start that it looks at, so take only the first few."""
    return (start for start in starts if not is_skipped(workflow_id, start.at))


def is_skipped(workflow_id: int, moment: datetime) -> bool:
    skips = StartDecision.objects.filter(workflow_id=workflow_id, kind=StartDecision.Kind.SKIPPED)
    return skips.filter(planned_start=moment).exists()
