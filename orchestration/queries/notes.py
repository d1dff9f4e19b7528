"""The notes on orders and on causes.

A cause can come back months later, when an old note would mislead. So a note on a cause goes with a failure only if
it was written after that failure, or at most a day before it. The cause's own page shows all its notes.
"""

from collections.abc import Collection, Sequence
from datetime import datetime, timedelta
from typing import Any

from django.db.models import F, Max, QuerySet

from orchestration.models import ErrorEntry, Note
from orchestration.principal import Principal

from .errors import Cause
from .indexes import InIds
from .visibility import visible

COVERS_FAILURES_FOR = timedelta(days=1)


def newest_notes(who: Principal, order_ids: Collection[int]) -> dict[int, Note]:
    """Returns the newest note of each order that has one, be it on the order or on a cause that it fails for."""
    entries = ErrorEntry.objects.filter(order_id__in=order_ids)
    of_orders = Note.objects.filter(order_id__in=order_ids).values("order_id")
    of_causes = Note.objects.filter(order_id=None, signature__in=entries.values("signature")).values("signature")
    notes = list(_notes(who).filter(id__in=_newest_ids(of_orders).union(_newest_ids(of_causes), all=True)))
    found = {note.order_id: note for note in notes if note.order_id}
    if by_cause := {note.signature: note for note in notes if not note.order_id}:
        # The signatures are compared here, or the database might read all entries of a large cause.
        for order_id, signature, at in entries.values_list("order", "signature", "at"):
            note = by_cause.get(signature)
            if note and _covers(note, at) and (order_id not in found or found[order_id].id < note.id):
                found[order_id] = note
    return found


def newest_cause_notes(who: Principal, causes: Sequence[Cause]) -> list[Note | None]:
    """Returns the newest note of each cause, in the same sequence."""
    since = {cause.signature: cause.first_at for cause in causes}
    newest = _newest_ids(Note.objects.filter(order_id=None, signature__in=since).values("signature"))
    notes = _notes(who).filter(id__in=newest) if since else ()
    found = {note.signature: note for note in notes if _covers(note, since[note.signature])}
    return [found.get(cause.signature) for cause in causes]


def notes_of_orders(who: Principal, order_ids: Collection[int], count: int) -> list[Note]:
    """Returns the newest notes on these orders and on the causes that they fail for, newest first.

    One acknowledgement leaves its comment on a cause and on many orders, and is returned once.
    """
    entries = ErrorEntry.objects.filter(InIds(F("order_id"), order_ids))
    of_orders = Note.objects.filter(InIds(F("order_id"), order_ids)).values("id")
    of_causes = Note.objects.filter(order_id=None, signature__in=entries.values("signature")).values("id")
    notes = _notes(who).filter(id__in=of_orders.union(of_causes, all=True)).order_by("-id")
    found: dict[tuple[datetime, str, str], Note] = {}
    first_failures: dict[str, datetime] = {}
    for note in notes.iterator():
        if not (note.order_id or first_failures):
            first_failures = _first_failures(entries)
        failed_at = first_failures.get(note.signature)
        if note.order_id or (failed_at and _covers(note, failed_at)):
            found.setdefault((note.at, note.author, note.text), note)
        if len(found) == count:
            break
    return list(found.values())


def notes_of_cause(who: Principal, signature: str, count: int) -> list[Note]:
    """Returns the newest first, however old they are."""
    return list(_notes(who).filter(order_id=None, signature=signature).order_by("-id")[:count])


def _notes(who: Principal) -> QuerySet[Note]:
    return visible(who, Note.objects.all())


def _newest_ids(groups: QuerySet[Note, Any]) -> QuerySet[Note, Any]:
    return groups.annotate(newest=Max("id")).values("newest")


def _covers(note: Note, failed_at: datetime) -> bool:
    return failed_at <= note.at + COVERS_FAILURES_FOR


def _first_failures(entries: QuerySet[ErrorEntry]) -> dict[str, datetime]:
    """Returns the earliest time by signature. Asked to group them, the database might read all entries."""
    return dict(sorted(entries.values_list("signature", "at"), reverse=True))
