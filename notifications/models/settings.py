from functools import cached_property

from django.db import models

from orchestration.language import Mail


class JobSettings(models.Model):
    """What counts for a job now, whether a file or a person set it. It belongs to no version."""

    workflow = models.TextField()
    job = models.TextField()
    data = models.JSONField(null=True)  # its mail settings; none where the general ones count
    exempt = models.BooleanField(default=False)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["workflow", "job"], name="job_has_settings_once")]

    @cached_property
    def mail(self) -> Mail | None:
        return None if self.data is None else Mail.model_validate(self.data)


class Revision(models.Model):
    """One row, whose token changes with any setting, so that workers can keep the settings in memory."""

    token = models.TextField()
