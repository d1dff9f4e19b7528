"""Stores documents as versions, and points each definition's row at its newest. `definitions.apply` calls this."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from django.db.models import Max

from orchestration import hooks, language
from orchestration.db import time
from orchestration.language import KINDS, Document
from orchestration.language.shells import changed_defaults
from orchestration.models import TABLES, Rule, StoredDefinition, Version, Workflow
from orchestration.refusals import WrongState

from . import audit, definition_changes
from .authoring import Authoring

DISABLED_BY_DEFINITION = "by enabled: false in its definition"

Key = tuple[str, str]  # A definition is identified by its kind and its name.


@dataclass(frozen=True)
class Applied:
    document: Document
    version: int
    changed: bool
    replaced: Version | None  # This was the newest version before, and is None for a new definition.
    notes: list[str]  # They explain changes in behaviour that the text does not show.
    renamed_from: str = ""

    @property
    def before(self) -> str:
        return self.replaced.source if self.replaced else ""


class EditConflict(WrongState):
    """The definition was changed or removed after the edit began. `current` is None if it is not in force."""

    def __init__(self, key: Key, base: int, current: Version | None) -> None:
        (kind, name), self.key, self.current = key, key, current
        base_row = Version.objects.filter(kind=kind, name=name, number=base)
        self.base_source = base_row.values_list("source", flat=True).first() or ""
        if current is None:
            super().__init__(f"{name} was removed, renamed or never stored, and this text starts from version {base}.")
        else:
            super().__init__(
                f"{current.created_by} has stored version {current.number} of {name}, which this text does"
                " not start from."
            )


def check_base_version(key: Key, base: int, last: Version | None) -> None:
    current = last if last and is_in_force(last) else None
    if base != (current.number if current else 0):
        raise EditConflict(key, base, current)


def store_versions(
    documents: Sequence[Document], authoring: Authoring, base_versions: Mapping[Key, int], from_console: bool
) -> list[Applied]:
    principal, latest = authoring.principal, newest_versions({document.name for document in documents})
    edits = [_Edit(each, latest.get((each.kind, each.name)), authoring, from_console) for each in documents]
    for edit in edits:
        if (base := base_versions.get((edit.document.kind, edit.document.name))) is not None:
            edit.check_base(base)
    _insert([edit.version for edit in edits if edit.version is not edit.last])
    _point_workflows_at([edit for edit in edits if edit.document.kind == "workflow"])
    for edit in edits:
        if edit.document.kind == "restart_rule":
            _point_rule_at(edit)
        elif (table := TABLES.get(edit.document.kind)) and issubclass(table, StoredDefinition):
            _point_row_at(table, edit)
    changes = [edit for edit in edits if edit.changed]
    names = [edit.document.name for edit in changes if edit.document.kind == "workflow"]
    workflow_ids = dict(Workflow.objects.filter(name__in=names).values_list("name", "id"))
    audit.record_all(principal, [edit.audit_entry(workflow_ids) for edit in changes])
    for edit in changes:
        for listener in hooks.on_applied:
            listener(edit.document, edit.previous)
    return [Applied(edit.document, edit.version.number, edit.changed, edit.last, edit.notes) for edit in edits]


def newest_versions(names: set[str]) -> dict[Key, Version]:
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

    def __init__(self, document: Document, last: Version | None, authoring: Authoring, from_console: bool) -> None:
        self.document, self.last, self.before = document, last, last.source if last else ""
        self.same_meaning = (
            last is not None and last.data == document.data and not authoring.changes_team(document, last)
        )
        # Editors and `export` add or drop the last line end, which is no reason for a version.
        self.changed = not self.same_meaning or self.before.strip() != document.source.strip()
        self.notes = changed_defaults(last.data, document.data) if last else []
        if last and not self.changed:
            self.version = last
        else:
            self.version = Version(kind=document.kind, name=document.name, source=document.source, data=document.data)
            self.version.number, self.version.created_by = (last.number if last else 0) + 1, authoring.principal.name
            self.version.from_console, self.version.team = from_console, authoring.team_for(document, last)

    @property
    def previous(self) -> language.Definition | None:
        return self.last.definition if self.last else None

    def audit_entry(self, workflow_ids: Mapping[str, int]) -> audit.Entry:
        """A new definition shows only its version, which is kept for good and has the text."""
        kind, name, last = self.document.kind, self.document.name, self.last
        changes = {"version": (last.number if last and last is not self.version else None, self.version.number)}
        differences = definition_changes.between(last.data, self.document.data) if last else {}
        workflow_id = workflow_ids[name] if kind == "workflow" else None
        return audit.Entry("apply", kind, name, workflow_id, changes={**changes, **differences})

    def check_base(self, base: int) -> None:
        # Saving what is already in force, as a second click does, overwrites nothing.
        is_stored_already = self.last is not None and not self.changed and is_in_force(self.last)
        if not is_stored_already:
            check_base_version((self.document.kind, self.document.name), base, self.last)


def is_in_force(newest: Version) -> bool:
    """Returns False if the definition was removed."""
    return newest.kind not in TABLES or TABLES[newest.kind].objects.filter(name=newest.name, retired=False).exists()


def _point_workflows_at(edits: list[_Edit]) -> None:
    named = Workflow.objects.filter(name__in=[edit.document.name for edit in edits], retired=False)
    rows = list(named.order_by("id").select_for_update(no_key=True).values_list("name", "version_id", "enabled"))
    current, enabled = {version_id for _, version_id, _ in rows}, {name: state for name, _, state in rows}
    moved = [edit for edit in edits if edit.version.id not in current]
    Workflow.objects.bulk_create(
        [Workflow(name=edit.document.name, version=edit.version) for edit in moved],
        update_conflicts=True,
        unique_fields=["name"],
        update_fields=["version", "retired"],
    )
    for edit in moved:
        edit.changed = True
    _follow_key_enabled(moved, enabled)


def _follow_key_enabled(edits: list[_Edit], enabled: Mapping[str, bool]) -> None:
    """`enabled` has the state of those that were in force. People switch those, and the key does not."""
    new_and_disabled = []
    for edit in edits:
        name, wanted = edit.document.name, edit.document.data.get("enabled", True)
        key_has_changed = edit.last is not None and edit.last.data.get("enabled", True) != wanted
        if name not in enabled and not wanted:
            new_and_disabled.append(name)
        elif key_has_changed and enabled.get(name, wanted) != wanted:
            state, command = ("disabled", "enable") if wanted else ("enabled", "disable")
            edit.notes.append(
                f"{name} stays {state}, because the key enabled counts only for a new workflow. To change that,"
                f" {command} it on its page or with orchmon {command}."
            )
    Workflow.objects.filter(name__in=new_and_disabled).update(enabled=False, disabled_because=DISABLED_BY_DEFINITION)


def _point_row_at(table: type[StoredDefinition], edit: _Edit) -> None:
    if not table.objects.filter(name=edit.document.name, version=edit.version, retired=False).exists():
        edit.changed = True
        table.objects.update_or_create(name=edit.document.name, defaults={"version": edit.version, "retired": False})


def _point_rule_at(edit: _Edit) -> None:
    # A change to the comments alone must not interrupt a round that is under way.
    in_force = Rule.objects.filter(name=edit.document.name, retired=False)
    if edit.same_meaning and in_force.update(version=edit.version):
        return
    edit.changed = True
    # A pause lasts through edits, but ends with the rule's removal.
    Rule.objects.filter(name=edit.document.name, retired=True).update(paused=False)
    fresh = {"version": edit.version, "retired": False, "stage": Rule.Stage.WATCHING, "failed_trials": 0}
    Rule.objects.update_or_create(name=edit.document.name, defaults=fresh | {"due_at": time.now()})
