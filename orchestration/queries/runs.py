"""Finding runs among millions."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from django.db.models import F, Q, QuerySet
from django.db.models.lookups import In

from orchestration.models import Run
from orchestration.models.runs import TROUBLED
from orchestration.principal import Principal
from orchestration.refusals import NotFound

from .indexes import between, floor_of, lane_of, unindexed
from .visibility import visible


def get_run(who: Principal, number: int) -> Run:
    if run := visible(who, Run.objects.select_related("workflow")).filter(id=number).first():
        return run
    raise NotFound(f"There is no run {number}.")


@dataclass(frozen=True)
class RunSearch:
    order: int | None = None
    workflows: Sequence[int] | None = None
    job: str = ""
    state: str = ""
    workstation: str = ""
    since: datetime | None = None
    until: datetime | None = None
    before: int | None = None  # an id

    def plan(self) -> tuple[QuerySet[Run], Q]:
        """What one index gives, newest first, and what is left to check row by row.

        Of the indexes that fit, the one that reaches furthest back leads, since its filter is the rarest.
        """
        runs: QuerySet[Run] = between(Run.objects.order_by("-id"), "created_at", self.since, self.until)
        if self.before:
            runs = runs.filter(id__lt=self.before)
        given = {"order_id": self.order, "job": self.job, "state": self.state, "workstation": self.workstation}
        filters: dict[str, Sequence[object]] = {column: [value] for column, value in given.items() if value}
        if self.workflows is not None:
            filters["workflow_id"] = self.workflows
        lanes: dict[tuple[str, ...], QuerySet[Run]] = {
            (column,): lane_of(runs, column, values[0]) if len(values) == 1 else runs.filter(In(F(column), values))
            for column, values in filters.items()
        }
        if self.state in TROUBLED and (paired := [column for column in ("workflow_id", "job") if column in filters]):
            del lanes["state",]
            for column in paired:
                lanes[column, "state"] = lanes.pop((column,)).filter(state=self.state)
        if len(lanes) < 2:
            return next(iter(lanes.values()), runs), Q()
        lead = ("order_id",) if self.order else min(lanes, key=lambda columns: floor_of(lanes[columns]))
        rest = [
            In(F(column) + 0 if column.endswith("_id") else unindexed(column), values)
            for column, values in filters.items()
            if column not in lead
        ]
        return lanes[lead], Q(*rest)
