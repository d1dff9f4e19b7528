from orchestration.models import AuditLine


def record(actor: str, subject: str, message: str) -> None:
    """Call it in the transaction that makes the change."""
    AuditLine.objects.create(actor=actor, subject=subject, message=message)
