"""What an action on many orders takes, and what it gives back."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

from orchestration.refusals import Refusal


@dataclass
class Receipt:
    """The ids or names of what an action changed, and of what it skipped with the reason for each."""

    changed: list[Any] = field(default_factory=list)
    skipped: dict[Any, Refusal] = field(default_factory=dict)
    new_orders: list[int] = field(default_factory=list)

    def check(self) -> None:
        """Raises the first refusal, if there is one. This is for callers that act on a single thing."""
        for refusal in self.skipped.values():
            raise refusal


class GuardedIds(list[int]):
    """Order ids with a check that must be made while the orders are locked.

    `orders.act` calls `refusals` for each chunk after locking it, and skips the orders that are refused.
    """

    def __init__(self, ids: Iterable[int], refusals: Callable[[list[int]], dict[Any, Refusal]]) -> None:
        super().__init__(ids)
        self.refusals = refusals
