"""The Audit page: who did what."""

from datetime import UTC, datetime, time, timedelta

from django.http import HttpRequest, HttpResponseBase
from django.shortcuts import render

from console import audit_csv
from orchestration.queries.audit import AuditFilter, list_records
from orchestration.queries.workflows import WorkflowIndex

from . import params
from .context import frame_of

# These are only suggestions. The field takes any action.
USUAL_ACTIONS = "submit approve reject resume restart release suspend cancel resubmit confirm apply remove sign_in"


def listing(request: HttpRequest) -> HttpResponseBase:
    who = frame_of(request).who
    wanted = AuditFilter(
        actors=params.texts(request, "actor"),
        actions=params.texts(request, "action"),
        workflows=params.texts(request, "workflow"),
        orders=params.numbers(params.texts(request, "order")),
        since=_midnight(request, "from"),
        until=_midnight(request, "to", days_later=1),
        must_exist=False,
    )
    if params.text(request, "format") == "csv":
        return audit_csv.response_for(who, wanted)
    context = {
        "page": list_records(who, wanted, params.page_request(request)),
        "filtered": any(vars(wanted).values()),
        "orders": wanted.orders,
        "names": WorkflowIndex(who).names,
        "actions": USUAL_ACTIONS.split(),
    }
    return render(request, "audit/list.html", context)


def _midnight(request: HttpRequest, name: str, days_later: int = 0) -> datetime | None:
    """The days are those of the viewer's zone, as the times on the page are."""
    days = [day for day in params.dates(request, name) if 1900 < day.year < 9000]
    if not days:
        return None
    return datetime.combine(days[0] + timedelta(days=days_later), time(), frame_of(request).zone).astimezone(UTC)
