"""Pages the rows that pass a condition which their own index does not answer. The answer is always complete."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from itertools import islice
from typing import Any

from django.db.models import F, Max, Min, Q, QuerySet
from django.db.models.functions import Coalesce
from django.db.models.lookups import GreaterThanOrEqual, LessThan

from .indexes import InIds
from .paging import Page, PageRequest

FIRST_DEPTH, GROWTH = 1000, 4
MOST_IDS_IN_A_QUERY = 2000
# A row gets its time when its transaction begins, and its id later. No transaction lasts this long.
LONGEST_TRANSACTION = timedelta(minutes=1)

# Given a cursor and a number, this returns about so many ids, newest first, among which are all rows that match.
Candidates = Callable[[int | None, int], Page[int]]


@dataclass(frozen=True)
class Period:
    """The rows whose time in the indexed `column` is at or after `since`, and before `until`."""

    column: str
    since: datetime | None = None
    until: datetime | None = None

    def along_ids(self, model: Any) -> Q:
        """Selects the period's rows, for a query that goes by id. It begins and stops where the period does.

        Ids rise only roughly with time, so finding those places reads the rows near each end of the period.
        """
        if not (self.since or self.until):
            return Q()
        times = self._rows(model).values_list(self.column, flat=True)
        first, last = times.order_by(self.column).first(), times.order_by(f"-{self.column}").first()
        if not (first and last):
            return Q(id__lt=0)
        # Wrapping a column in an expression keeps the database from using its index, which is the wrong one here.
        number, moment, limits = F("pk") + 0, Coalesce(self.column, self.column), Q()
        if self.since:
            lowest = replace(self, until=first + LONGEST_TRANSACTION)._rows(model).aggregate(id=Min(number))["id"]
            limits &= Q(GreaterThanOrEqual(moment, self.since), id__gte=lowest or 0)
        if self.until:
            highest = replace(self, since=last - LONGEST_TRANSACTION)._rows(model).aggregate(id=Max(number))["id"]
            limits &= Q(LessThan(moment, self.until), id__lte=highest or 0)
        return limits

    def _rows(self, model: Any) -> QuerySet[Any]:
        limits = {f"{self.column}__gte": self.since, f"{self.column}__lt": self.until}
        rows: QuerySet[Any] = model.objects.filter(**{lookup: moment for lookup, moment in limits.items() if moment})
        return rows


def page_of_matches(
    rows: QuerySet[Any], condition: Q, candidates: Candidates | None, request: PageRequest
) -> Page[int]:
    """Returns the ids on one page of those `rows` that pass `condition`. An index must give `rows` newest first."""
    found = list(islice(_matches(rows, condition, candidates, request), request.size + 1))
    return Page(found[: request.size], found[request.size - 1] if len(found) > request.size else None)


def end_of_scan(rows: QuerySet[Any], depth: int) -> int | None:
    """Returns the id of the last row that a scan of `depth` rows reaches, or None if there are fewer rows."""
    return next(iter(rows.values_list("id", flat=True)[depth - 1 : depth]), None)


def _matches(rows: QuerySet[Any], condition: Q, candidates: Candidates | None, request: PageRequest) -> Iterator[int]:
    """Goes back through the rows and through the candidates in turn, with growing strides.

    Either may be millions, and nobody knows beforehand which are fewer. This costs about twice the shorter way.
    """

    def passing(some: QuerySet[Any]) -> list[int]:
        return list(some.filter(condition).values_list("id", flat=True)[: request.size + 1])

    cursor, depth = request.cursor, FIRST_DEPTH
    while True:
        older = rows if cursor is None else rows.filter(id__lt=cursor)
        cursor = end_of_scan(older, depth) if condition else None
        found = passing(older if cursor is None else older.filter(id__gte=cursor))
        yield from found
        if cursor is None:
            return
        next_stride_should_do = len(found) * GROWTH > request.size
        if candidates and not next_stride_should_do:
            maybe = candidates(cursor, depth)
            for start in range(0, len(maybe.items), MOST_IDS_IN_A_QUERY):
                yield from passing(rows.filter(InIds(F("id"), maybe.items[start : start + MOST_IDS_IN_A_QUERY])))
            if (cursor := maybe.next) is None:
                return
        depth *= GROWTH
