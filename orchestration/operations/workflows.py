"""Enabling and disabling workflows."""

from orchestration.db.transactions import transactional
from orchestration.models import Workflow
from orchestration.principal import Principal
from orchestration.queries.definitions import get_workflow

from . import audit, next_starts
from .submit import checked_reason
from .waits import hold_and_release


def enable(name: str, principal: Principal, reason: str = "") -> None:
    _switch(name, principal, reason, enabled=True)


def disable(name: str, principal: Principal, reason: str = "") -> None:
    """It takes no new orders, and holds those that have not started."""
    _switch(name, principal, reason, enabled=False)


def _switch(name: str, principal: Principal, reason: str, enabled: bool) -> None:
    checked_reason(reason)

    @transactional
    def switch() -> None:
        because = "" if enabled else f"by {principal.name}" + (f": {reason}" if reason else "")
        workflow_id = get_workflow(principal, name, retired_too=True).id
        if Workflow.objects.filter(id=workflow_id, enabled=not enabled).update(
            enabled=enabled, disabled_because=because
        ):
            if enabled:
                next_starts.skip_passed_times(workflow_id)
            action, changes = "enable" if enabled else "disable", {"enabled": (not enabled, enabled)}
            audit.record(principal, action, "workflow", name, workflow_id=workflow_id, reason=reason, changes=changes)

    switch()
    hold_and_release()  # This does the first orders at once, and a worker does the rest.
