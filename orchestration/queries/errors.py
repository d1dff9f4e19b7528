"""The error list, and its causes."""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import lru_cache
from typing import Any

from django.db.models import Case, F, Max, Q, QuerySet, Sum, When

from orchestration.causes import common_to
from orchestration.models import CauseCount, ErrorEntry
from orchestration.principal import SYSTEM, Principal
from orchestration.store import reports

from .filters import expand_globs, id_in, selected_workflow_ids, without_blanks
from .indexes import newest_with
from .paging import Page, PageRequest, in_order, page_by_position, page_of_ids, page_of_oldest_ids
from .plan import costs_of_causes
from .search import text_contains
from .sharing import SharedRead
from .visibility import sees_everything, visible, visible_workflow_ids

# A cause's text is what its first entry and this many of its newest entries have in common.
SAMPLE = 8
FEW_ENTRIES = 2000
LARGEST_CAUSES = PageRequest(100)
# Every poll asks for the same texts again.
_common_to = lru_cache(maxsize=200)(common_to)


@dataclass(frozen=True)
class ErrorFilter:
    workflows: Sequence[str] = ()
    jobs: Sequence[str] = ()
    phases: Sequence[str] = ()
    signatures: Sequence[str] = ()
    # These two select entries, and do not apply to a list of causes.
    entries: Sequence[int] | None = None
    search: str = ""  # This is an order's id or a part of the text.
    must_exist: bool = True


@dataclass(frozen=True)
class Cause:
    """The entries that share a signature."""

    signature: str
    count: int
    first_at: datetime
    newest: ErrorEntry  # It comes with its workflow.
    texts: tuple[str, ...]  # These are the texts of the newest few entries and of the first.

    @property
    def text(self) -> str:
        return self.newest.text if self.count == 1 else _common_to(self.texts)


def _lookups(who: Principal, wanted: ErrorFilter) -> dict[str, Any]:
    """Entries and the counts of causes have these columns in common."""
    given = {
        "workflow_id__in": selected_workflow_ids(who, wanted.workflows, wanted.must_exist),
        "job__in": expand_globs(wanted.jobs, lambda: set(CauseCount.totals().values_list("job", flat=True))),
        "phase__in": without_blanks(phase.lower() for phase in wanted.phases) or None,
        "signature__in": without_blanks(wanted.signatures) or None,
    }
    return {lookup: list(values) for lookup, values in given.items() if values is not None}


def _entry_condition(wanted: ErrorFilter) -> Q:
    found = Q() if wanted.entries is None else Q(id__in=wanted.entries)
    if wanted.search:
        found &= text_contains("text", wanted.search) | Q(order_id=id_in(wanted.search) or 0)
    return found


def _entries(who: Principal) -> QuerySet[ErrorEntry]:
    return visible(who, ErrorEntry.objects.all())


def _matching(who: Principal, wanted: ErrorFilter) -> QuerySet[ErrorEntry]:
    lookups = _lookups(who, wanted)
    entries = _entries(who).filter(_entry_condition(wanted), **lookups)
    if not sees_everything(who) and "signature__in" not in lookups and _count_of(lookups) <= FEW_ENTRIES:
        # Going through all entries in sequence, in search of a team's few, takes longer than sorting those.
        return entries.order_by(F("id") + 0)
    return entries.order_by("id")


def _count_of(lookups: dict[str, Any]) -> int:
    return int(CauseCount.totals().filter(**lookups).aggregate(total=Sum("count"))["total"] or 0)


def list_entry_ids(who: Principal, wanted: ErrorFilter, request: PageRequest, newest_first: bool = False) -> Page[int]:
    if not newest_first:
        return page_of_oldest_ids(_matching(who, wanted), request)
    lookups = _lookups(who, wanted)
    signatures = lookups.pop("signature__in", None)
    entries = _entries(who).filter(**lookups)
    entries = newest_with(entries, "signature", signatures) if signatures else entries.order_by("-id")
    return page_of_ids(entries.filter(_entry_condition(wanted)), request)


def entries_by_id(who: Principal, ids: Sequence[int]) -> list[ErrorEntry]:
    return in_order(_entries(who), ids)


def list_entries(who: Principal, wanted: ErrorFilter, request: PageRequest) -> Page[ErrorEntry]:
    """Lists entries oldest first, each with its workflow and its run's `stack`."""
    page = list_entry_ids(who, wanted, request)
    entries = _entries(who).select_related("workflow").annotate(stack=F("run__stack"))
    return page.with_items(in_order(entries, page.items))


def list_failed_order_ids(who: Principal, wanted: ErrorFilter, request: PageRequest) -> Page[int]:
    """Lists the order of each entry, oldest first. An order with several entries is listed for each."""
    page = list_entry_ids(who, wanted, request)
    orders = _entries(who).filter(id__in=page.items).order_by("id").values_list("order_id", flat=True)
    return page.with_items(list(orders))


def orders_by_entry(who: Principal, wanted: ErrorFilter, most: int) -> dict[int, int]:
    """Returns the order's id by the entry's id for the oldest `most` entries that match. Bulk restarts use this."""
    return dict(_matching(who, wanted).values_list("id", "order_id")[:most])


def entries_of_order(who: Principal, order_id: int, count: int) -> list[ErrorEntry]:
    """Returns the order's first entries, each with its workflow."""
    # They are sorted here, or the database might walk the primary key in search of them.
    entries = _entries(who).filter(order_id=order_id).select_related("workflow")[:count]
    return sorted(entries, key=lambda entry: entry.id)


def newest_entry_id(who: Principal) -> int:
    if (ids := visible_workflow_ids(who)) is not None:
        return reports.newest_id_of_workflows(ErrorEntry, ids)
    return ErrorEntry.objects.aggregate(last=Max("id"))["last"] or 0


def stack_of_entry(who: Principal, number: int) -> str | None:
    return _entries(who).filter(id=number).values_list("run__stack", flat=True).first()


def list_causes(who: Principal, wanted: ErrorFilter, request: PageRequest) -> Page[Cause]:
    """Lists the causes. Those that hold something up come first, by their urgency, and then the largest."""
    costs = {} if len(wanted.signatures) == 1 else costs_of_causes(who)
    urgent = [signature for signature, cost in costs.items() if cost.resume_by]
    rank = Case(*(When(signature=each, then=place) for place, each in enumerate(urgent)), default=len(urgent))
    totals = visible(who, CauseCount.totals()).filter(**_lookups(who, wanted))
    totals = totals.order_by(*([rank] if urgent else []), "-count", "signature")
    page = page_by_position(totals.values_list("signature", "count"), request)
    counts = dict(page.items)
    samples = reports.samples_of_causes(counts, SAMPLE - 1)
    ends = [id for first, newest, _ in samples for id in (first, newest) if id]
    entries = ErrorEntry.objects.select_related("workflow").in_bulk(ends)
    causes = []
    for first_id, newest_id, texts in samples:
        # A cause whose entries were restarted between these queries is left out.
        if (first := entries.get(first_id)) and (newest := entries.get(newest_id)):
            sample = newest.text, *texts, first.text
            causes.append(Cause(newest.signature, counts[newest.signature], first.at, newest, sample))
    return page.with_items(causes)


def find_cause(who: Principal, signature: str) -> Cause | None:
    causes = list_causes(who, ErrorFilter(signatures=[signature]), PageRequest(1)).items if signature else []
    return causes[0] if causes else None


_largest_of_all = SharedRead(lambda: list_causes(SYSTEM, ErrorFilter(), LARGEST_CAUSES).items)


def largest_causes(who: Principal, fresh: bool) -> list[Cause]:
    """Unless `fresh` is set, this may be what another request read a moment ago."""
    if sees_everything(who):
        return _largest_of_all.get(fresh)
    return list_causes(who, ErrorFilter(), LARGEST_CAUSES).items


def entries_per_interval(
    who: Principal, signatures: Collection[str], seconds: int, most: int
) -> dict[str, Counter[int]]:
    """Counts each cause's entries by the interval since 1970 in which they arose. It reads at most `most` entries."""
    found: dict[str, Counter[int]] = defaultdict(Counter)
    for signature, at in _entries(who).filter(signature__in=signatures).values_list("signature", "at")[:most]:
        found[signature][int(at.timestamp() // seconds)] += 1
    return found


def counts_per_interval(
    who: Principal, signatures: Collection[str], minutes: int, after_minute: int
) -> dict[str, Counter[int]]:
    """Like `entries_per_interval`, but from the stored counts, so it takes any number of entries."""
    counts = visible(who, CauseCount.objects.filter(signature__in=signatures, minute__gt=after_minute))
    rows = counts.annotate(interval=F("minute") / minutes).values_list("signature", "interval").annotate(Sum("count"))
    found: dict[str, Counter[int]] = {signature: Counter() for signature in signatures}
    for signature, interval, count in rows:
        found[signature][interval] = int(count)
    return found
