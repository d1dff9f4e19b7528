"""Applying, renaming and retiring definitions."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from django.db import transaction

from orchestration import hooks, language
from orchestration.db.transactions import transactional
from orchestration.language import Document
from orchestration.models import TABLES, Order, Version, Workflow
from orchestration.models.orders import Progress
from orchestration.principal import Principal, Right
from orchestration.queries.definitions import newest_version
from orchestration.refusals import Forbidden, WrongState
from orchestration.store.locks import lock_until_commit
from orchestration.wording import counted

from . import audit, conditions, references, renaming, schedule_changes, team_limits, triggers
from .authoring import Authoring
from .versions import Applied as Applied
from .versions import EditConflict as EditConflict
from .versions import Key as Key
from .versions import check_base_version, newest_versions, store_versions
from .versions import is_in_force as is_in_force
from .wait_calendars import calendars_changed

APPLY_LOCK = 0x6F726368  # Applies and removals take turns, so that each sees the result of the one before.
DOCUMENTS_PER_STATEMENT = 500


def lock(principal: Principal) -> None:
    """Makes changes to definitions take turns until the transaction ends. Read what an edit starts from after this."""
    principal.require_somewhere(Right.AUTHOR)
    lock_until_commit(APPLY_LOCK)


@transactional
def apply(
    documents: Sequence[Document],
    principal: Principal,
    dry_run: bool = False,
    base_versions: Mapping[Key, int] | None = None,
    *,
    renames: Mapping[Key, str] | None = None,
    from_console: bool = False,
    check_references: bool = True,
) -> list[Applied]:
    """Stores all the documents, or raises `Faults` or a refusal and stores none.

    `base_versions` holds the number of the version that each edit began from, and 0 for a definition that was new or
    removed. A document that it does not name replaces whatever is stored. `renames` gives documents their former
    names, as `renamed_from` does in a file.
    """
    lock(principal)
    authoring = Authoring(principal, documents)
    authoring.check_rights()
    for rewrite in hooks.before_apply:
        documents = [rewrite(document) for document in documents]
    bases = dict(base_versions or {})
    renamed = _rename_all(documents, renames or {}, bases, authoring)
    authoring.check_against_stored()
    applied, old_calendars = [], schedule_changes.stored_calendars()
    for start in range(0, len(documents), DOCUMENTS_PER_STATEMENT):
        applied += store_versions(documents[start : start + DOCUMENTS_PER_STATEMENT], authoring, bases, from_console)
    applied = _follow_with_schedules(applied, old_calendars)
    applied = [_with_rename(each, renamed.get((each.document.kind, each.document.name)), principal) for each in applied]
    applied = [replace(each, notes=each.notes + authoring.notes_on(each.document)) for each in applied]
    conditions.note_awaited(documents)
    calendars_changed([each.document.name for each in applied if each.changed and each.document.kind == "calendar"])
    triggers.replace([each.document.definition for each in applied if each.changed])
    if check_references:
        references.refuse_broken(names_at_risk(applied), principal)
        team_limits.refuse_breaches(documents, principal)
    transaction.set_rollback(dry_run)
    return applied


def _follow_with_schedules(applied: list[Applied], old_calendars: language.Calendars) -> list[Applied]:
    edits = [(each.document, each.replaced.definition if each.replaced else None) for each in applied if each.changed]
    notes = schedule_changes.follow(edits, old_calendars)
    return [
        replace(each, notes=each.notes + notes.get((each.document.kind, each.document.name), [])) for each in applied
    ]


def names_at_risk(applied: Sequence[Applied]) -> set[str]:
    """Returns the workflows that have gone, lost a job or changed their variables. Others may have relied on those."""
    names = set()
    for each in applied:
        if each.changed and each.replaced and each.document.kind == "workflow":
            if each.renamed_from:
                names.add(each.renamed_from)
            if each.replaced.data.get("jobs", {}).keys() - each.document.data.get("jobs", {}).keys():
                names.add(each.document.name)
            if each.replaced.data.get("variables") != each.document.data.get("variables"):
                names.add(each.document.name)
    return names


class _Rename(NamedTuple):
    old: str
    set_aside_as: str  # If another definition had the new name, it was removed and has this name now.


def _rename_all(
    documents: Sequence[Document], renames: Mapping[Key, str], bases: dict[Key, int], authoring: Authoring
) -> dict[Key, _Rename]:
    """Renames what is stored, and changes `bases` to follow. The documents are then ordinary edits."""
    done: dict[Key, _Rename] = {}
    principal = authoring.principal
    for document in documents:
        kind, new = key = document.kind, document.name
        old = renames.get(key) or getattr(document.definition, "renamed_from", None)
        if not old or old == new or not authoring.may_rename(old, document):
            continue
        stored = newest_versions({old, new})
        source, occupant = stored.get((kind, old)), stored.get(key)
        occupied = occupant is not None and is_in_force(occupant)
        # The key may stay in a file for good, and must not take a later definition that has the old name.
        is_done = key not in renames and occupant is not None and occupant.data.get("renamed_from") == old
        if is_done or (occupied and not (source and is_in_force(source))):
            continue
        if (base := bases.get((kind, old))) is not None:
            check_base_version((kind, old), base, source)
        if source is None:
            continue
        if key in bases:
            check_base_version(key, bases.pop(key), occupant)
        spare = renaming.spare_name(kind, new) if occupant else ""
        if occupant:
            authoring.check_spare_name(document, spare)
            if occupied:
                retire(kind, new, principal)
            renaming.rename(kind, new, spare, principal)
        renaming.rename(kind, old, new, principal)
        done[key] = _Rename(old, spare)
    return done


def _with_rename(applied: Applied, rename: _Rename | None, principal: Principal) -> Applied:
    if rename is None:
        return applied
    name, notes = applied.document.name, list(applied.notes)
    if rename.set_aside_as:
        notes.append(f"What was stored as {name} is removed, and keeps its history as {rename.set_aside_as}.")
    if applied.document.kind == "workflow":
        lost = references.lost_by_renaming(rename.old, name, principal)
        notes += [f"Edit {each}: it matches {rename.old}, but not {name}." for each in lost]
    return replace(applied, notes=notes, renamed_from=rename.old)


@transactional
def remove(name: str, principal: Principal, kind: str | None = None) -> None:
    """Retires a definition. Its history stays, its open orders go on, and applying it again brings it back."""
    lock(principal)
    version = newest_version(principal, name, kind)
    require_author_of(version, principal)
    retire(version.kind, name, principal)
    references.refuse_broken([name], principal, version.kind)
    if version.kind == "team":
        team_limits.refuse_breaches([], principal, team_was_removed=True)


def require_author_of(newest: Version, principal: Principal) -> None:
    if not principal.may_author(newest.kind, newest.name, newest.team):
        raise Forbidden(f"{principal.name} may view {newest.name}, but is not an author of it.")


def retire(kind: str, name: str, principal: Principal) -> None:
    """The caller holds the lock on definitions, and checks afterwards what referred to this one."""
    if kind == "workflow":
        workflow = Workflow.objects.select_for_update(no_key=True).get(name=name)
        _refuse_if_orders_are_held(workflow)
        workflow.retired = True
        workflow.save(update_fields=["retired"])
        workflow.next_starts.all().delete()
        workflow.triggers.all().delete()
    elif kind in TABLES:
        TABLES[kind].objects.filter(name=name).update(retired=True)
    else:
        raise WrongState("The notification settings cannot be removed. Apply them with no mail and no channels.")
    audit.record(principal, "remove", kind, name, workflow_id=workflow.id if kind == "workflow" else None)


def _refuse_if_orders_are_held(workflow: Workflow) -> None:
    """They would wait for ever. Whether they should run or be cancelled is for a person to say."""
    not_started = Order.objects.filter(workflow=workflow, start__lt=Progress.STARTED.value, ended_at=None)
    if not workflow.enabled and (count := not_started.count()):
        raise WrongState(
            f"{workflow.name} is disabled, and holds {counted(count, 'order')}. Cancel what it holds,"
            " or enable it, and then remove it."
        )
