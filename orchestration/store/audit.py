"""Makes the rows of the audit record. Every row is made here, so no secret's value can get into one."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import date

from orchestration.db import sql
from orchestration.db.writes import Insert, Row
from orchestration.hidden_text import masked
from orchestration.models import AuditRecord
from orchestration.principal import Principal

ADD_AUDIT_RECORDS = Insert(AuditRecord)
LONGEST_VALUE = 2000

Changes = Mapping[str, tuple[object, object]]  # Each has its old and its new value. None means that there is none.


@dataclass(frozen=True)
class Entry:
    """What was done, and to what. See `AuditRecord` for the fields."""

    action: str
    kind: str
    name: str | int
    workflow_id: int | None = None
    order_id: int | None = None
    reason: str = ""
    changes: Changes = field(default_factory=dict)


def row_for(principal: Principal, entry: Entry, stamp: str) -> Row:
    """A change whose old and new values are the same is left out."""
    changes = {
        name: {"old": _as_stored(old), "new": _as_stored(new)}
        for name, (old, new) in entry.changes.items()
        if old != new
    }
    return {
        "at": stamp,
        "actor": principal.name,
        "way": principal.way.value,
        "token": principal.token,
        "action": entry.action,
        "kind": entry.kind,
        "name": masked(str(entry.name)),
        "workflow_id": entry.workflow_id,
        "order_id": entry.order_id,
        "reason": masked(entry.reason),
        "changes_json": sql.to_json(changes),
        "note": "",
    }


def _as_stored(value: object) -> object:
    """Masks the secrets that a job has put into a text, and cuts what is very long."""
    if value is None or isinstance(value, bool | int | float):
        return value
    if isinstance(value, date):
        return value.isoformat()
    text = masked(value if isinstance(value, str) else sql.to_json(value))
    return text if len(text) <= LONGEST_VALUE else f"{text[:LONGEST_VALUE]}… ({len(text):,} characters)"


def actors() -> list[str]:
    return sql.distinct("orchestration_auditrecord", "actor")
