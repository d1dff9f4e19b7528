"""Changes a job's own settings, for a person or for a file that is applied."""

from collections.abc import Collection, Mapping
from typing import Any

from orchestration import language
from orchestration.db.transactions import transactional
from orchestration.language import Document, Mail
from orchestration.models import Version, Workflow
from orchestration.operations import audit
from orchestration.principal import Principal, Right
from orchestration.queries.definitions import get_workflow
from orchestration.store.audit import Changes

from .models import JobSettings
from .models.settings import WHOLE_WORKFLOW
from .queries.settings import job_mail
from .settings import general, policy
from .settings.sentences import who_gets_mail


def _require_operator(workflow: str, principal: Principal) -> None:
    principal.require_right(Right.OPERATE, get_workflow(principal, workflow, retired_too=True).name)


def _record(principal: Principal, workflow: str, changes: Changes) -> None:
    workflow_id = Workflow.objects.get(name=workflow).id
    audit.record(principal, "change", "workflow", workflow, workflow_id=workflow_id, changes=changes)


@transactional
def set_mail(workflow: str, job: str, mail: Mail | None, principal: Principal, shown: str | None = None) -> None:
    """With None, the job goes back to the general settings. `shown` is the version that a form showed."""
    _require_operator(workflow, principal)
    policy.changed()  # This takes the lock, so that nobody changes the settings after they are read.
    current = job_mail(principal, workflow, job)
    if current.own != mail:
        general.refuse_if_changed(shown, current.version, current.sentence)
        _store("data", [JobSettings(workflow=workflow, job=job, data=mail and mail.written())])
        old, new = (who_gets_mail(each) if each else "The general settings." for each in (current.own, mail))
        _record(principal, workflow, {f"jobs.{job}.mail": (old, new)})


@transactional
def set_exempt(workflow: str, job: str, exempt: bool, principal: Principal) -> None:
    _require_operator(workflow, principal)
    if job_mail(principal, workflow, job).exempt != exempt:
        _store("exempt", [JobSettings(workflow=workflow, job=job, exempt=exempt)])
        _record(principal, workflow, {f"jobs.{job}.exempt": (not exempt, exempt)})


@transactional
def change(workflow: str, job: str, changes: Mapping[str, Any], principal: Principal) -> None:
    """Sets "mail", "exempt" or both, in one transaction. What `changes` leaves out stays as it is."""
    if "mail" in changes:
        set_mail(workflow, job, changes["mail"], principal)
    if changes.get("exempt") is not None:
        set_exempt(workflow, job, changes["exempt"], principal)


def describe_overrides(workflows: Collection[str]) -> list[str]:
    """Names each job of these workflows whose settings are not the ones in its definition."""
    rows = [row for row in JobSettings.objects.all() if row.workflow in workflows]
    stored = Workflow.objects.in_bulk({row.workflow for row in rows}, field_name="name")
    found = []
    for row in rows:
        if job := stored[row.workflow].graph.workflow.jobs.get(row.job):
            place = f"workflow {row.workflow}, job {row.job}"
            if row.exempt:
                found.append(f"{place}: exempt from notifications")
            if row.mail != job.mail:
                found.append(f"{place}: its mail settings were changed outside the file")
    return found


def update_from_document(document: Document, previous: language.Definition | None) -> None:
    """A file overwrites a job's mail settings only if it differs there from the file that was applied before."""
    if isinstance(document.definition, language.NotificationSettings):
        policy.changed()
    elif isinstance(document.definition, language.Workflow):
        before = _previous_mail(document.definition, previous) if isinstance(previous, language.Workflow) else {}
        changed = [
            JobSettings(workflow=document.name, job=name, data=job.mail and job.mail.written())
            for name, job in document.definition.jobs.items()
            if job.mail != before.get(name)
        ]
        mail = document.definition.mail
        if mail != (previous.mail if isinstance(previous, language.Workflow) else None):
            changed.append(JobSettings(workflow=document.name, job=WHOLE_WORKFLOW, data=mail and mail.written()))
        if changed:
            _store("data", changed)


def _previous_mail(workflow: language.Workflow, previous: language.Workflow) -> dict[str, Mail | None]:
    """Returns each job's mail settings as a file last gave them.

    A job that is taken out keeps its settings, for the sake of open orders. When it returns, it is compared with the
    last version that had it.
    """
    found = {name: job.mail for name, job in previous.jobs.items()}
    if added := workflow.jobs.keys() - found.keys():
        returning = added.intersection(JobSettings.objects.filter(workflow=workflow.name).values_list("job", flat=True))
        older = Version.objects.filter(kind="workflow", name=workflow.name).order_by("-number")[2:]
        for version in older.iterator(10) if returning else ():
            assert isinstance(version.definition, language.Workflow)
            found = {name: job.mail for name, job in version.definition.jobs.items()} | found
            if returning <= found.keys():
                break
    return found


def _store(field: str, rows: list[JobSettings]) -> None:
    policy.changed()  # Everyone locks the revision's row first, which rules out a deadlock.
    JobSettings.objects.bulk_create(
        rows, update_conflicts=True, update_fields=[field], unique_fields=["workflow", "job"]
    )
