"""The error list: its causes, and the entries of one."""

from django.db.models import Q
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from orchestration.engine.states import Phase
from orchestration.models import ErrorEntry
from orchestration.queries import errors
from orchestration.queries.indexes import lane_of

from .. import charts, paging, params
from ..catalogue import Catalogue
from ..context import frame_of
from .watchers import watchers

MOST_PAGES = 10_000


def causes(request: HttpRequest) -> HttpResponse:
    if signature := params.text(request, "signature"):
        return entries(request, signature)
    filters = (
        params.text(request, "workflow"),
        params.text(request, "job"),
        params.choice(request, "phase", list(Phase)),
    )
    skipped = min(params.number(request, "before") or 0, MOST_PAGES * paging.PAGE)
    found = errors.groups(*filters, limit=paging.PAGE + 1, offset=skipped)
    groups = found[: paging.PAGE]
    if held := request.headers.get("X-Rows"):  # the counts go on changing, but no row changes its place
        groups.sort(key=lambda group: held.find(group.signature) % (len(held) + 1))
    watching = watchers([group.newest for group in groups], fresh=not frame_of(request).polling)
    context = {
        "groups": list(zip(groups, charts.sparks(groups), watching, strict=True)),
        "page": paging.Page([], skipped + paging.PAGE if len(found) > paging.PAGE else None),
        "filtered": any(filters) or skipped,
        "phases": {phase.value: phase.capitalize() for phase in Phase},
        "names": [each.name for each in Catalogue().workflows.values()],
    }
    return render(request, "errors/causes.html", context)


def entries(request: HttpRequest, signature: str) -> HttpResponse:
    group = next(iter(errors.groups(signature=signature)), None)
    lane = lane_of(ErrorEntry.objects.all(), "signature", signature)
    if before := params.number(request, "before"):
        lane = lane.filter(id__lt=before)
    wanted = params.text(request, "q")
    rest = errors.containing("text", wanted) | Q(order_id=params.id_in(wanted) or 0) if wanted else None
    page = paging.page_of(lane, rest, leap=params.looking_back(request))
    ids, waiting = paging.hold(page.ids, params.held_rows(request))
    context = {
        "signature": signature,
        "group": group,
        "spark": charts.sparks([group])[0] if group else "",
        "watcher": watchers([group.newest], fresh=not frame_of(request).polling)[0] if group else None,
        "entries": ErrorEntry.objects.filter(id__in=ids).order_by("-id"),
        "page": page,
        "waiting": waiting,
    }
    return render(request, "errors/entries.html", context)


def stack(request: HttpRequest, number: int) -> HttpResponse:
    """Fetched when an entry is opened, since 50 stacks can be megabytes."""
    text = ErrorEntry.objects.filter(id=number).values_list("run__stack", flat=True).first()
    return render(request, "errors/stack.html", {"stack": text})
