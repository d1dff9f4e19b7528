"""Storing and retiring definitions."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from django.db import transaction
from django.db.models import Max

from orchestration import hooks, language
from orchestration.db import time
from orchestration.db.transactions import transactional
from orchestration.language import KINDS, Document, Faults
from orchestration.models import Rule, Version, Workflow
from orchestration.principal import Principal, Role
from orchestration.queries.definitions import newest, stored_workflow
from orchestration.refusals import WrongState
from orchestration.store.locks import lock_until_commit

from . import audit, schedules

APPLY_LOCK = 0x6F726368  # one apply at a time, so that versions are numbered without gaps or twins
AT_ONCE = 500  # documents that share their statements


@dataclass(frozen=True)
class Applied:
    document: Document
    version: int
    changed: bool
    before: str  # the source that was stored; empty for a new definition


@transactional
def apply(documents: Sequence[Document], principal: Principal | str, dry_run: bool = False) -> list[Applied]:
    """Stores all of them or, raising `Faults`, none."""
    principal = Principal(principal) if isinstance(principal, str) else principal
    principal.require(Role.ADMIN)
    lock_until_commit(APPLY_LOCK)
    if faults := language.faults_among(documents, stored_workflow):
        raise Faults([fault for _, fault in faults])
    parts = (documents[start : start + AT_ONCE] for start in range(0, len(documents), AT_ONCE))
    applied = [each for part in parts for each in _store(part, principal)]
    transaction.set_rollback(dry_run)
    return applied


def _store(documents: Sequence[Document], principal: Principal) -> list[Applied]:
    latest = _newest_versions({document.name for document in documents})
    edits = [_Edit(document, latest.get((document.kind, document.name)), principal) for document in documents]
    Version.objects.bulk_create(
        [edit.version for edit in edits if edit.version is not edit.last],
        update_conflicts=True,
        unique_fields=["kind", "name", "number"],
        update_fields=["source", "data"],
    )
    _point_workflows_at([edit for edit in edits if edit.document.kind == "workflow"])
    for edit in edits:
        if edit.document.kind == "restart_rule":
            edit.changed |= _point_rule_at(edit.version)
    changes = [edit for edit in edits if edit.changed]
    audit.record_all(principal, [(edit.document.name, f"Applied version {edit.version.number}") for edit in changes])
    for edit in changes:
        for listener in hooks.on_applied:
            listener(edit.document, edit.previous, principal.name)
    return [Applied(edit.document, edit.version.number, edit.changed, edit.before) for edit in edits]


def _newest_versions(names: set[str]) -> dict[tuple[str, str], Version]:
    # A name's versions are numbered in the sequence of their ids.
    last = Version.objects.filter(kind__in=KINDS, name__in=names).values("kind", "name").annotate(last=Max("id"))
    return {(each.kind, each.name): each for each in Version.objects.filter(id__in=last.values("last"))}


class _Edit:
    """A document beside the last version with its name. `version` is that, or the row that follows or amends it."""

    def __init__(self, document: Document, last: Version | None, principal: Principal) -> None:
        self.document, self.last, self.before = document, last, last.source if last else ""
        data, stored = document.data, last.data if last else {}
        self.changed = stored != data
        if last and not self.changed and last.source == document.source:
            self.version = last
            return
        is_new = _versioned(stored) != _versioned(data)
        self.version = Version(kind=document.kind, name=document.name, source=document.source, data=data)
        self.version.number, self.version.created_by = (last.number if last else 0) + is_new, principal.name

    @property
    def previous(self) -> language.Definition | None:
        return self.last.definition if self.last else None


def _versioned(data: dict[str, Any]) -> dict[str, Any]:
    """A document without its jobs' mail settings, which have no versions."""
    return data | {"jobs": {name: job | {"mail": None} for name, job in data.get("jobs", {}).items()}}


def _point_workflows_at(edits: list[_Edit]) -> None:
    named = Workflow.objects.filter(name__in=[edit.document.name for edit in edits], retired=False)
    current = set(named.order_by("id").select_for_update(no_key=True).values_list("version_id", flat=True))
    moved = [edit for edit in edits if edit.version.id not in current]
    workflows = Workflow.objects.bulk_create(
        [Workflow(name=edit.document.name, version=edit.version) for edit in moved],
        update_conflicts=True,
        unique_fields=["name"],
        update_fields=["version", "retired"],
    )
    timetables = {}
    for edit, workflow in zip(moved, workflows, strict=True):
        edit.changed = True
        timetables[workflow.id] = _schedules(edit.previous), _schedules(edit.document.definition)
    schedules.replace_next_starts(timetables)


def _schedules(definition: language.Definition | None) -> Sequence[language.Schedule]:
    return definition.schedule if isinstance(definition, language.Workflow) else ()


def _point_rule_at(version: Version) -> bool:
    if Rule.objects.filter(version=version, retired=False).exists():
        return False
    anew = {"version": version, "retired": False, "stage": Rule.Stage.WATCHING, "failed_trials": 0}
    Rule.objects.update_or_create(name=version.name, defaults=anew | {"due_at": time.now()})
    return True


@transactional
def remove(name: str, principal: Principal, kind: str | None = None) -> None:
    """Retires a workflow or rule. Its history stays, its open orders go on, and applying it again brings it back."""
    principal.require(Role.ADMIN)
    version = newest(name, kind)
    if version.kind == "workflow":
        workflow = Workflow.objects.select_for_update(no_key=True).get(name=name)
        workflow.retired = True
        workflow.save(update_fields=["retired"])
        workflow.next_starts.all().delete()
    elif version.kind == "restart_rule":
        Rule.objects.filter(name=name).update(retired=True)
    else:
        raise WrongState("The notification settings cannot be removed. Apply them with no mail and no channels.")
    audit.record(principal, name, "Removed")
