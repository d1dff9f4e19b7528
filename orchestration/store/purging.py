"""Deletes old orders with all that belongs to them, a bounded number of rows at a time."""

from collections.abc import Collection

from orchestration.db import sql

from . import variables

_TABLES_BY_ORDER = ("historyline", "part", "rulerestart", "wait", "letthrough", "note")


def children_of(parents: Collection[int], limit: int) -> list[int]:
    return sql.column("SELECT id FROM orchestration_order WHERE parent_id IN {ids} LIMIT %s", list(parents), limit)


def lock_orders(ids: Collection[int]) -> list[tuple[int, str]]:
    """Returns the workflow and the state of each order that another purge has not deleted first."""
    statement = "SELECT workflow_id, state FROM orchestration_order WHERE id IN {ids} ORDER BY id {lock}"
    return sql.query(statement, list(ids))


def runs_of(orders: Collection[int], limit: int) -> list[int]:
    return sql.column("SELECT id FROM orchestration_run WHERE order_id IN {ids} LIMIT %s", list(orders), limit)


def delete_log_chunks(runs: Collection[int], limit: int) -> int:
    return sql.execute(
        """DELETE FROM orchestration_logchunk WHERE (run_id, number) IN
           (SELECT run_id, number FROM orchestration_logchunk WHERE run_id IN {ids} LIMIT %s)""",
        list(runs),
        limit,
    )


def keep_result(order: int, succeeded_jobs: str) -> None:
    """Takes the jobs as a JSON list. It changes nothing if this or a newer order of the date is kept already."""
    sql.execute(
        f"""INSERT INTO orchestration_purgedresult AS kept
                (workflow_id, order_date, order_id, start_at, state, outcome, succeeded_jobs)
            SELECT workflow_id, order_date, id, start_at, state, outcome, %s{"::jsonb" if sql.POSTGRES else ""}
            FROM orchestration_order WHERE id = %s
            ON CONFLICT (workflow_id, order_date) DO UPDATE SET
                order_id = excluded.order_id, start_at = excluded.start_at, state = excluded.state,
                outcome = excluded.outcome, succeeded_jobs = excluded.succeeded_jobs
            WHERE excluded.order_id > kept.order_id""",
        succeeded_jobs,
        order,
    )


def delete_orders(ids: Collection[int]) -> None:
    """Their runs and children must be gone."""
    variables.delete_for(ids)
    for table in _TABLES_BY_ORDER:
        sql.execute(f"DELETE FROM orchestration_{table} WHERE order_id IN {{ids}}", list(ids))
    sql.execute("DELETE FROM orchestration_order WHERE id IN {ids}", list(ids))


def delete_empty_cause_counts(limit: int) -> None:
    sql.execute(
        """DELETE FROM orchestration_causecount WHERE (signature, minute) IN
           (SELECT signature, minute FROM orchestration_causecount WHERE count = 0 LIMIT %s {skip_locked})""",
        limit,
    )
