"""Storing and retiring definitions."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from django.db import transaction
from django.db.models import Max

from orchestration import hooks, language
from orchestration.db import time
from orchestration.db.transactions import transactional
from orchestration.language import KINDS, Document, Faults
from orchestration.language.shells import changed_defaults
from orchestration.models import Rule, Version, Workflow
from orchestration.principal import Principal, Role
from orchestration.queries.definitions import newest, stored_workflow
from orchestration.refusals import WrongState
from orchestration.store.locks import lock_until_commit

from . import audit, next_starts

APPLY_LOCK = 0x6F726368  # Applies and removals take turns, so that each sees the result of the one before.
DOCUMENTS_PER_STATEMENT = 500

Key = tuple[str, str]  # A definition is identified by its kind and its name.


@dataclass(frozen=True)
class Applied:
    document: Document
    version: int
    changed: bool
    before: str  # This is the source that was stored before, and is empty for a new definition.
    notes: list[str]  # They explain changes in behaviour that the text does not show.


class EditConflict(WrongState):
    """The definition was changed or removed after the edit began. `current` is None if it is not in force."""

    def __init__(self, document: Document, base: int, current: Version | None) -> None:
        self.document, self.current = document, current
        base_row = Version.objects.filter(kind=document.kind, name=document.name, number=base)
        self.base_source = base_row.values_list("source", flat=True).first() or ""
        if current is None:
            super().__init__(f"{document.name} was removed or never stored, and this text starts from version {base}.")
        else:
            super().__init__(
                f"{current.created_by} has stored version {current.number} of {document.name}, which this text does"
                " not start from."
            )


@transactional
def apply(
    documents: Sequence[Document],
    principal: Principal,
    dry_run: bool = False,
    base_versions: Mapping[Key, int] | None = None,
) -> list[Applied]:
    """Stores all the documents, or raises `Faults` or `EditConflict` and stores none.

    `base_versions` holds the number of the version that each edit began from, and 0 for a definition that was new or
    removed. A document that it does not name replaces whatever is stored.
    """
    principal.require(Role.ADMIN)
    lock_until_commit(APPLY_LOCK)
    if faults := language.faults_among(documents, stored_workflow):
        raise Faults([fault for _, fault in faults])
    for rewrite in hooks.before_apply:
        documents = [rewrite(document) for document in documents]
    applied = []
    for start in range(0, len(documents), DOCUMENTS_PER_STATEMENT):
        applied += _store(documents[start : start + DOCUMENTS_PER_STATEMENT], principal, base_versions or {})
    transaction.set_rollback(dry_run)
    return applied


def _store(documents: Sequence[Document], principal: Principal, base_versions: Mapping[Key, int]) -> list[Applied]:
    latest = _newest_versions({document.name for document in documents})
    edits = [_Edit(document, latest.get((document.kind, document.name)), principal) for document in documents]
    for edit in edits:
        if (base := base_versions.get((edit.document.kind, edit.document.name))) is not None:
            edit.check_base(base)
    _insert([edit.version for edit in edits if edit.version is not edit.last])
    _point_workflows_at([edit for edit in edits if edit.document.kind == "workflow"])
    for edit in edits:
        if edit.document.kind == "restart_rule":
            _point_rule_at(edit)
    changes = [edit for edit in edits if edit.changed]
    audit.record_all(principal, [(edit.document.name, f"Applied version {edit.version.number}") for edit in changes])
    for edit in changes:
        for listener in hooks.on_applied:
            listener(edit.document, edit.previous, principal.name)
    return [Applied(edit.document, edit.version.number, edit.changed, edit.before, edit.notes) for edit in edits]


def _newest_versions(names: set[str]) -> dict[Key, Version]:
    return {(each.kind, each.name): each for each in Version.objects.filter(id__in=_newest_ids(names).values())}


def _newest_ids(names: set[str]) -> dict[Key, int]:
    # A name's versions are numbered in the sequence of their ids.
    newest_ids = Version.objects.filter(kind__in=KINDS, name__in=names).values_list("kind", "name").annotate(Max("id"))
    return {(kind, name): version_id for kind, name, version_id in newest_ids}


def _insert(versions: list[Version]) -> None:
    Version.objects.bulk_create(versions)
    ids = _newest_ids({version.name for version in versions})  # On SQLite 3.34, `bulk_create` does not set them.
    for version in versions:
        version.id = ids[version.kind, version.name]


class _Edit:
    """A document and the last version with its name. `version` is that one if the text is the same, else a new one."""

    def __init__(self, document: Document, last: Version | None, principal: Principal) -> None:
        self.document, self.last, self.before = document, last, last.source if last else ""
        self.same_meaning = last is not None and last.data == document.data
        # Editors and `export` add or drop the last line end, which is no reason for a version.
        self.changed = not self.same_meaning or self.before.strip() != document.source.strip()
        self.notes = changed_defaults(last.data, document.data) if last else []
        if last and not self.changed:
            self.version = last
        else:
            self.version = Version(kind=document.kind, name=document.name, source=document.source, data=document.data)
            self.version.number, self.version.created_by = (last.number if last else 0) + 1, principal.name

    @property
    def previous(self) -> language.Definition | None:
        return self.last.definition if self.last else None

    def check_base(self, base: int) -> None:
        current = self.last if self.last and is_in_force(self.last) else None
        # Saving what is already in force, as a second click does, overwrites nothing.
        is_stored_already = current is not None and not self.changed
        if base != (current.number if current else 0) and not is_stored_already:
            raise EditConflict(self.document, base, current)


def is_in_force(newest_version: Version) -> bool:
    """Returns False if the definition was removed."""
    if newest_version.kind == "workflow":
        return Workflow.objects.filter(name=newest_version.name, retired=False).exists()
    if newest_version.kind == "restart_rule":
        return Rule.objects.filter(name=newest_version.name, retired=False).exists()
    return True


def _point_workflows_at(edits: list[_Edit]) -> None:
    named = Workflow.objects.filter(name__in=[edit.document.name for edit in edits], retired=False)
    current = set(named.order_by("id").select_for_update(no_key=True).values_list("version_id", flat=True))
    moved = [edit for edit in edits if edit.version.id not in current]
    Workflow.objects.bulk_create(
        [Workflow(name=edit.document.name, version=edit.version) for edit in moved],
        update_conflicts=True,
        unique_fields=["name"],
        update_fields=["version", "retired"],
    )
    schedule_changes = {}
    ids = dict(named.values_list("name", "id"))
    for edit in moved:
        edit.changed = True
        schedule_changes[ids[edit.document.name]] = _schedules(edit.previous), _schedules(edit.document.definition)
    next_starts.replace(schedule_changes)


def _schedules(definition: language.Definition | None) -> Sequence[language.Schedule]:
    return definition.schedule if isinstance(definition, language.Workflow) else ()


def _point_rule_at(edit: _Edit) -> None:
    # A change to the comments alone must not interrupt a round that is under way.
    in_force = Rule.objects.filter(name=edit.document.name, retired=False)
    if edit.same_meaning and in_force.update(version=edit.version):
        return
    edit.changed = True
    fresh = {"version": edit.version, "retired": False, "stage": Rule.Stage.WATCHING, "failed_trials": 0}
    Rule.objects.update_or_create(name=edit.document.name, defaults=fresh | {"due_at": time.now()})


@transactional
def remove(name: str, principal: Principal, kind: str | None = None) -> None:
    """Retires a workflow or rule. Its history stays, its open orders go on, and applying it again brings it back."""
    principal.require(Role.ADMIN)
    lock_until_commit(APPLY_LOCK)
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
