"""The runs that wait for a slot. A workflow has a queue for each priority and each workstation or pool."""

from collections.abc import Collection, Mapping
from typing import NamedTuple

from orchestration.db import sql
from orchestration.db.writes import Delete
from orchestration.language.needs import USUAL_PRIORITY
from orchestration.models import QueuedRun

from .runs import RUN_TO_START, RunToStart

DEQUEUE = Delete(QueuedRun)


class Queue(NamedTuple):
    target: str
    workflow_id: int
    priority: int = USUAL_PRIORITY


# This is the condition of the index `queued_run_in_turn`. A query has to repeat it to use that index.
_IN_TURN = "NOT (priority = -1)"

# Finding the next workflow or priority costs one look into the index, however many runs wait in each queue.
_QUEUES = f"""
    WITH RECURSIVE queues(target, workflow_id) AS (
        SELECT value, CAST(0 AS bigint) FROM {{texts}} AS targets
        UNION ALL
        SELECT target, (SELECT min(workflow_id) FROM orchestration_queuedrun AS queued
                        WHERE queued.target = queues.target AND queued.workflow_id > queues.workflow_id)
        FROM queues WHERE workflow_id IS NOT NULL
    ), levels(target, workflow_id, priority) AS (
        SELECT target, workflow_id, CAST(-1 AS smallint) FROM queues WHERE workflow_id > 0
        UNION ALL
        SELECT target, workflow_id, (SELECT min(priority) FROM orchestration_queuedrun AS queued
                                     WHERE queued.target = levels.target AND queued.workflow_id = levels.workflow_id
                                     AND queued.priority > levels.priority AND {_IN_TURN})
        FROM levels WHERE priority IS NOT NULL
    )
    SELECT target, workflow_id, priority FROM levels WHERE priority >= 0"""
_QUEUES_OR_DRAINING = (
    f"{_QUEUES} UNION ALL SELECT name, 0, 0 FROM orchestration_workstation WHERE name = %s AND draining"
)


def _front_of_queue(target: str, workflow: str, priority: str, how_many: str) -> str:
    """Orders that have started go first, so that orders finish. A disabled workflow holds back the others."""
    return f"""
    SELECT run_id FROM orchestration_queuedrun
    WHERE target = {target} AND workflow_id = {workflow} AND priority = {priority} AND {_IN_TURN}
    AND NOT run_id IN {{ids}} AND avoid <> %s
    AND (NOT first OR (SELECT enabled FROM orchestration_workflow WHERE id = {workflow}))
    ORDER BY target, workflow_id, priority, first, run_id LIMIT {how_many} {{skip_locked}}"""


_FRONT_OF_GIVEN_QUEUE = _front_of_queue("%s", "%s", "%s", "%s")
_FRONT_OF_ONE_QUEUE = f"SELECT {RUN_TO_START} FROM orchestration_run WHERE id IN ({_FRONT_OF_GIVEN_QUEUE})"
_FRONT_OF_WANTED_QUEUE = _front_of_queue("wanted.name", "wanted.workflow", "wanted.level", "wanted.count")
_FRONTS_OF_ALL_QUEUES = f"""
    SELECT wanted.level, found.* FROM json_to_recordset(%s::json)
        AS wanted(name text, workflow bigint, level smallint, count int),
    LATERAL ({_FRONT_OF_WANTED_QUEUE}) AS front,
    LATERAL (SELECT {RUN_TO_START} FROM orchestration_run WHERE id = front.run_id LIMIT 1) AS found"""

_KEYS_OF_RUNS = "(target, workflow_id, run_id) IN (SELECT target, workflow_id, id FROM orchestration_run WHERE {})"
_OF_RUNS = _KEYS_OF_RUNS.format("id IN {ids}")
_OF_ORDERS = _KEYS_OF_RUNS.format("order_id IN {ids}")

_OF_FAMILIES = f"""
    WITH RECURSIVE family(id) AS (
        SELECT id FROM orchestration_order WHERE id IN {{ids}}
        UNION ALL
        SELECT child.id FROM family JOIN orchestration_order AS child ON child.parent_id = family.id
    )
    SELECT target, workflow_id, run_id FROM orchestration_queuedrun AS queued
    WHERE {_KEYS_OF_RUNS.format("order_id IN (SELECT id FROM family)")} AND avoid <> %s
    AND (NOT first OR (SELECT enabled FROM orchestration_workflow WHERE id = queued.workflow_id))
    ORDER BY run_id DESC"""
_LOCK_RUNS = f"""
    SELECT {RUN_TO_START} FROM orchestration_run
    WHERE id IN (SELECT run_id FROM orchestration_queuedrun WHERE {_OF_RUNS} {{skip_locked}})"""


def with_ready_runs(targets: Collection[str]) -> set[Queue]:
    """Returns the queues of these workstations and pools that are not empty. It takes no lock."""
    return set(sql.select(Queue, _QUEUES, set(targets)))


def look(workstation: str, targets: Collection[str]) -> tuple[set[Queue], bool]:
    """Works like `with_ready_runs`, and also says whether the workstation is draining."""
    found = set(sql.select(Queue, _QUEUES_OR_DRAINING, set(targets), workstation))
    draining = Queue(workstation, 0, 0)  # The statement says so with this row, since no workflow has the id 0.
    return found - {draining}, draining in found


def disabled_among(workflows: Collection[int]) -> set[int]:
    statement = "SELECT id FROM orchestration_workflow WHERE id IN {ids} AND NOT enabled"
    return set(sql.column(statement, list(workflows))) if workflows else set()


def lock_fronts(wanted: Mapping[Queue, int], taken: list[int], workstation: str) -> list[tuple[RunToStart, Queue]]:
    """Locks so many runs at the front of each queue. It passes over those that we or others are taking."""
    if not wanted:
        return []
    if sql.POSTGRES:
        requests = [
            {"name": target, "workflow": workflow, "level": priority, "count": how_many}
            for (target, workflow, priority), how_many in wanted.items()
        ]
        rows = sql.query(_FRONTS_OF_ALL_QUEUES, requests, taken, workstation)
        runs = ((level, RunToStart(*row)) for level, *row in rows)
        return sorted((run, Queue(run.target, run.workflow_id, level)) for level, run in runs)
    found = []
    for queue, how_many in wanted.items():
        parameters = *queue, taken, workstation, queue.workflow_id, how_many
        found += [(run, queue) for run in sql.select(RunToStart, _FRONT_OF_ONE_QUEUE, *parameters)]
    return sorted(found)


def runs_of_families(orders: Collection[int], among: Collection[Queue], workstation: str) -> list[int]:
    """Returns the runs of these orders and their descendants that this workstation may take, the newest first."""
    if not orders or not among:
        return []
    found = sql.query(_OF_FAMILIES, list(orders), workstation)
    wanted = {(queue.target, queue.workflow_id) for queue in among}
    return [run for target, workflow, run in found if (target, workflow) in wanted]


def lock_queued(runs: Collection[int]) -> list[RunToStart]:
    """Locks those of the runs that are still on a queue, and that no other worker is taking."""
    return sorted(sql.select(RunToStart, _LOCK_RUNS, list(runs)))


def take_off_queue(runs: Collection[int]) -> set[int]:
    """Returns those that were still on a queue. A worker has claimed the others."""
    # On PostgreSQL the lock waits for a claim that is under way, and then finds its row gone.
    queued = sql.column(f"SELECT run_id FROM orchestration_queuedrun WHERE {_OF_RUNS} {{lock}}", list(runs))
    if queued:
        sql.execute(f"DELETE FROM orchestration_queuedrun WHERE {_OF_RUNS}", queued)
    return set(queued)


def mark_orders_started(orders: Collection[int]) -> None:
    """From now on, disabling their workflow does not hold back these orders' runs."""
    sql.execute(f"UPDATE orchestration_queuedrun SET first = false WHERE {_OF_ORDERS}", list(orders))


def set_priority(order: int, priority: int) -> None:
    sql.execute(f"UPDATE orchestration_queuedrun SET priority = %s WHERE {_OF_ORDERS}", priority, [order])


def targets_with_ready_runs() -> list[str]:
    return sql.distinct("orchestration_queuedrun", "target")


def avoided_workstations() -> list[tuple[str, str]]:
    """Returns each pair of a pool and a workstation that a failover in that pool wants to leave."""
    return sql.query("SELECT DISTINCT target, avoid FROM orchestration_queuedrun WHERE NOT (avoid = '')")


def mark_stranded(runs: Collection[int]) -> list[int]:
    """Returns those that were not marked before, so that only one worker announces each."""
    unmarked = f"SELECT run_id FROM orchestration_queuedrun WHERE NOT stranded AND {_OF_RUNS} {{lock}}"
    found = sql.column(unmarked, list(runs))
    sql.execute(f"UPDATE orchestration_queuedrun SET stranded = true WHERE {_OF_RUNS}", found)
    return found
