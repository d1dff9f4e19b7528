"""Enabling and disabling workflows, and holding back their orders meanwhile."""

from orchestration.db import sql
from orchestration.db.transactions import transactional
from orchestration.engine.events import Hold
from orchestration.engine.state import Admission, Start
from orchestration.models import Workflow
from orchestration.principal import SYSTEM, Principal, Role
from orchestration.queries.definitions import workflow_named
from orchestration.store import CHUNK

from . import audit, next_starts
from .orders import act, tell
from .submit import with_reason

_OUT_OF_STEP = f"""
    SELECT id FROM orchestration_order AS o
    WHERE start < {Start.DONE:d} AND start = %s
    AND workflow_id IN (SELECT id FROM orchestration_workflow WHERE {{which}})
    AND NOT EXISTS (SELECT 1 FROM orchestration_run WHERE order_id = o.id AND started_at IS NOT NULL) LIMIT {CHUNK}"""
_ONE_AT_EACH_GATE = f"""
    SELECT o.id FROM {{texts}} AS gates JOIN orchestration_order AS o
    ON o.id = (SELECT min(id) FROM orchestration_order WHERE gate = gates.value AND turn = {Admission.QUEUED:d})
    WHERE coalesce((SELECT turn FROM orchestration_order WHERE id = o.parent_id), 0) <> {Admission.QUEUED:d}"""


def enable(name: str, principal: Principal, reason: str = "") -> None:
    _switch(name, principal, reason, enabled=True)


def disable(name: str, principal: Principal, reason: str = "") -> None:
    """It takes no new orders, and holds those that have not started."""
    _switch(name, principal, reason, enabled=False)


def _switch(name: str, principal: Principal, reason: str, enabled: bool) -> None:
    principal.require(Role.OPERATOR)
    says = with_reason("Enabled" if enabled else "Disabled", reason)

    @transactional
    def switch() -> None:
        because = "" if enabled else f"by {principal.name}" + (f": {reason}" if reason else "")
        workflow_id = workflow_named(name, retired_too=True).id
        if Workflow.objects.filter(id=workflow_id, enabled=not enabled).update(
            enabled=enabled, disabled_because=because
        ):
            if enabled:
                next_starts.skip_passed_times(workflow_id)
            audit.record(principal, name, says)

    switch()
    hold_and_release()  # the first chunk at once; the clock does the rest


def hold_and_release() -> bool:
    """Brings orders that have not started in step with their workflows. Returns whether there may be more."""
    if to_hold := _orders_of("NOT enabled", Start.NOT_YET):
        tell(to_hold, Hold(held=True), SYSTEM, "Held, because its workflow is disabled.")
    if to_release := _orders_of("enabled", Start.HELD):
        tell(to_release, Hold(held=False), SYSTEM, "Released, because its workflow is enabled.")
    return CHUNK in (len(to_hold), len(to_release))


def _orders_of(workflows: str, start: Start) -> list[int]:
    return [number for (number,) in sql.query(_OUT_OF_STEP.replace("{which}", workflows), start.value)]


def fill_places() -> None:
    """Lets in what a raised `max_parallel`, or one too large for a single transaction, has room for."""
    for (number,) in sql.query(_ONE_AT_EACH_GATE, sql.distinct("orchestration_order", "gate")):
        act([number], lambda unit, order: unit.pending.open_gate(order))
