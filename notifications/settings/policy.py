"""All the settings as one value, which each process keeps until one of them changes."""

from dataclasses import dataclass
from fnmatch import fnmatchcase
from uuid import uuid4

from notifications.models import JobSettings, Notification, Revision
from notifications.models.settings import WHOLE_WORKFLOW
from orchestration.language import Channel, Mail, NotificationSettings
from orchestration.models import Workflow

from . import general


@dataclass(frozen=True)
class Policy:
    revision: str
    general: NotificationSettings
    jobs: dict[tuple[str, str], JobSettings]
    renamed: dict[int | None, str]  # These are the names of the workflows that once had another, by id.

    def exempts(self, workflow: str, job: str) -> bool:
        own = self.jobs.get((workflow, job))
        return bool(own and own.exempt)

    def asks_for(self, event: str, workflow: str, job: str) -> bool:
        return bool(self.mail_settings(event, workflow, job) or self.channels_for(event, workflow))

    def channels_for(self, event: str, workflow: str) -> list[Channel]:
        return [each for each in self.general.channels if event in each.on and fnmatchcase(workflow, each.workflow)]

    def mail_for(self, notification: Notification) -> Mail | None:
        mail = self.mail_settings(notification.type, notification.workflow, notification.job)
        return None if mail is None or _holds_back(mail, notification) else mail

    def mail_settings(self, event: str, workflow: str, job: str) -> Mail | None:
        """Returns the settings that apply to the job, if they send mail to anyone for this event."""
        rows = (self.jobs.get((workflow, each)) for each in (job, WHOLE_WORKFLOW))
        mail = next((row.mail for row in rows if row and row.mail), self.general.mail)
        return mail if mail and mail.to and _is_sent_for(mail, event) else None


def _is_sent_for(mail: Mail, event: str) -> bool:
    """An order that waits for an approval needs a person, as a failed one does, so the same people hear of both."""
    return event in mail.on or (event == "approval" and "error" in mail.on)


def _holds_back(mail: Mail, notification: Notification) -> bool:
    if notification.type == "error" and mail.only_final and not notification.final:
        return True
    # Nobody needs to hear of the recovery from failures that were too few to mention.
    counted = notification.run is not None and notification.type in ("error", "recovered")
    return counted and max(notification.failures, 1) < mail.after_failures


_cached: Policy | None = None


def as_of(revision: str) -> Policy:
    global _cached
    if _cached is None or _cached.revision != revision:
        jobs = {(own.workflow, own.job): own for own in JobSettings.objects.all()}
        renamed = Workflow.objects.filter(renamed=True).values_list("id", "name")
        _cached = Policy(revision, general.stored(), jobs, dict(renamed))
    return _cached


def current() -> Policy:
    return as_of(Revision.objects.values_list("token", flat=True).first() or "")


def changed() -> None:
    """Makes every process read the settings again. Call it in the transaction that changes one."""
    Revision.objects.bulk_create(
        [Revision(id=1, token=uuid4().hex)], update_conflicts=True, update_fields=["token"], unique_fields=["id"]
    )
