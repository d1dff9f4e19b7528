"""Reads the general settings and each job's own."""

from dataclasses import dataclass
from fnmatch import fnmatchcase

from django.db.models import Q

from notifications import channels
from notifications.channels.credentials import credential_id
from notifications.models import JobSettings
from notifications.models.settings import WHOLE_WORKFLOW
from notifications.settings import general
from notifications.settings.sentences import who_gets_mail
from orchestration.language import Channel, Mail, NotificationSettings
from orchestration.language.notifications import EVENTS
from orchestration.principal import Principal, Role
from orchestration.queries.definitions import get_workflow
from orchestration.queries.visibility import sees_everything, visible_workflows
from orchestration.refusals import NotFound, WrongState, hint

from .deliveries import problems
from .visibility import of_workflows


@dataclass(frozen=True)
class JobMail:
    workflow: str
    job: str
    own: Mail | None
    of_workflow: Mail | None
    general: Mail | None
    exempt: bool  # An operator has turned its notifications off.
    silenced: bool  # Its definition says `notify: false`, which only a new version can change.

    @property
    def mail(self) -> Mail | None:
        return self.own or self.of_workflow or self.general

    @property
    def version(self) -> str:
        return general.mail_version(self.mail, f"{self.own is not None} {self.exempt}")

    @property
    def sentence(self) -> str:
        if self.silenced:
            return "This job raises no notifications, because its definition says notify: false."
        return "This job is exempt: it raises no notifications at all." if self.exempt else who_gets_mail(self.mail)


@dataclass(frozen=True)
class ChannelRow:
    label: str
    on: list[str]
    workflow: str
    error: str


def job_mail(who: Principal, workflow: str, job: str) -> JobMail:
    definition = get_workflow(who, workflow, retired_too=True).graph.workflow
    jobs = definition.jobs
    if job not in jobs:
        raise NotFound(f"The workflow {workflow} has no job '{job[:200]}'.{hint(job, jobs)}")
    own = JobSettings.objects.filter(workflow=workflow, job=job).first() or JobSettings()
    return JobMail(workflow, job, own.mail, definition.mail, general.stored().mail, own.exempt, not jobs[job].notify)


def jobs_with_own_settings(who: Principal, limit: int) -> list[JobSettings]:
    rows = of_workflows(who, JobSettings.objects.filter(Q(data__isnull=False) | Q(exempt=True)))
    return list(rows.exclude(job=WHOLE_WORKFLOW).order_by("workflow", "job")[:limit])


def general_mail(who: Principal) -> Mail | None:
    return general.stored().mail


def general_settings(who: Principal) -> NotificationSettings:
    """They include the channels' commands in full, so they are for admins."""
    who.require(Role.ADMIN)
    return general.stored()


def channel_rows(who: Principal) -> tuple[int, list[ChannelRow]]:
    """Returns the number of the settings' version, and their channels."""
    version, stored = general.with_version()
    errors = {problem.destination.key: problem.error for problem in problems(who)}
    errors |= dict.fromkeys(map(channels.key, channels.without_credentials(stored)), channels.MISSING_CREDENTIALS)
    return version, [
        ChannelRow(
            label=channels.label_among(channel, stored.channels),
            on=[event for event in EVENTS if event in channel.on],
            workflow=channel.workflow,
            error=errors.get(channels.key(channel), ""),
        )
        for channel in _visible_channels(who, stored.channels)
    ]


def _visible_channels(who: Principal, stored: tuple[Channel, ...]) -> list[Channel]:
    """A member sees the channels that get the events of one of their workflows."""
    if sees_everything(who):
        return list(stored)
    names = list(visible_workflows(who).values_list("name", flat=True))
    return [channel for channel in stored if any(fnmatchcase(name, channel.workflow) for name in names)]


def channels_with_credentials(who: Principal) -> list[str]:
    """Returns the labels of the channels whose targets are stored apart, and so are left out of a backup."""
    return [channels.label(channel) for channel in general.stored().channels if credential_id(channel)]


def channels_without_credentials(who: Principal) -> list[str]:
    """Returns the labels of the channels that cannot work, because a restored backup left their credentials out."""
    return [channels.label(channel) for channel in channels.without_credentials(general.stored())]


def channel_at(who: Principal, position: int, version: int) -> Channel:
    """`version` is the one that the person is looking at."""
    who.require(Role.ADMIN)
    current, stored = general.with_version()
    if current != version or position not in range(len(stored.channels)):
        raise WrongState("The channels were changed meanwhile. Look at them again.")
    return stored.channels[position]
