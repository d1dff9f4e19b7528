"""Ways to word a query so that either database takes the right index, whatever its statistics say."""

from collections.abc import Collection
from datetime import date
from typing import Any

from django.db.models import F, Q, QuerySet, TextField, Value
from django.db.models.functions import Coalesce
from django.db.models.lookups import In


def newest_with(rows: QuerySet[Any], column: str, values: Collection[object]) -> QuerySet[Any]:
    """Keeps the rows that have one of `values` in `column`, newest first, along the index on that column and the id."""
    if len(values) != 1:
        return rows.filter(**{f"{column}__in": values}).order_by("-id")
    # Given a plain `=`, PostgreSQL may walk the whole table backwards, hoping to meet such rows soon. A list with a
    # second value that no row has makes it keep the column in the ordering, and so take the index.
    (value,) = values
    impossible = "#" if isinstance(value, str) else date.min if isinstance(value, date) else 0
    return rows.filter(**{f"{column}__in": [value, impossible]}).order_by(f"-{column}", "-id")


def without_index(column: str, values: Collection[object]) -> Q:
    """Means `column IN values`, in a form that keeps the database from choosing that column's index."""
    hidden = F(column) + 0 if column.endswith("_id") else Coalesce(column, Value(""), output_field=TextField())
    return Q(In(hidden, list(values)))
