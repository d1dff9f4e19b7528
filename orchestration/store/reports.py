"""The reads that the ORM cannot express, or not in one query. Only `orchestration.queries` calls them.

They check no permission, so their callers pass only keys that the principal may see.
"""

from collections.abc import Collection, Iterable, Sequence
from datetime import datetime
from itertools import chain
from typing import Any

from django.db.models import Model

from orchestration.db import sql


def newest_runs_of_orders(order_ids: Collection[int], columns: Iterable[str], count: int) -> list[Any]:
    """Returns these columns of each order's newest `count` runs, unsorted."""
    return _newest_rows("orchestration_run", "order_id", order_ids, columns, count)


def newest_orders_of_workflows(workflow_ids: Collection[int], count: int) -> list[tuple[int, int | None]]:
    """Returns the id and the root's id of each workflow's newest `count` orders, unsorted."""
    return _newest_rows("orchestration_order", "workflow_id", workflow_ids, ["id", "root_id"], count)


def newest_id_of_workflows(model: type[Model], workflow_ids: Collection[int]) -> int:
    """Returns 0 if they have no row. The table must have an index on the workflow and the id."""
    rows = _newest_rows(model._meta.db_table, "workflow_id", workflow_ids, ["id"], 1)
    return max((number for (number,) in rows), default=0)


# Each pair is a workflow's id and a date. Comparing it as a whole leaves the database no index but the right one.
_NEWEST_ORDERS_UNTIL = f"""
    SELECT (SELECT id FROM orchestration_order
            WHERE branch = '' AND (workflow_id, order_date) <= (number, {"name::date" if sql.POSTGRES else "name"})
            ORDER BY workflow_id DESC, order_date DESC, id DESC LIMIT 1)
    FROM {{pairs}} AS wanted"""


def newest_orders_up_to(workflows_and_dates: Collection[tuple[int, str]]) -> set[int]:
    """Returns ids among which is the newest order of each workflow and date. The children of a fork do not count."""
    return set(sql.column(_NEWEST_ORDERS_UNTIL, list(workflows_and_dates))) - {None} if workflows_and_dates else set()


def _newest_rows(table: str, column: str, keys: Collection[int], wanted: Iterable[str], count: int) -> list[Any]:
    columns = ", ".join(f"r.{name}" for name in wanted)
    if sql.POSTGRES:
        statement = f"""SELECT r.* FROM {{texts}} AS k CROSS JOIN LATERAL (
            SELECT {columns} FROM {table} AS r WHERE {column} = ANY(ARRAY[k.value::bigint])
            ORDER BY {column} DESC, id DESC LIMIT {count}) AS r"""
    else:
        statement = f"""SELECT {columns} FROM {{texts}} AS k CROSS JOIN {table} AS r
            WHERE r.id IN (SELECT id FROM {table} WHERE {column} = k.value ORDER BY id DESC LIMIT {count})"""
    return sql.query(statement, list(keys))


def recent_successes(jobs: Collection[tuple[int, str]], count: int) -> list[tuple[int, str, datetime, datetime]]:
    """Returns the workflow, job, start and end of each job's last `count` successes.

    `jobs` holds pairs of a workflow's id and a job's name. Only each workflow's newest 300 runs are read.
    """
    one_job = f"""SELECT * FROM (
        SELECT workflow_id, job, started_at, ended_at FROM (
            SELECT workflow_id, job, state, confirmed_by, started_at, ended_at FROM orchestration_run
            WHERE workflow_id IN (%s, 0) ORDER BY workflow_id DESC, id DESC LIMIT 300
        ) AS recent WHERE job = %s AND state = 'succ' AND confirmed_by = '' LIMIT {count}
    ) AS sample"""
    return sql.query(" UNION ALL ".join([one_job] * len(jobs)), *chain.from_iterable(jobs)) if jobs else []


def last_restarts(rule_ids: Sequence[int], count: int) -> list[tuple[int, int]]:
    """Returns the rule and the order of each rule's last `count` restarts, newest first."""
    one_rule = f"""SELECT * FROM (
        SELECT rule_id, order_id FROM orchestration_rulerestart WHERE rule_id = %s ORDER BY at DESC LIMIT {count}
    ) AS last"""
    return sql.query(" UNION ALL ".join([one_rule] * len(rule_ids)), *rule_ids) if rule_ids else []


def samples_of_causes(signatures: Collection[str], count: int) -> list[tuple[int | None, int | None, list[str]]]:
    """Returns each cause's first entry's id, its newest entry's id, and the texts of `count` entries before that."""
    # Given `=`, PostgreSQL may walk the primary key backwards, past every newer entry of other causes.
    entry = """(SELECT {0} FROM orchestration_errorentry WHERE signature BETWEEN wanted.value AND wanted.value
        ORDER BY signature {1}, id {1} LIMIT 1 OFFSET {2})"""
    columns = [entry.format("id", "ASC", 0), entry.format("id", "DESC", 0)]
    columns += [entry.format("text", "DESC", place) for place in range(1, count + 1)]
    rows = sql.query(f"SELECT {', '.join(columns)} FROM {{texts}} AS wanted", list(signatures))
    return [(first, newest, [text for text in texts if text]) for first, newest, *texts in rows]


def queue_lengths(most: int) -> dict[str, int]:
    """Returns how many runs wait for each workstation or pool, counted up to `most`."""
    rows = sql.query(
        f"""WITH RECURSIVE targets(name) AS (
                SELECT min(target) FROM orchestration_queuedrun UNION ALL
                SELECT (SELECT min(target) FROM orchestration_queuedrun WHERE target > targets.name)
                FROM targets WHERE name IS NOT NULL)
            SELECT name, (SELECT count(*) FROM (
                SELECT 1 FROM orchestration_queuedrun WHERE target = targets.name LIMIT {most}) AS queued)
            FROM targets WHERE name IS NOT NULL"""
    )
    return dict(rows)


def jobs_that_ran() -> list[str]:
    return sql.distinct("orchestration_run", "job")


def workstations_that_ran() -> list[str]:
    return sql.distinct("orchestration_run", "workstation")


_SIGNS_OF_CHANGE = """
    SELECT (SELECT id FROM orchestration_auditrecord WHERE workflow_id IS NULL
            ORDER BY workflow_id DESC, id DESC LIMIT 1),
           EXISTS (SELECT 1 FROM orchestration_wait WHERE kind = %s),
           (SELECT max(id) FROM orchestration_auditrecord),
           (SELECT max(id) FROM orchestration_order),
           (SELECT max(id) FROM orchestration_run),
           (SELECT max(id) FROM orchestration_historyline),
           (SELECT max(id) FROM orchestration_errorentry),
           (SELECT id FROM orchestration_run WHERE state IN ('ready', '#') ORDER BY state, id LIMIT 1),
           (SELECT sum(id + coalesce(progress, 0) + length(progress_text)) FROM orchestration_run
            WHERE state = 'running'),
           (SELECT count(*) FROM orchestration_workstation WHERE state = 'online')"""


def signs_of_change(wait_kind: str) -> Sequence[Any]:
    """Returns the record's newest row without a workflow, whether such a wait exists, and figures that work changes."""
    row: Sequence[Any] = sql.query(_SIGNS_OF_CHANGE, wait_kind)[0]
    return row
