"""`/healthz`, for load balancers and outside monitors."""

from django.http import HttpRequest, JsonResponse

from orchestration.operations.isolation import OUTAGE
from orchestration.principal import SYSTEM
from orchestration.queries.workstations import stalled_workers, workers_online


def check(request: HttpRequest) -> JsonResponse:
    """Answers 200 while the database does. With `?workers=N`, that many workers must be online and get work done."""
    try:
        database, workers = True, workers_online(SYSTEM) - len(stalled_workers(SYSTEM))
    except OUTAGE:
        database, workers = False, 0
    wanted = request.GET.get("workers", "0")[:6]
    healthy = database and workers >= (int(wanted) if wanted.isdecimal() else 1)
    body = {"status": "ok" if healthy else "down", "database": database, "workers": workers, "clock": workers > 0}
    return JsonResponse(body, status=200 if healthy else 503, headers={"Cache-Control": "no-store"})
