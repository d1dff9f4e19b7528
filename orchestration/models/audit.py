from django.db import models


class AuditLine(models.Model):
    """Who changed a definition, a mail setting, a user or a workstation."""

    at = models.DateTimeField(auto_now_add=True)
    actor = models.TextField()
    subject = models.TextField()
    message = models.TextField()

    class Meta:
        indexes = [models.Index(fields=["subject", "id"], name="audit_by_subject")]
