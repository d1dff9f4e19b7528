"""`/healthz`, for load balancers and for whatever watches the watcher."""

from django.http import HttpRequest, JsonResponse

from orchestration.models import Workstation
from orchestration.operations.isolation import OUTAGE


def workers_online() -> int:
    return sum(each.online for each in Workstation.objects.only("state", "lease_until"))


def check(request: HttpRequest) -> JsonResponse:
    """200 while the database answers. With `?workers=N`, only if that many workers' clocks tick too."""
    try:
        database, workers = True, workers_online()
    except OUTAGE:
        database, workers = False, 0
    wanted = request.GET.get("workers", "0")[:6]
    healthy = database and workers >= (int(wanted) if wanted.isdecimal() else 1)
    body = {"status": "ok" if healthy else "down", "database": database, "workers": workers, "clock": workers > 0}
    return JsonResponse(body, status=200 if healthy else 503, headers={"Cache-Control": "no-store"})
