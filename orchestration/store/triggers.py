"""Makes the orders of workflow triggers, and remembers the files that file triggers have seen."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import NamedTuple

from orchestration.db import sql
from orchestration.db.writes import Insert, flush
from orchestration.engine import State
from orchestration.engine.events import Created
from orchestration.engine.variables import with_defaults
from orchestration.models import SeenFile
from orchestration.models.workflows import graph_of

from .calls import limited_workflows
from .locked_orders import WORK_OF_A_CHILD, LockedOrders
from .orders import StoredOrder

SUBMITTED_BY = "trigger"
A_MOMENT = 0.001  # seconds
ADD_SEEN_FILES = Insert(SeenFile)


class Follower(NamedTuple):
    followed: int
    id: int
    version_id: int
    enabled: bool


_FOLLOWERS = """
    SELECT followed_id, follower.id, version_id, enabled FROM orchestration_trigger
    JOIN orchestration_workflow AS follower ON follower.id = workflow_id
    WHERE followed_id IN {ids} ORDER BY follower.id"""


def start_followers(unit: LockedOrders, succeeded: Sequence[StoredOrder]) -> None:
    """Call it in the transaction in which these orders succeed, so that each triggers exactly once."""
    followers, waits = defaultdict(list), {}
    for each in sql.select(Follower, _FOLLOWERS, {order.workflow_id for order in succeeded}):
        followers[each.followed].append(each)
        # It is too late here to lock a workflow with a limit, so a later transaction lets such an order in.
        waits[each.id] = A_MOMENT if limited_workflows([(each.id, each.version_id)]) else 0
    for source in succeeded:
        reason = f"after order {source.id} of {source.graph.workflow.name}"
        for each in followers[source.workflow_id]:
            definition, backfill = graph_of(each.version_id).workflow, source.state.backfill
            state = State(backfill=backfill, submitters=list(source.state.submitters))
            order = StoredOrder(each.id, each.version_id, state, source.date, with_defaults(definition, {}))
            order.origin = {"submitted_by": SUBMITTED_BY, "reason": reason}
            unit.count_work(WORK_OF_A_CHILD)
            # What follows from a backfill must not take the slots of tonight's orders either.
            priority = min(source.state.priority, definition.priority) if backfill else None
            unit.apply(order, Created(waits[each.id], priority=priority, deferred=unit.full, held=not each.enabled))


def seen_among(workflow: int, digests: Collection[str]) -> set[str]:
    statement = "SELECT digest FROM orchestration_seenfile WHERE workflow_id = %s AND digest IN {texts}"
    return set(sql.column(statement, workflow, list(digests)))


def mark_seen(workflow: int, digests: Collection[str]) -> None:
    flush({ADD_SEEN_FILES: [{"workflow_id": workflow, "digest": digest} for digest in digests]})
