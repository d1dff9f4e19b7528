"""Gives two operations the keyword arguments that the registry calls them with."""

from collections.abc import Collection
from typing import Any

from orchestration.operations import errors, orders
from orchestration.principal import Principal


def resume(ids: Collection[int], principal: Principal, reason: str = "", **options: Any) -> orders.Receipt:
    return orders.resume(ids, principal, reason, orders.ResumeOptions(**options))


def restart(ids: Collection[int], principal: Principal, reason: str, entries: Collection[int]) -> orders.Receipt:
    return errors.restart(ids, principal, reason, max(entries, default=0))
