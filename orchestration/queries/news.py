"""A cheap sign of whether anything has happened. It is compared and never shown, so it needs no principal."""

from typing import NamedTuple

from orchestration.engine.waits import WaitKind
from orchestration.store import reports


class News(NamedTuple):
    last_action: int | None  # This is the newest row of the record.
    approvals_wait: bool
    orders_and_runs: tuple[object, ...]


def latest_news() -> News:
    """An order that only goes from one wait to another may leave this unchanged, so do not trust it for long."""
    last_action, approvals_wait, *orders_and_runs = reports.signs_of_change(WaitKind.APPROVAL.value)
    return News(last_action, bool(approvals_wait), tuple(orders_and_runs))
