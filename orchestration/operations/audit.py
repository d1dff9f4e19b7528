from collections.abc import Iterable

from orchestration.models import AuditLine
from orchestration.principal import Principal


def record(principal: Principal, subject: str, message: str) -> None:
    """Adds a line to the record of changes. Call it in the transaction that makes the change."""
    record_all(principal, [(subject, message)])


def record_all(principal: Principal, lines: Iterable[tuple[str, str]]) -> None:
    AuditLine.objects.bulk_create(
        AuditLine(actor=principal.name, subject=subject, message=text) for subject, text in lines
    )
