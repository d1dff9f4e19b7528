"""Each job's own settings."""

from dataclasses import dataclass

from notifications.models import JobSettings
from orchestration import language
from orchestration.db.transactions import transactional
from orchestration.language import Document, Mail
from orchestration.models import Version
from orchestration.operations import audit
from orchestration.queries.definitions import workflow_named
from orchestration.refusals import NotFound, hint

from . import general, policy
from .sentences import who_gets_mail


@dataclass(frozen=True)
class JobMail:
    workflow: str
    job: str
    own: Mail | None
    general: Mail | None
    exempt: bool  # by a person
    silenced: bool  # by `notify: false`, which only a new version of the workflow lifts

    @property
    def mail(self) -> Mail | None:
        return self.own or self.general

    @property
    def sentence(self) -> str:
        if self.silenced:
            return "This job raises no notifications, because its definition says notify: false."
        return "This job is exempt: it raises no notifications at all." if self.exempt else who_gets_mail(self.mail)


def mail_of(workflow: str, job: str) -> JobMail:
    jobs = workflow_named(workflow, retired_too=True).graph.workflow.jobs
    if job not in jobs:
        raise NotFound(f"The workflow {workflow} has no job '{job[:200]}'.{hint(job, jobs)}")
    own = JobSettings.objects.filter(workflow=workflow, job=job).first() or JobSettings()
    return JobMail(workflow, job, own.mail, general.stored().mail, own.exempt, not jobs[job].notify)


@transactional
def set_mail(workflow: str, job: str, mail: Mail | None, actor: str) -> JobMail:
    """With None, the job goes back to the general settings."""
    if mail_of(workflow, job).own != mail:
        _store("data", [JobSettings(workflow=workflow, job=job, data=mail and mail.written())])
        says = who_gets_mail(mail) if mail else "Back to the general settings."
        audit.record(actor, workflow, f"Changed the mail settings of {job}: {says}")
    return mail_of(workflow, job)


@transactional
def set_exempt(workflow: str, job: str, exempt: bool, actor: str) -> JobMail:
    if mail_of(workflow, job).exempt != exempt:
        _store("exempt", [JobSettings(workflow=workflow, job=job, exempt=exempt)])
        audit.record(actor, workflow, f"Turned the notifications of {job} {'off' if exempt else 'on'}")
    return mail_of(workflow, job)


def take_over(document: Document, previous: language.Definition | None, actor: str) -> None:
    """A file overwrites a job's mail settings only where its own have changed."""
    if isinstance(document.definition, language.NotificationSettings):
        policy.changed()
    elif isinstance(document.definition, language.Workflow):
        before = _last_in_a_file(document.definition, previous) if isinstance(previous, language.Workflow) else {}
        changed = [
            JobSettings(workflow=document.name, job=name, data=job.mail and job.mail.written())
            for name, job in document.definition.jobs.items()
            if job.mail != before.get(name)
        ]
        if changed:
            _store("data", changed)


def _last_in_a_file(workflow: language.Workflow, previous: language.Workflow) -> dict[str, Mail | None]:
    """A job that is taken out keeps its settings, for open orders. When it returns, its own last version counts."""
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
    policy.changed()  # first, so that its row is everyone's first lock
    JobSettings.objects.bulk_create(
        rows, update_conflicts=True, update_fields=[field], unique_fields=["workflow", "job"]
    )
