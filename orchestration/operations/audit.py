"""Writes to the audit record, in the transaction of the action, so that both commit or neither does.

Actions on orders are recorded by `orders.act`, and so need no call of their own.
"""

from collections.abc import Iterable

from django.conf import settings
from django.db import connection

from orchestration.db import time
from orchestration.db.writes import flush
from orchestration.principal import Principal
from orchestration.refusals import Invalid
from orchestration.store.audit import ADD_AUDIT_RECORDS, Changes, row_for
from orchestration.store.audit import Entry as Entry


def record(
    principal: Principal,
    action: str,
    kind: str,
    name: str | int,
    *,
    workflow_id: int | None = None,
    order_id: int | None = None,
    reason: str = "",
    changes: Changes | None = None,
) -> None:
    """Those who may view the workflow see the row. Without a workflow, only admins do."""
    record_all(principal, [Entry(action, kind, name, workflow_id, order_id, reason, changes or {})])


def record_all(principal: Principal, entries: Iterable[Entry]) -> None:
    """Writes them with one statement."""
    assert connection.in_atomic_block, "An action and its record must be in one transaction."
    stamp = time.stamp(time.seconds())
    flush({ADD_AUDIT_RECORDS: [row_for(principal, entry, stamp) for entry in entries]})


def needs_a_reason(principal: Principal) -> bool:
    return bool(settings.REQUIRE_REASON) and principal.is_a_person


def require_reason(principal: Principal, reason: str) -> None:
    """Call it before a person's action on an order."""
    if needs_a_reason(principal) and not reason.strip():
        raise Invalid("Give a reason. This installation needs one for every action on an order.")
