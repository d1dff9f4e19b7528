"""Runs: finding them among millions, and what the pages show around them."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from statistics import median
from typing import NamedTuple

from django.db.models import Count, Max, Q, QuerySet

from orchestration.engine.states import FAILED_RUN
from orchestration.models import Run
from orchestration.principal import Principal, Right
from orchestration.refusals import NotFound
from orchestration.store import reports, run_groups

from .filters import expand_globs, selected_workflow_ids, without_blanks
from .indexes import newest_with, without_index
from .paging import Page, PageRequest, in_order, page_of_ids, page_of_oldest_ids
from .scanning import Period, page_of_matches
from .visibility import visible

# A job's usual duration is the median of this many recent successes, if it has the least number.
USUAL_SAMPLE, LEAST_SAMPLE = 9, 3


@dataclass(frozen=True)
class RunFilter:
    orders: Sequence[int] = ()
    workflows: Sequence[str] = ()
    jobs: Sequence[str] = ()
    states: Sequence[str] = ()
    workstations: Sequence[str] = ()
    since: datetime | None = None
    until: datetime | None = None
    must_exist: bool = True


def _runs(who: Principal) -> QuerySet[Run]:
    return visible(who, Run.objects.all())


def without_large_columns(runs: QuerySet[Run]) -> QuerySet[Run]:
    return runs.defer("stack", "context", "active")


def find_run(who: Principal, number: int) -> Run | None:
    """The run comes with its workflow."""
    return _runs(who).select_related("workflow").filter(id=number).first()


def get_run(who: Principal, number: int) -> Run:
    if run := find_run(who, number):
        return run
    raise NotFound(f"There is no run {number}.")


def runs_by_id(who: Principal, ids: Sequence[int]) -> list[Run]:
    """Returns the runs in the order of `ids`, each with its workflow."""
    return in_order(without_large_columns(_runs(who)).select_related("workflow"), ids)


def list_runs(who: Principal, wanted: RunFilter, request: PageRequest) -> Page[Run]:
    page = list_run_ids(who, wanted, request)
    return page.with_items(runs_by_id(who, page.items))


def list_run_ids(who: Principal, wanted: RunFilter, request: PageRequest) -> Page[int]:
    """Lists runs newest first."""
    given: dict[str, Collection[object] | None] = {
        "order_id": set(wanted.orders) or None,
        "workflow_id": selected_workflow_ids(who, wanted.workflows, wanted.must_exist),
        "job": expand_globs(wanted.jobs, reports.jobs_that_ran),
        "state": without_blanks(wanted.states) or None,
        "workstation": expand_globs(wanted.workstations, reports.workstations_that_ran),
    }
    filters = {column: list(values) for column, values in given.items() if values is not None}
    runs = Run.objects.filter(Period("created_at", wanted.since, wanted.until).along_ids(Run)).order_by("-id")
    if not filters:
        return page_of_ids(runs, request)
    # The filter that is likely to be the rarest has its index read, and the others are checked row by row.
    leading, *others = filters
    if leading == "workflow_id" and len(filters[leading]) > 1 and others:  # Such as all the workflows of a team.
        leading, *others = *others, leading
    condition = Q(*(without_index(column, filters[column]) for column in others))
    candidates = None if leading == "order_id" else partial(_in_groups, filters)
    return page_of_matches(newest_with(runs, leading, filters[leading]), condition, candidates, request)


def _in_groups(filters: dict[str, list[object]], cursor: int | None, depth: int) -> Page[int]:
    count = max(depth // 8, 1)  # All of these match, so few are needed.
    ids = run_groups.newest_runs(filters, cursor, count)
    return Page(ids, ids[-1] if len(ids) == count else None)


def list_runs_of_order(who: Principal, order_id: int, request: PageRequest) -> Page[Run]:
    """Lists an order's runs, oldest first."""
    page = page_of_oldest_ids(newest_with(_runs(who), "order_id", [order_id]).reverse(), request)
    return page.with_items(runs_by_id(who, page.items))


def newest_runs_of_order(who: Principal, order_id: int, count: int) -> list[Run]:
    return list(newest_with(without_large_columns(_runs(who)), "order_id", [order_id])[:count])


def attempts_around(who: Principal, run: Run, count: int) -> list[Run]:
    """Returns the run amid up to `count` earlier and later runs of its step, recovery jobs among them."""
    same_step = _runs(who).filter(order_id=run.order_id, step=run.step)
    same_step = same_step.only("job", "state", "warning", "recovery", "started_at")
    earlier = list(same_step.filter(id__lt=run.id).order_by("-id")[:count])
    return [*reversed(earlier), run, *same_step.filter(id__gt=run.id).order_by("id")[:count]]


def last_run_by_step(who: Principal, order_ids: Collection[int], steps: Collection[str]) -> list[tuple[Run, int]]:
    """Returns each step's last run among these orders, and how many runs the step has had."""
    runs = _runs(who).filter(order_id__in=order_ids, recovery=False, step__in=steps)
    counts = dict(runs.values("step").annotate(last=Max("id"), runs=Count("id")).values_list("last", "runs"))
    columns = "order_id", "step", "state", "warning", "ended_at"
    return [(run, counts[run.id]) for run in Run.objects.filter(id__in=counts).only(*columns)]


def _last_runs(who: Principal, order_id: int) -> QuerySet[Run]:
    last = _runs(who).filter(order_id=order_id, recovery=False).values("step").annotate(last=Max("id"))
    return Run.objects.filter(id__in=last.values("last"))


def last_state_by_step(who: Principal, order_id: int) -> dict[str, str]:
    """Returns the state of each step's last run. It is for an order with too many steps to read their runs."""
    return dict(_last_runs(who, order_id).values_list("step", "state"))


def failed_last_runs(who: Principal, order_id: int, count: int) -> list[Run]:
    """Returns the oldest `count` of the runs that failed and were the last of their steps."""
    failed = _last_runs(who, order_id).filter(without_index("state", [state.value for state in FAILED_RUN]))
    return list(without_large_columns(failed).order_by("id")[:count])


def last_run_by_branch(who: Principal, order_ids: Collection[int], steps: Collection[str]) -> list[Run]:
    """Returns the last run of each step in each branch of these child orders, so a retried branch counts once."""
    runs = _runs(who).filter(order_id__in=order_ids, step__in=steps, recovery=False)
    last = runs.values("order__parent_id", "order__branch", "step").annotate(last=Max("id")).values("last")
    return list(Run.objects.filter(id__in=last).only("workflow_id", "step", "state", "warning"))


class StepResult(NamedTuple):
    id: int
    root_id: int
    order_id: int
    step: str
    state: str
    warning: bool
    recovery: bool


def recent_step_results(who: Principal, workflow_id: int, count: int) -> list[StepResult]:
    """Returns a workflow's last `count` runs, newest first."""
    if not who.may(Right.VIEW, workflow_id):
        return []
    runs = newest_with(Run.objects.all(), "workflow_id", [workflow_id]).values_list(*StepResult._fields)
    return [StepResult._make(row) for row in runs[:count]]


def usual_durations(runs: Iterable[Run]) -> dict[tuple[int, str], float]:
    """Returns the seconds that the jobs of these runs usually take, by workflow id and job name."""
    samples = defaultdict(list)
    jobs = {(run.workflow_id, run.job) for run in runs}
    for workflow, job, started_at, ended_at in reports.recent_successes(jobs, USUAL_SAMPLE):
        samples[workflow, job].append((ended_at - started_at).total_seconds())
    return {job: median(seconds) for job, seconds in samples.items() if len(seconds) >= LEAST_SAMPLE}
