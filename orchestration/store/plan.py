"""The reads behind the plan. They check no permission, and give times as seconds since 1970."""

from collections.abc import Collection
from datetime import date
from typing import Any, NamedTuple

from orchestration.db import sql


def _seconds(column: str) -> str:
    """Thousands of rows are read at a time, and a number is several times cheaper to fetch than a datetime."""
    if sql.POSTGRES:
        return f"round(extract(epoch FROM {column})::numeric, 3)::float8"
    return f"round((julianday({column}) - 2440587.5) * 86400, 3)"


class Stamp(NamedTuple):
    """Tells with one cheap read whether a forecast is out of date."""

    revision: str  # It changes with the definitions.
    decisions: str  # It changes with the holds, and with what people decide about starts.
    activity: str  # It changes when any order moves, and when something is learned.
    wanted_at: float  # Somebody last read a stored plan then.
    claimed_until: float  # Until then, a process of one worker sees to the forecast.


_PARTS_OF_STAMP = (
    (
        # A version that a dry run has rolled back can leave its id to another, so the time is part of it.
        "SELECT id || ' ' || created_at FROM orchestration_version ORDER BY id DESC LIMIT 1",
        "SELECT count(*) || ' ' || sum(id) FROM orchestration_workflow WHERE retired",
        "SELECT count(*) || ' ' || sum(id) FROM orchestration_workflow WHERE NOT enabled",
        "SELECT sum(id) FROM orchestration_team WHERE retired",
    ),
    (
        "SELECT count(*) || ' ' || max(id) FROM orchestration_hold WHERE NOT ended",
        "SELECT count(*) || ' ' || max(decided_at) FROM orchestration_startdecision",
    ),
    (
        "SELECT max(id) FROM orchestration_order",
        "SELECT max(id) FROM orchestration_run",
        "SELECT max(id) FROM orchestration_historyline",
        "SELECT sum(id + coalesce(progress, 0)) FROM orchestration_run WHERE state = 'running'",
        "SELECT min(id) FROM orchestration_order WHERE ended_at IS NULL",
        "SELECT max(learned_at) FROM orchestration_usualtimes",
    ),
    ("SELECT max(wanted_at) FROM orchestration_storedplan", "SELECT max(claimed_until) FROM orchestration_storedplan"),
)
_STAMP = "SELECT " + ", ".join(f"({query})" for part in _PARTS_OF_STAMP for query in part)
_REVISION = "SELECT " + ", ".join(f"({query})" for query in _PARTS_OF_STAMP[0])


def stamp() -> Stamp:
    values = iter(sql.query(_STAMP)[0])
    revision, decisions, activity = (" ".join(str(next(values)) for _ in part) for part in _PARTS_OF_STAMP[:3])
    return Stamp(revision, decisions, activity, next(values) or 0, next(values) or 0)


def revision() -> str:
    """Returns only this part of the stamp, which is several times cheaper."""
    return " ".join(map(str, sql.query(_REVISION)[0]))


def order_counts(states: Collection[str]) -> list[tuple[int, str, int]]:
    """Returns each workflow's id with a state and the number of its orders in that state, children included."""
    return sql.query(
        """SELECT workflow_id, name, CAST(sum(count) AS bigint) FROM orchestration_ordercount
           WHERE hour = 0 AND name IN {texts} GROUP BY workflow_id, name HAVING sum(count) > 0""",
        list(states),
    )


class OrderRow(NamedTuple):
    id: int
    workflow_id: int
    version_id: int
    order_date: date
    state: str
    outcome: str | None
    submitted_by: str
    submitted_at: float
    start_at: float
    ended_at: float | None
    parent_id: int | None = None  # Only `oldest_in_state` reads these.
    line: str | None = None
    engine: str = ""


_TIMES = ", ".join(_seconds(f"r.{name}") for name in ("submitted_at", "start_at", "ended_at"))
_COLUMNS = f"r.id, r.workflow_id, r.version_id, r.order_date, r.state, r.outcome, r.submitted_by, {_TIMES}"


def _first_rows(table: str, key: str, keys: Collection[int], columns: str, rest: str, *parameters: object) -> list[Any]:
    """`rest` ends with the ORDER BY of an index and a LIMIT, so each key costs the same however many rows it has."""
    if sql.POSTGRES:
        statement = f"""SELECT {columns} FROM {{texts}} AS k CROSS JOIN LATERAL (
            SELECT * FROM {table} WHERE {key} = ANY(ARRAY[k.value::bigint]) {rest}) AS r"""
    else:
        statement = f"""SELECT {columns} FROM {{texts}} AS k CROSS JOIN {table} AS r
            WHERE r.id IN (SELECT id FROM {table} WHERE {key} = k.value {rest})"""
    return sql.query(statement, list(keys), *parameters) if keys else []


def _of_each_workflow(columns: str, condition: str, workflows: Collection[int], value: object, most: int) -> list[Any]:
    return _first_rows(
        "orchestration_order", "workflow_id", workflows, columns, f"AND {condition} LIMIT %s", value, most
    )


def oldest_in_state(workflows: Collection[int], state: str, most: int) -> list[OrderRow]:
    """Returns up to `most` orders of each workflow, children included."""
    columns, condition = f"{_COLUMNS}, r.parent_id, r.line, r.engine", "state = %s ORDER BY workflow_id, state, id"
    return [OrderRow(*row) for row in _of_each_workflow(columns, condition, workflows, state, most)]


def newest_finished(workflows: Collection[int], most: int) -> list[OrderRow]:
    """Returns up to `most` orders of each workflow, without the children of forks."""
    condition = "state = %s AND branch || '' = '' ORDER BY workflow_id DESC, state DESC, id DESC"
    return [OrderRow(*row) for row in _of_each_workflow(_COLUMNS, condition, workflows, "finished", most)]


_OF_DATE = "order_date = %s AND branch = '' ORDER BY workflow_id DESC, order_date DESC, id DESC"


def newest_for_date(workflows: Collection[int], day: date, most: int) -> list[OrderRow]:
    """Returns up to `most` orders of each workflow, without the children of forks."""
    return [OrderRow(*row) for row in _of_each_workflow(_COLUMNS, _OF_DATE, workflows, day.isoformat(), most)]


def results_for_date(workflows: Collection[int], day: date) -> list[tuple[int, int, str | None]]:
    """Returns the workflow, the id and the outcome of each workflow's newest order for the date."""
    return _of_each_workflow("r.workflow_id, r.id, r.outcome", _OF_DATE, workflows, day.isoformat(), 1)


def older_for_date(workflow: int, day: date, skip: int, most: int) -> list[OrderRow]:
    """Returns a part of the workflow's orders for the date, oldest first."""
    statement = f"""SELECT {_COLUMNS} FROM orchestration_order AS r
        WHERE workflow_id = %s AND order_date = %s AND branch = '' ORDER BY workflow_id, order_date, id
        LIMIT %s OFFSET %s"""
    return sql.select(OrderRow, statement, workflow, day.isoformat(), most, skip)


def orders_by_id(ids: Collection[int]) -> list[OrderRow]:
    statement = f"SELECT {_COLUMNS} FROM orchestration_order AS r WHERE id IN {{ids}}"
    return sql.select(OrderRow, statement, list(ids)) if ids else []


def counts_for_date(day: date) -> list[tuple[int, str, str | None, int]]:
    """Returns the number of the date's orders for each workflow, state and outcome."""
    return sql.query(
        """SELECT workflow_id, state, outcome, count(*) FROM orchestration_order
           WHERE order_date = %s AND branch || '' = '' GROUP BY workflow_id + 0, workflow_id, state, outcome""",
        day.isoformat(),
    )


def running_jobs() -> list[tuple[int, str, float, str, int | None]]:
    """Returns the order, step, start, workstation and progress of each, apart from recovery jobs."""
    return sql.query(
        f"""SELECT order_id, step, {_seconds("started_at")}, workstation, progress FROM orchestration_run
            WHERE state = 'running' AND NOT recovery"""
    )


def waits_of(orders: Collection[int]) -> list[tuple[int, str, str, float | None, str, str]]:
    """Returns the order, kind, step, due time, resource and file pattern of each."""
    statement = f"SELECT order_id, kind, step, {_seconds('due_at')}, resource, pattern FROM orchestration_wait"
    return sql.query(f"{statement} WHERE order_id IN {{ids}}", list(orders)) if orders else []


def history_of(orders: Collection[int], kind: str) -> list[tuple[int, float, str]]:
    """Returns the order, time and data of their entries of one kind, oldest first."""
    statement = f"SELECT order_id, {_seconds('at')}, data FROM orchestration_historyline"
    statement += " WHERE order_id IN {ids} AND kind = %s ORDER BY order_id, id"
    return sql.query(statement, list(orders), kind) if orders else []


def successful_runs(orders: Collection[int]) -> list[tuple[int, str, str, float]]:
    """Returns the order, step, job and duration of each. A run that a person has confirmed did not really succeed."""
    return sql.query(
        f"""SELECT order_id, step, job, {_seconds("ended_at")} - {_seconds("started_at")} FROM orchestration_run
            WHERE order_id IN {{ids}} AND state || '' = 'succ' AND NOT recovery AND confirmed_by = ''
            AND started_at IS NOT NULL""",
        list(orders),
    )


def first_starts(orders: Collection[int]) -> list[tuple[int, float | None, float | None]]:
    """Returns each order with when its first own job started, and when its first child was made."""
    first_run = f"""SELECT {_seconds("started_at")} FROM orchestration_run
        WHERE order_id = r.id AND started_at IS NOT NULL ORDER BY order_id, id LIMIT 1"""
    first_child = f"""SELECT {_seconds("submitted_at")} FROM orchestration_order
        WHERE parent_id = r.id ORDER BY parent_id, id LIMIT 1"""
    statement = f"SELECT id, ({first_run}), ({first_child}) FROM orchestration_order AS r WHERE id IN {{ids}}"
    return sql.query(statement, list(orders)) if orders else []


def work_of(orders: Collection[int], most: int) -> list[tuple[int, bool, float, float | None]]:
    """Returns the newest runs and children of each order: the order, whether it went well, its start and its end."""
    runs = f"""r.order_id, r.state = 'succ', {_seconds("r.started_at")}, {_seconds("r.ended_at")}"""
    # A child that has failed is still open, but its work has stopped.
    stopped_at = _seconds("CASE WHEN r.state IN ('failed', 'suspended') THEN r.changed_at ELSE r.ended_at END")
    went_well = "r.state = 'suspended' OR coalesce(r.outcome, '') = 'successful'"
    children = f"r.parent_id, {went_well}, {_seconds('r.submitted_at')}, {stopped_at}"
    found = _first_rows("orchestration_run", "order_id", orders, runs, "ORDER BY order_id DESC, id DESC LIMIT %s", most)
    found += _first_rows(
        "orchestration_order", "parent_id", orders, children, "ORDER BY parent_id DESC, id DESC LIMIT %s", most
    )
    return [row for row in found if row[2] is not None]
