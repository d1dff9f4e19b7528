"""Finds the runs that match several filters, however rarely those meet.

One index has the columns of all filters. The runs that agree in all of them are a group, and each group's newest runs
stand side by side in it. So the cost depends on the number of groups, and not on the number of runs.
"""

from collections.abc import Collection, Mapping

from orchestration.db import LARGEST_ID, sql

COLUMNS = ("workflow_id", "job", "workstation", "state")  # They are in the sequence of the index.


def newest_runs(filters: Mapping[str, Collection[object]], before: int | None, count: int) -> list[int]:
    """`filters` gives the values that are wanted in some of the columns."""
    levels, parameters = [], list[object]()
    for depth, column in enumerate(COLUMNS):
        levels.append(_level(depth, column in filters))
        if column in filters:
            parameters.append(list(filters[column]))
    # PostgreSQL takes the index only if the ordering names all its columns, and `=` would take them out of it.
    same_group = " AND ".join(f"run.{name} = groups.{name}" for name in COLUMNS[:-1])
    newest = f"""SELECT run.id FROM orchestration_run AS run
        WHERE {same_group} AND {_SAME_STATE} AND run.id < %s ORDER BY run.state DESC, run.id DESC LIMIT"""
    runs = (
        f"SELECT found.id FROM newest_groups AS groups, LATERAL ({newest} %s) AS found"
        if sql.POSTGRES
        else f"SELECT found.id FROM newest_groups AS groups, orchestration_run AS found WHERE found.id IN ({newest} %s)"
    )
    statement = f"""WITH RECURSIVE {", ".join(levels)}, newest_groups AS (
            SELECT * FROM level3 AS groups WHERE state IS NOT NULL ORDER BY coalesce(({newest} 1), 0) DESC LIMIT %s
        ) {runs} ORDER BY 1 DESC LIMIT %s"""
    before = before or LARGEST_ID
    return sql.column(statement, *parameters, before, count, before, count, count)


_SAME_STATE = "run.state = ANY(ARRAY[groups.state])" if sql.POSTGRES else "run.state = groups.state"


def _level(depth: int, is_given: bool) -> str:
    """Returns a query for the values that runs have in the columns up to this one. Its last column may be null.

    It jumps through the index from one value to the next, which is known as a loose index scan.
    """
    *earlier, column = COLUMNS[: depth + 1]
    name, carried = f"level{depth}({', '.join([*earlier, column])})", "".join(f"above.{each}, " for each in earlier)
    above = f"(SELECT * FROM level{depth - 1} WHERE {earlier[-1]} IS NOT NULL)" if earlier else "(SELECT 1)"

    def lowest(condition: str) -> str:
        same = "".join(f"run.{each} = above.{each} AND " for each in earlier)
        return f"(SELECT min(run.{column}) FROM orchestration_run AS run WHERE {same}run.{column} {condition})"

    if is_given:
        value = "given.value" if earlier else "CAST(given.value AS bigint)"
        return f"{name} AS (SELECT {carried}{lowest(f'= {value}')} FROM {above} AS above, {{texts}} AS given)"
    return f"""{name} AS (
        SELECT {carried}{lowest("IS NOT NULL")} FROM {above} AS above
        UNION ALL
        SELECT {carried}{lowest(f"> above.{column}")} FROM level{depth} AS above WHERE {column} IS NOT NULL)"""
