from functools import cached_property

from django.db import models

from orchestration.language import Mail

WHOLE_WORKFLOW = ""  # The row with this in place of a job has the workflow's own `mail`.


class JobSettings(models.Model):
    """A job's current settings, whether a file or a person made them. They belong to no version of the workflow."""

    workflow = models.TextField()
    job = models.TextField()
    data = models.JSONField(null=True)  # These are its mail settings, or null if the general ones apply.
    exempt = models.BooleanField(default=False)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["workflow", "job"], name="job_has_settings_once")]

    @cached_property
    def mail(self) -> Mail | None:
        return None if self.data is None else Mail.model_validate(self.data)


class ChannelCredential(models.Model):
    """A channel's target that may hold a password or a token. The settings document has only a placeholder for it.

    It is read only to send a message, and backups leave it out.
    """

    id = models.TextField(primary_key=True)  # It is random, so it says nothing about the target.
    target = models.TextField()


class Revision(models.Model):
    """One row, whose token changes with any setting, so that workers can keep the settings in memory."""

    token = models.TextField()
