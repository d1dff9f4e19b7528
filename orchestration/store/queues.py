"""The statements that find a workstation's lanes, and take runs from their fronts."""

from collections.abc import Callable, Collection, Mapping
from typing import Any

from orchestration.db import sql
from orchestration.db.statements import Statement

from . import orders

Queue = tuple[str, int]  # a target and a workflow: the unit that takes turns at a slot
DRAINING = ("", 0)
RUN_COLUMNS = "id, order_id, root_id, workflow_id, version_id, step, job, context, target"

# One index probe for each lane, however many runs wait in it.
_QUEUES = """
    WITH RECURSIVE lanes(target, workflow) AS (
        SELECT value, CAST(0 AS bigint) FROM {texts} AS targets
        UNION ALL
        SELECT target, (SELECT min(workflow_id) FROM orchestration_queuedrun AS t
                        WHERE t.target = lanes.target AND t.workflow_id > lanes.workflow)
        FROM lanes WHERE workflow IS NOT NULL
    )
    SELECT target, workflow FROM lanes
    WHERE workflow > 0 UNION ALL SELECT '', 0 FROM orchestration_workstation WHERE name = %s AND draining"""
_FRONT = """
    SELECT target, workflow_id, run_id FROM orchestration_queuedrun
    WHERE target = {0} AND workflow_id = {1} AND avoid <> %s AND {{right}}
    AND (NOT first OR (SELECT enabled FROM orchestration_workflow WHERE id = {1}))
    ORDER BY target, workflow_id, run_id LIMIT {2} {{skip}}"""
# Unless it is materialized, PostgreSQL may run the choice again for each row, and take more than its limit.
_TAKE = """
    DELETE FROM orchestration_queuedrun WHERE (target, workflow_id, run_id)
    IN (WITH chosen AS MATERIALIZED ({}) SELECT * FROM chosen) RETURNING run_id"""
_TAKE_FROM_ONE = _TAKE.format(_FRONT.format("%s", "%s", "%s"))
_TAKE_FROM_ALL = _TAKE.format(
    "SELECT front.* FROM json_to_recordset(%s::json) AS queue(name text, workflow bigint, count int),"
    f" LATERAL ({_FRONT.format('queue.name', 'queue.workflow', 'queue.count')}) AS front"
)
_START = "UPDATE orchestration_run SET state = 'running', workstation = %s, started_at = %s"
_START_RUNS = f"{_START} WHERE id IN {{ids}} RETURNING {RUN_COLUMNS}"
_START_TAKEN = f"""{_START} WHERE id = ANY(ARRAY(SELECT * FROM taken))
    RETURNING {RUN_COLUMNS}, (SELECT json_build_array({orders.COLUMNS}) FROM orchestration_order WHERE id = order_id)"""


def with_ready_runs(targets: Collection[str], workstation: str) -> set[Queue]:
    """Includes `DRAINING` if the workstation is to take none. It takes no lock."""
    return set(sql.query(_QUEUES, set(targets), workstation))


def take(wanted: Mapping[Queue, int], workstation: str, now: str, then: Callable[[list[Any]], None]) -> list[Statement]:
    """Starts up to so many runs of each lane. `then` gets each one's `RUN_COLUMNS` and, on PostgreSQL, its order."""
    if sql.POSTGRES:
        queues = [
            {"name": target, "workflow": workflow, "count": count} for (target, workflow), count in wanted.items()
        ]
        return [Statement(_START_TAKEN, (queues, workstation, workstation, now), then, f"taken AS ({_TAKE_FROM_ALL})")]
    taken: list[Any] = []

    def start(last: list[Any]) -> None:
        then(sql.query(_START_RUNS, workstation, now, [run for (run,) in taken + last]))

    asked = [Statement(_TAKE_FROM_ONE, (*queue, workstation, queue[1], n), taken.extend) for queue, n in wanted.items()]
    asked[-1].then = start
    return asked
