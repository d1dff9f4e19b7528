from collections.abc import Iterable

from orchestration.models import AuditLine


def record(actor: str, subject: str, message: str) -> None:
    """Call it in the transaction that makes the change."""
    record_all(actor, [(subject, message)])


def record_all(actor: str, lines: Iterable[tuple[str, str]]) -> None:
    AuditLine.objects.bulk_create(AuditLine(actor=actor, subject=subject, message=text) for subject, text in lines)
