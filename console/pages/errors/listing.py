"""The error list: its causes, and the entries of one."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from console.accounts.access import principal_of
from orchestration.engine.states import Phase
from orchestration.queries import errors
from orchestration.queries.errors import Cause, ErrorFilter
from orchestration.queries.notes import newest_cause_notes, notes_of_cause
from orchestration.queries.plan import costs_of_causes
from orchestration.queries.rules import watchers
from orchestration.queries.workflows import WorkflowIndex

from .. import charts, params
from ..context import Frame, frame_of
from ..costs import cost_html
from ..notes import MOST_ON_A_PAGE


def causes(request: HttpRequest) -> HttpResponse:
    signatures = params.texts(request, "signature")
    if len(signatures) == 1:
        return entries(request, signatures[0])
    frame, page_request = frame_of(request), params.page_request(request)
    wanted = ErrorFilter(
        workflows=params.texts(request, "workflow"),
        jobs=params.texts(request, "job"),
        phases=params.choices(request, "phase", list(Phase)),
        signatures=signatures,
        must_exist=False,
    )
    page = errors.list_causes(frame.who, wanted, page_request)
    shown = page.items
    if held := request.headers.get("X-Rows"):
        # While the user works with the list, the counts go on changing but no row changes its place.
        shown.sort(key=lambda cause: held.find(cause.signature) % (len(held) + 1))
    watching = watchers(frame.who, [cause.newest for cause in shown], fresh=not frame.polling)
    notes = newest_cause_notes(frame.who, shown)
    context = {
        "groups": list(zip(shown, charts.sparks(frame.who, shown), watching, _costs(frame, shown), notes, strict=True)),
        "page": page,
        "filtered": any([wanted.workflows, wanted.jobs, wanted.phases, signatures, page_request.cursor]),
        "phases": {phase.value: phase.capitalize() for phase in Phase},
        "names": WorkflowIndex(frame.who).names,
    }
    return render(request, "errors/causes.html", context)


def entries(request: HttpRequest, signature: str) -> HttpResponse:
    frame = frame_of(request)
    cause = errors.find_cause(frame.who, signature)
    wanted = ErrorFilter(signatures=[signature], search=params.text(request, "q"))
    page = errors.list_entry_ids(frame.who, wanted, params.page_request(request), newest_first=True)
    ids, waiting = params.rows_to_show(request, page.items)
    context = {
        "signature": signature,
        "notes": notes_of_cause(frame.who, signature, MOST_ON_A_PAGE),
        "group": cause,
        "spark": charts.sparks(frame.who, [cause])[0] if cause else "",
        "watcher": watchers(frame.who, [cause.newest], fresh=not frame.polling)[0] if cause else None,
        "cost": _costs(frame, [cause])[0] if cause else "",
        "entries": errors.entries_by_id(frame.who, ids),
        "page": page,
        "waiting": waiting,
    }
    return render(request, "errors/entries.html", context)


def _costs(frame: Frame, causes: list[Cause]) -> list[str]:
    """Returns what the most urgent failure of each cause costs."""
    costs = costs_of_causes(frame.who) if causes else {}
    return [cost_html(costs[each.signature], frame.zone) if each.signature in costs else "" for each in causes]


def stack(request: HttpRequest, number: int) -> HttpResponse:
    """A stack is fetched when its entry is opened, since a page of them can be megabytes."""
    return render(request, "errors/stack.html", {"stack": errors.stack_of_entry(principal_of(request), number)})
