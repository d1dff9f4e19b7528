"""Storing and retiring definitions."""

from collections.abc import Sequence
from dataclasses import dataclass

from django.db import transaction

from orchestration import hooks, language
from orchestration.db import sql, time
from orchestration.db.transactions import transactional
from orchestration.language import Document, Faults
from orchestration.models import Rule, Version, Workflow
from orchestration.queries.definitions import newest, stored_workflow
from orchestration.refusals import WrongState

from . import audit, schedules

APPLY_LOCK = 0x6F726368  # one apply at a time, so that versions are numbered without gaps or twins


@dataclass(frozen=True)
class Applied:
    document: Document
    version: int
    changed: bool
    before: str  # the source that was stored; empty for a new definition


@transactional
def apply(documents: Sequence[Document], actor: str, dry_run: bool = False) -> list[Applied]:
    """Stores all of them or, raising `Faults`, none."""
    if sql.POSTGRES:
        sql.query("SELECT pg_advisory_xact_lock(%s)", APPLY_LOCK)
    if faults := language.faults_among(documents, stored_workflow):
        raise Faults([fault for _, fault in faults])
    applied = [_store(document, actor) for document in documents]
    transaction.set_rollback(dry_run)
    return applied


def _store(document: Document, actor: str) -> Applied:
    version = Version.objects.filter(kind=document.kind, name=document.name).order_by("number").last()
    previous, before = (version.definition, version.source) if version else (None, "")
    changed = version is None or version.data != document.data
    if version is None or (changed and _versioned(previous) != _versioned(document.definition)):
        number = version.number + 1 if version else 1
        version = Version(kind=document.kind, name=document.name, number=number, created_by=actor)
    if changed or version.source != document.source:
        version.source, version.data = document.source, document.data
        version.save()

    if isinstance(document.definition, language.Workflow):
        changed |= _point_workflow_at(version)
    elif isinstance(document.definition, language.RestartRule):
        changed |= _point_rule_at(version)
    if changed:
        audit.record(actor, document.name, f"Applied version {version.number}")
        for listener in hooks.on_applied:
            listener(document, previous, actor)
    return Applied(document, version.number, changed, before)


def _versioned(definition: object) -> object:
    """A definition without its jobs' mail settings, which have no versions."""
    if not isinstance(definition, language.Workflow):
        return definition
    jobs = {name: job.model_copy(update={"mail": None}) for name, job in definition.jobs.items()}
    return definition.model_copy(update={"jobs": jobs})


def _point_workflow_at(version: Version) -> bool:
    workflow = Workflow.objects.select_for_update(no_key=True).filter(name=version.name).first()
    if workflow and workflow.version_id == version.id and not workflow.retired:
        return False
    kept = {trigger.schedule.model_dump_json(): trigger for trigger in workflow.triggers.all()} if workflow else {}
    workflow = workflow or Workflow(name=version.name)
    workflow.version, workflow.retired = version, False
    workflow.save()
    assert isinstance(version.definition, language.Workflow)
    schedules.replace_triggers(workflow, version.definition.schedule, kept)
    return True


def _point_rule_at(version: Version) -> bool:
    if Rule.objects.filter(version=version, retired=False).exists():
        return False
    anew = {"version": version, "retired": False, "stage": Rule.Stage.WATCHING, "failed_trials": 0}
    Rule.objects.update_or_create(name=version.name, defaults=anew | {"due_at": time.now()})
    return True


@transactional
def remove(name: str, actor: str, kind: str | None = None) -> None:
    """Retires a workflow or rule. Its history stays, its open orders go on, and applying it again brings it back."""
    version = newest(name, kind)
    if version.kind == "workflow":
        workflow = Workflow.objects.select_for_update(no_key=True).get(name=name)
        workflow.retired = True
        workflow.save(update_fields=["retired"])
        workflow.triggers.all().delete()
    elif version.kind == "restart_rule":
        Rule.objects.filter(name=name).update(retired=True)
    else:
        raise WrongState("The notification settings cannot be removed. Apply them with no mail and no channels.")
    audit.record(actor, name, "Removed")
