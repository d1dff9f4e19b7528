"""Ways to word a query so that either database takes the right index, whatever its statistics say."""

from collections.abc import Collection
from datetime import date
from typing import Any

from django.db import connection
from django.db.models import F, Lookup, Q, QuerySet, TextField, Value
from django.db.models.functions import Coalesce
from django.db.models.lookups import In

from orchestration.store import reports

MOST_WORKFLOWS_ASKED = 500  # Among more than this, some will have had work lately.


class InIds(Lookup):
    """Means `IN`, but sends its integers as one parameter. The ORM would prepare each of thousands by itself."""

    prepare_rhs = False

    def as_sql(self, compiler: Any, connection: Any) -> tuple[str, Any]:
        column, parameters = self.process_lhs(compiler, connection)
        ids = ",".join(f"{number:d}" for number in self.rhs)
        if connection.vendor == "sqlite":
            return f"{column} IN (SELECT value FROM json_each(%s))", [*parameters, f"[{ids}]"]
        return f"{column} = ANY(%s::bigint[])", [*parameters, f"{{{ids}}}"]


def newest_with(rows: QuerySet[Any], column: str, values: Collection[object]) -> QuerySet[Any]:
    """Keeps the rows that have one of `values` in `column`, newest first, along the index on that column and the id."""
    if len(values) != 1:
        rows = up_to_the_newest_of(rows, values) if column == "workflow_id" else rows
        return rows.filter(**{f"{column}__in": values}).order_by("-id")
    # Given a plain `=`, PostgreSQL may walk the whole table backwards, hoping to meet such rows soon. A list with a
    # second value that no row has makes it keep the column in the ordering, and so take the index.
    (value,) = values
    impossible = "#" if isinstance(value, str) else date.min if isinstance(value, date) else 0
    return rows.filter(**{f"{column}__in": [value, impossible]}).order_by(f"-{column}", "-id")


def up_to_the_newest_of(rows: QuerySet[Any], workflow_ids: Collection[Any]) -> QuerySet[Any]:
    """Tells PostgreSQL where the rows of several workflows end, such as those of a team.

    It looks for them by walking the table backwards, which would take long if they have had no work for months.
    """
    if connection.vendor == "sqlite" or not 0 < len(workflow_ids) <= MOST_WORKFLOWS_ASKED:
        return rows
    return rows.filter(id__lte=reports.newest_id_of_workflows(rows.model, workflow_ids))


def without_index(column: str, values: Collection[object]) -> Q:
    """Means `column IN values`, in a form that keeps the database from choosing that column's index."""
    hidden = F(column) + 0 if column.endswith("_id") else Coalesce(column, Value(""), output_field=TextField())
    return Q(In(hidden, list(values)))
