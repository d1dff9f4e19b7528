"""A cheap sign of whether anything has happened. It is compared and never shown, so it needs no principal."""

from typing import NamedTuple

from orchestration.engine.waits import WaitKind
from orchestration.store import reports


class News(NamedTuple):
    last_general_action: int | None  # This newest row of the record without a workflow may have changed rights.
    approvals_wait: bool
    work: tuple[object, ...]


def latest_news() -> News:
    """An order that only goes from one wait to another may leave this unchanged, so do not trust it for long."""
    last_general_action, approvals_wait, *work = reports.signs_of_change(WaitKind.APPROVAL.value)
    return News(last_general_action, bool(approvals_wait), tuple(work))
