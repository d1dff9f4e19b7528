"""Ways to put a query so that either database takes the right index, whatever it knows of the table."""

from datetime import datetime
from typing import Any

from django.db.models import QuerySet, TextField, Value
from django.db.models.functions import Coalesce

DEPTH = 3_000  # rows that one page looks through for what no index answers
OUT_OF_STEP = 1000  # how many places a row's id may lie from where its time would put it


def lane_of(rows: QuerySet[Any], column: str, value: object) -> QuerySet[Any]:
    """Newest first, along the index on `column` and the id.

    Given a plain `=`, PostgreSQL may walk the whole table backwards instead, hoping to meet such rows soon.
    """
    nothing = "#" if isinstance(value, str) else 0  # no name or id
    return rows.filter(**{f"{column}__in": [value, nothing]}).order_by(f"-{column}", "-id")


def floor_of(lane: QuerySet[Any], depth: int = 0) -> int:
    """The id that lies `depth` rows down, by default DEPTH; 0 if there are fewer."""
    depth = depth or DEPTH
    return next(iter(lane.values_list("id", flat=True)[depth - 1 : depth]), 0)


def unindexed(column: str) -> Coalesce:
    """The column's text, in a form that keeps the planner from choosing its index."""
    return Coalesce(column, Value(""), output_field=TextField())


def between(rows: QuerySet[Any], column: str, since: datetime | None, until: datetime | None = None) -> QuerySet[Any]:
    """Ids rise with time, so a period is also a range of ids, which every index can use."""
    ids = rows.model.objects.values_list("id", flat=True)
    for moment, side, sequence, outermost in ((since, "gte", column, min), (until, "lt", f"-{column}", max)):
        if moment:
            inside = {f"{column}__{side}": moment}
            nearest = list(ids.filter(**inside).order_by(sequence)[:OUT_OF_STEP])
            bound = {"id__gte" if side == "gte" else "id__lte": outermost(nearest, default=0)}
            rows = rows.filter(**bound, **inside) if nearest else rows.none()
    return rows
