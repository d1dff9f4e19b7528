"""A workflow's page."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from console.accounts.access import principal_of
from orchestration.engine.states import OrderState
from orchestration.language import ClockTime, Job, show_duration
from orchestration.language.conditions import show_limit
from orchestration.queries.audit import recent_changes
from orchestration.queries.counts import orders_in_each_state
from orchestration.queries.definitions import get_workflow
from orchestration.queries.triggers import triggers_of

from .. import charts, params
from ..orders.diagram import Diagram
from .dependencies import drawn_map
from .schedules import shown_schedules
from .versions import versions_context

MOST_CHANGES, MOST_JOBS = 30, 60
RECOVERIES = {"continue": "continue", "restart": "rerun there", "failover": "rerun anywhere", "disable": "disable"}


def detail(request: HttpRequest, name: str) -> HttpResponse:
    who = principal_of(request)
    workflow = get_workflow(who, name, retired_too=True)
    if "version" in request.GET:
        facts = {"workflow": workflow, "changes": recent_changes(who, workflow, MOST_CHANGES)}
        return render(request, "workflows/versions.html", facts | versions_context(request, "workflow", name))
    definition = workflow.graph.workflow
    diagram = Diagram(workflow.graph, params.text(request, "step"))
    drawn = diagram.jobs_near_focus(MOST_JOBS)
    # The jobs are listed in the order of the steps, since PostgreSQL does not keep that of a document's keys.
    named = dict.fromkeys([*(node.job for node in workflow.graph.nodes.values() if node.job), *sorted(definition.jobs)])
    jobs = [job for job in named if len(named) <= MOST_JOBS or job in drawn][:MOST_JOBS]
    counts = orders_in_each_state(who, [workflow.id])
    context = {
        "workflow": workflow,
        "definition": definition,
        "diagram": diagram,
        "map": drawn_map(who, workflow),
        "jobs": [(job, definition.jobs[job], _recovery(definition.jobs[job])) for job in jobs],
        "more_jobs": len(definition.jobs) - len(jobs),
        "variables": list(definition.variables.items())[:MOST_JOBS],
        "schedules": shown_schedules(workflow),
        "latest_start": definition.latest_start and show_limit(definition.latest_start),
        "has_clock_deadline": isinstance(definition.deadline, ClockTime),
        "triggers": triggers_of(who, workflow.id)[:MOST_JOBS] if definition.trigger else [],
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
