"""A workflow's page."""

from itertools import islice
from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils import timezone

from console.accounts.access import principal_of
from orchestration.engine.states import OrderState
from orchestration.language import Job, show_duration
from orchestration.models import Workflow
from orchestration.queries.counts import orders_in_each_state
from orchestration.queries.definitions import find_version, get_workflow, recent_changes, versions_around
from orchestration.queries.starts import timetables_of
from orchestration.refusals import NotFound

from .. import charts, params
from ..orders.diagram import Diagram
from .dependencies import drawn_map
from .differences import differences
from .listing import in_zone

NEXT_TIMES, MOST_VERSIONS, MOST_JOBS = 3, 30, 60
RECOVERIES = {"continue": "continue", "restart": "rerun there", "failover": "rerun anywhere", "disable": "disable"}


def detail(request: HttpRequest, name: str) -> HttpResponse:
    who = principal_of(request)
    workflow = get_workflow(who, name, retired_too=True)
    if "version" in request.GET:
        return render(request, "workflows/versions.html", _versions(request, workflow))
    definition, now = workflow.graph.workflow, timezone.now()
    diagram = Diagram(workflow.graph, params.text(request, "step"))
    drawn = diagram.jobs_near_focus(MOST_JOBS)
    # The jobs are listed in the order of the steps, since PostgreSQL does not keep that of a document's keys.
    named = dict.fromkeys([*(node.job for node in workflow.graph.nodes.values() if node.job), *sorted(definition.jobs)])
    jobs = [job for job in named if len(named) <= MOST_JOBS or job in drawn][:MOST_JOBS]
    counts = orders_in_each_state(who, [workflow.id])
    starts = NEXT_TIMES if workflow.enabled else 0
    context = {
        "workflow": workflow,
        "definition": definition,
        "diagram": diagram,
        "map": drawn_map(who, workflow),
        "jobs": [(job, definition.jobs[job], _recovery(definition.jobs[job])) for job in jobs],
        "more_jobs": len(definition.jobs) - len(jobs),
        "variables": list(definition.variables.items())[:MOST_JOBS],
        "schedules": [
            (each.schedule, [in_zone(time, each.timezone) for time in islice(each.times_after(now), starts)])
            for each in ([] if workflow.retired else timetables_of(definition)[:MOST_VERSIONS])
        ],
        "counts": [(state.value, counts[state]) for state in OrderState if counts[state]],
        "day": charts.last_day(who, [workflow.id]),
    }
    return render(request, "workflows/detail.html", context)


def _recovery(job: Job) -> str:
    recovery, words = job.recovery, []
    if recovery.after:
        words.append(f"run {recovery.after}")
    if action := RECOVERIES.get(recovery.on_failure):
        words.append(action)
    if recovery.on_failure in ("restart", "failover"):
        words[-1] += f" up to {recovery.attempts:,}×" + (
            f", every {show_duration(recovery.every)}" if recovery.every else ""
        )
    return f"On failure: {', then '.join(words)}" if words else ""


def _versions(request: HttpRequest, workflow: Workflow) -> dict[str, Any]:
    who, number = principal_of(request), params.number(request, "version")
    chosen = find_version(who, workflow, number or None)
    if chosen is None:
        raise NotFound(f"The workflow {workflow.name} has no version {number}.")
    other = find_version(who, workflow, params.number(request, "against") or chosen.number - 1)
    return {
        "workflow": workflow,
        "chosen": chosen,
        "other": other,
        "differences": differences(other.source, chosen.source) if other else [],
        "versions": versions_around(who, workflow, chosen.number, MOST_VERSIONS),
        "changes": recent_changes(who, workflow, MOST_VERSIONS),
    }
