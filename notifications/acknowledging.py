"""Records that a person has seen a notification. The first acknowledgement stands."""

from collections import Counter
from collections.abc import Collection, Iterable
from typing import Any

from django.db.models import Count, Exists, Min, OuterRef, QuerySet

from orchestration.db import LARGEST_ID, time
from orchestration.engine.variables import check_text
from orchestration.models import Workflow
from orchestration.operations import audit
from orchestration.operations.notes import keep_comment
from orchestration.principal import Principal, Right
from orchestration.refusals import NotFound, TooLarge

from .lock import exclusive
from .models import Notification, Series
from .models.feed import OPEN
from .queries.feed import SeriesFilter, matching_series
from .queries.visibility import of_workflows

LONGEST_COMMENT, MOST_AT_ONCE, CHUNK = 1000, 10_000, 2000
MOST_ORDERS_NOTED = 2000  # Of a larger row of the feed, the older orders show the note on their cause.


@exclusive
def acknowledge(ids: Collection[int], principal: Principal, comment: str = "") -> list[int]:
    """Acknowledges all of these notifications or none. Returns the ids of those that were not acknowledged yet."""
    fields = _acknowledgement_fields(principal, comment)
    if len(ids) > MOST_AT_ONCE:
        raise TooLarge(f"At most {MOST_AT_ONCE:,} notifications can be acknowledged at once.")
    rows = of_workflows(principal, Notification.objects.filter(id__in=[id for id in ids if 0 < id <= LARGEST_ID]))
    found = list(rows.order_by("id").values_list("id", "series", "acknowledged_at", "series__acknowledged_at"))
    if missing := set(ids) - {id for id, *_ in found}:
        raise NotFound(f"There is no notification {min(missing)}.")
    for workflow in rows.values_list("workflow", flat=True).distinct() if principal.memberships else ():
        principal.require_right(Right.OPERATE, workflow)
    series_by_id = {id: series for id, series, own, through_series in found if not (own or through_series)}
    Notification.objects.filter(id__in=series_by_id).update(**fields)
    if fields["comment"]:
        _leave_notes(fields, Notification.objects.filter(id__in=series_by_id).values_list("order", flat=True))
    _record(
        principal, fields, Counter(Notification.objects.filter(id__in=series_by_id).values_list("workflow", flat=True))
    )
    counts = Counter(series_by_id.values())
    for series in Series.objects.filter(id__in=counts):
        remaining = series.unacknowledged - counts[series.id]
        Series.objects.filter(id=series.id).update(unacknowledged=remaining, **({} if remaining else fields))
    return list(series_by_id)


def acknowledge_series(wanted: SeriesFilter, principal: Principal, comment: str = "", until: int = LARGEST_ID) -> int:
    """Acknowledges whole rows of the feed. Returns how many notifications that covered.

    Repeats that came after the notification with the id `until` stay open, in a row of their own.
    """
    fields = _acknowledgement_fields(principal, comment)
    seen = Notification.objects.filter(OPEN, series=OuterRef("id"), id__lte=until)
    rows = matching_series(principal.narrowed_to(Right.OPERATE), wanted).filter(OPEN, Exists(seen))
    total = 0
    while counts := _acknowledge_chunk(rows, until, principal, fields):
        total += sum(counts)
    return total


@exclusive
def _acknowledge_chunk(rows: QuerySet[Series], until: int, principal: Principal, fields: dict[str, Any]) -> list[int]:
    counts = dict(rows.values_list("id", "unacknowledged")[:CHUNK])
    chunk = Series.objects.filter(id__in=counts)
    if fields["comment"] and counts:
        seen = Notification.objects.filter(OPEN, series__in=counts, id__lte=until)
        orders = seen.order_by("-id").values_list("order", flat=True)[:MOST_ORDERS_NOTED]
        _leave_notes(fields, orders, chunk.values_list("latest__signature", flat=True))
    chunk.update(unacknowledged=0, **fields)
    for series in chunk.filter(latest_id__gt=until):
        counts[series.id] -= _split(series, until)
    by_workflow = Counter[str]()
    for series_id, workflow in chunk.values_list("id", "workflow"):
        by_workflow[workflow] += counts[series_id]
    _record(principal, fields, by_workflow)
    return list(counts.values())


def _record(principal: Principal, fields: dict[str, Any], counts: Counter[str]) -> None:
    """Each workflow gets one row in the audit record, with the number of its notifications."""
    ids = dict(Workflow.objects.filter(name__in=counts).values_list("name", "id"))
    entries = (
        audit.Entry(
            "acknowledge", "notifications", "", ids.get(name), None, fields["comment"], {"count": (None, count)}
        )
        for name, count in counts.items()
    )
    audit.record_all(principal, entries)


def _leave_notes(fields: dict[str, Any], orders: Iterable[int | None], signatures: Iterable[str] = ()) -> None:
    """Those who act on an order see the comment there, without looking into the feed."""
    text, author, at = fields["comment"], fields["acknowledged_by"], fields["acknowledged_at"]
    keep_comment(text, author, at, set(filter(None, orders)), set(signatures))


def _split(series: Series, until: int) -> int:
    """Moves the repeats after `until` to a new, open series. Returns how many of them are unacknowledged."""
    later = series.notifications.filter(id__gt=until)
    totals = later.aggregate(count=Count("id"), unacknowledged=Count("id", filter=OPEN), first_at=Min("at"))
    if not totals["unacknowledged"]:
        return 0
    rest = Series.objects.create(cause=series.cause, latest_id=series.latest_id, **series.topic, **totals)
    later.update(series=rest)
    series.count, series.latest = series.count - rest.count, series.notifications.latest("id")
    series.save()
    return rest.unacknowledged


def _acknowledgement_fields(principal: Principal, comment: str) -> dict[str, Any]:
    principal.require_somewhere(Right.OPERATE)
    check_text("The comment", comment, LONGEST_COMMENT)
    return {"acknowledged_at": time.now(), "acknowledged_by": principal.name, "comment": comment.strip()}
