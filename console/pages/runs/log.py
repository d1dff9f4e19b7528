"""The log viewer's pieces. Each holds a few hundred lines, and says how to get those next to it."""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

from django.http import HttpRequest, HttpResponse, StreamingHttpResponse
from django.shortcuts import render

from orchestration.models import Run
from orchestration.queries import logs
from orchestration.queries.logs import Line
from orchestration.queries.orders import run_numbered

from .. import params
from .terminal import shown

LINES, CHARACTERS = 400, 500_000  # in one piece
SEARCHED_LINES, SEARCHED_CHARACTERS = 30_000, 4_000_000  # by one request; the browser then asks for the next stretch
MOST_HITS = 200


def opening(run: Run, line: int | None) -> dict[str, Any]:
    """The end of the log, or the lines around `line`."""
    piece = _onward(run, max(1, line - LINES // 8)) if line else _end(run)
    piece = piece if piece["lines"] or piece["last"] or not line else _end(run)
    first = next(iter(piece["lines"] + piece["last"]), None)
    return piece | {"earlier": first.number if first and first.number != "1" else None}


def lines(request: HttpRequest, number: int) -> HttpResponse:
    run, start = run_numbered(number), params.number(request, "from") or 1
    if before := params.number(request, "before"):
        found = logs.lines_before(run.id, LINES, before)
        piece = {"lines": shown(found), "earlier": found[0].number if found and found[0].number > 1 else None}
    else:
        piece = _onward(run, start)
        if piece["later"] and "follow" in request.GET:  # the job writes faster than anyone reads
            piece = _end(run, start)
    return render(request, "runs/lines.html", piece | {"run": run})


def _onward(run: Run, start: int) -> dict[str, Any]:
    rest = logs.lines_from(run.id, start)
    found = list(_at_most(rest, LINES, CHARACTERS))
    if following := next(rest, None):
        return {"lines": shown(found), "last": [], "later": following.number}
    return _tail(run, found, start)


def _end(run: Run, start: int | None = None) -> dict[str, Any]:
    found = [line for line in logs.lines_before(run.id, LINES) if line.number >= (start or 1)]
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
    run, wanted, start = run_numbered(number), params.text(request, "q"), params.number(request, "from") or 1
    if not wanted:
        return HttpResponse()
    rest, hits, room = (
        logs.lines_from(run.id, start),
        [],
        MOST_HITS - (params.number(request, "found") or 0) % MOST_HITS,
    )
    folded = wanted.casefold()
    for line in _at_most(rest, SEARCHED_LINES, SEARCHED_CHARACTERS):
        if folded in line.text.casefold():
            hits.append(line)
            if len(hits) == room:
                break
    following = next(rest, None)
    context = {
        "run": run,
        "q": wanted,
        "hits": shown(hits, wanted),
        "found": (params.number(request, "found") or 0) + len(hits),
        "next": following and following.number,
        "paused": len(hits) == room,
    }
    return render(request, "runs/hits.html", context)


def download(request: HttpRequest, number: int) -> StreamingHttpResponse:
    run = run_numbered(number)
    headers = {"Content-Disposition": f'attachment; filename="run-{run.id}.log"'}
    return StreamingHttpResponse(logs.text(run.id), content_type="text/plain; charset=utf-8", headers=headers)
