"""The log viewer's pieces. Each holds a few hundred lines, and says how to get those next to it."""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

from django.http import HttpRequest, HttpResponse, StreamingHttpResponse
from django.shortcuts import render

from console.accounts.access import principal_of
from orchestration.models import Run
from orchestration.principal import Principal
from orchestration.queries.logs import Line, RunLog
from orchestration.queries.runs import get_run

from .. import params
from .terminal import shown

# One piece holds at most this much.
LINES, CHARACTERS = 400, 500_000
MOST_HITS = 200


def opening(who: Principal, run: Run, line: int | None) -> dict[str, Any]:
    """Returns the end of the log, or the lines around `line`."""
    piece = _onward(who, run, max(1, line - LINES // 8)) if line else _end(who, run)
    piece = piece if piece["lines"] or piece["last"] or not line else _end(who, run)
    first = next(iter(piece["lines"] + piece["last"]), None)
    return piece | {"earlier": first.number if first and first.number != "1" else None}


def lines(request: HttpRequest, number: int) -> HttpResponse:
    who = principal_of(request)
    run, start = get_run(who, number), params.number(request, "from") or 1
    if before := params.number(request, "before"):
        found = RunLog(who, run.id).lines_before(LINES, before)
        piece = {"lines": shown(found), "earlier": found[0].number if found and found[0].number > 1 else None}
    else:
        piece = _onward(who, run, start)
        if piece["later"] and "follow" in request.GET:  # The job writes faster than anyone reads.
            piece = _end(who, run, start)
    return render(request, "runs/lines.html", piece | {"run": run})


def _onward(who: Principal, run: Run, start: int) -> dict[str, Any]:
    rest = RunLog(who, run.id).lines_from(start)
    found = list(_at_most(rest, LINES, CHARACTERS))
    if following := next(rest, None):
        return {"lines": shown(found), "last": [], "later": following.number}
    return _tail(run, found, start)


def _end(who: Principal, run: Run, start: int | None = None) -> dict[str, Any]:
    found = [line for line in RunLog(who, run.id).lines_before(LINES) if line.number >= (start or 1)]
    skipped = found[0].number - start if found and start else 0
    return _tail(run, found, start or 1) | {"skipped": skipped, "skipped_from": start}


def _tail(run: Run, found: list[Line], start: int) -> dict[str, Any]:
    """While the job runs its last line may be unfinished, so the next piece begins with that line again."""
    if run.ended_at:
        return {"lines": shown(found), "last": [], "later": None}
    follow = found[-1].number if found else start
    return {"lines": shown(found[:-1]), "last": shown(found[-1:]), "later": None, "follow": follow}


def _at_most(found: Iterable[Line], count: int, characters: int) -> Iterator[Line]:
    for line in islice(found, count):
        yield line
        if (characters := characters - len(line.text)) < 0:
            return


def search(request: HttpRequest, number: int) -> HttpResponse:
    who = principal_of(request)
    run, wanted, start = get_run(who, number), params.text(request, "q"), params.number(request, "from") or 1
    if not wanted:
        return HttpResponse()
    found_before = params.number(request, "found") or 0
    room = MOST_HITS - found_before % MOST_HITS
    found = RunLog(who, run.id).search(wanted, start, room)
    context = {
        "run": run,
        "q": wanted,
        "hits": shown(found.hits, wanted),
        "found": found_before + len(found.hits),
        "next": found.next,
        "paused": len(found.hits) == room,
    }
    return render(request, "runs/hits.html", context)


def download(request: HttpRequest, number: int) -> StreamingHttpResponse:
    who = principal_of(request)
    run = get_run(who, number)
    headers = {"Content-Disposition": f'attachment; filename="run-{run.id}.log"'}
    return StreamingHttpResponse(RunLog(who, run.id).text(), content_type="text/plain; charset=utf-8", headers=headers)
